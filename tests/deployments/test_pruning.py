import uuid
from datetime import UTC, datetime, timedelta

from prefect.client.orchestration import get_client

from pagemill.deployments.pruning import Retention, prune
from tests.support.prefect_server import eventually


async def test_only_the_older_finished_runs_go_with_their_tasks_and_logs(own_home):
    api, connection = own_home.api, own_home.start()
    flows = {name: api("POST", "/flows/", {"name": name})["id"] for name in ("convert", "batch")}
    inbox = api("POST", "/deployments/", {"name": "inbox", "flow_id": flows["convert"]})["id"]

    def run(name, state="COMPLETED", path="/flow_runs/", **fields):
        id = api("POST", path, {"name": name, "state": {"type": state}, **fields})["id"]
        line = {"name": "test", "level": 20, "timestamp": datetime.now(UTC).isoformat()}
        api("POST", "/logs/", [line | {"message": name, "flow_run_id": id}])
        return id

    def task(flow_run):
        body = {"flow_run_id": flow_run, "task_key": "task", "dynamic_key": str(uuid.uuid4())}
        return api("POST", "/task_runs/", body)["id"]

    async def names_after_pruning(grace):
        with connection.in_use():
            async with get_client() as client:
                await prune(client, Retention(batches=1, runs=1, grace=grace))
        return {each["name"] for each in api("POST", "/flow_runs/filter")}

    live, pages = run("live", "RUNNING", flow_id=flows["convert"]), {}
    for age, state in [("open", "RUNNING"), ("old", "CRASHED"), ("new", "COMPLETED")]:
        batch = run(f"{age} batch", state, flow_id=flows["batch"], parent_task_run_id=task(live))
        pages[task(batch)] = age
    for age in ("old", "new"):
        run(f"{age} command", flow_id=flows["convert"])
        run(f"{age} tick", path=f"/deployments/{inbox}/create_flow_run")

    kept = {"live", "open batch", "new batch", "new command", "new tick"}
    old = {"old batch", "old command", "old tick"}
    assert await names_after_pruning(timedelta(hours=1)) == kept | old
    assert await names_after_pruning(timedelta(0)) == kept
    tasks = {each["id"] for each in api("POST", "/task_runs/filter")}
    assert {age for id, age in pages.items() if id in tasks} == {"open", "new"}
    eventually(lambda: {line["message"] for line in api("POST", "/logs/filter")} == kept)
