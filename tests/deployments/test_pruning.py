import uuid
from datetime import UTC, datetime, timedelta

from prefect.client.orchestration import get_client

from pagemill.orchestration.server.app import Retention, prune
from tests.support.prefect_server import eventually


class Only:
    """A client that lists only one tag's runs, so that other tests' history is left alone."""

    def __init__(self, client, tag):
        self._client, self._tag = client, tag

    def __getattr__(self, name):
        return getattr(self._client, name)

    async def read_flow_runs(self, *, flow_run_filter, **options):
        tags = flow_run_filter.tags.all_ if flow_run_filter.tags else []
        ours = flow_run_filter.model_dump(exclude_none=True) | {
            "tags": {"all_": [*tags, self._tag]}
        }
        ours = flow_run_filter.model_validate(ours)
        return await self._client.read_flow_runs(flow_run_filter=ours, **options)


async def test_only_the_older_finished_runs_go_with_their_tasks_and_logs(pagemill_home):
    api, connection, mark = pagemill_home.api, pagemill_home.start(), str(uuid.uuid4())
    flows = {name: api("POST", "/flows/", {"name": name})["id"] for name in ("convert", "batch")}
    schedule = {"schedule": {"cron": "0 2 * * *"}, "active": False}
    body = {"name": mark, "flow_id": flows["convert"], "schedules": [schedule]}
    inbox = api("POST", "/deployments/", body)["id"]

    def run(name, state="COMPLETED", path="/flow_runs/", tags=(), **fields):
        state = {"type": "SCHEDULED", "name": state} if state == "Late" else {"type": state}
        id = api("POST", path, {"name": name, "state": state, "tags": [mark, *tags], **fields})[
            "id"
        ]
        line = {"name": mark, "level": 20, "timestamp": datetime.now(UTC).isoformat()}
        api("POST", "/logs/", [line | {"message": f"{mark} {name}", "flow_run_id": id}])
        return id

    def tick(name, state="COMPLETED", tags=()):
        path = f"/deployments/{inbox}/create_flow_run"
        run(name, state, path, ["pagemill", "auto-scheduled", *tags])

    def task(flow_run):
        body = {"flow_run_id": flow_run, "task_key": "task", "dynamic_key": str(uuid.uuid4())}
        return api("POST", "/task_runs/", body)["id"]

    async def names_after_pruning(grace):
        with connection.in_use():
            async with get_client() as client:
                keep = Retention(batches=1, runs=1, idle_ticks=0, grace=grace)
                await prune(Only(client, mark), keep)
        ours = {"flow_runs": {"tags": {"all_": [mark]}}}
        return {each["name"] for each in api("POST", "/flow_runs/filter", ours)}

    def logged():
        lines = api("POST", "/logs/filter", {"logs": {"text": {"query": mark}}})
        return {line["message"].removeprefix(f"{mark} ") for line in lines}

    live, pages = run("live", "RUNNING", flow_id=flows["convert"]), {}
    for age, state in [("open", "RUNNING"), ("old", "CRASHED"), ("new", "COMPLETED")]:
        batch = run(f"{age} batch", state, flow_id=flows["batch"], parent_task_run_id=task(live))
        pages[task(batch)] = age
    for age in ("old", "new"):
        run(f"{age} command", flow_id=flows["convert"])
        tick(f"{age} tick")
        tick(f"{age} late tick", "Late")
    tick("idle tick", tags=["idle"])
    tick("skipped tick", "CANCELLED")

    kept = {"live", "open batch", "new batch", "new command", "new tick", "new late tick"}
    old = {"old batch", "old command", "old tick", "old late tick", "idle tick", "skipped tick"}
    assert await names_after_pruning(timedelta(hours=1)) == kept | old
    assert await names_after_pruning(timedelta(0)) == kept
    tasks = api("POST", "/task_runs/filter", {"task_runs": {"id": {"any_": list(pages)}}})
    assert {pages[each["id"]] for each in tasks} == {"open", "new"}
    eventually(lambda: logged() == kept)
    api("DELETE", f"/deployments/{inbox}")
