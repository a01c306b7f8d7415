"""The automations on a real server. The test plays the worker and the run."""

import uuid
from datetime import UTC, datetime, timedelta

import pytest

from pagemill.deployments.automations import automations
from pagemill.deployments.provision import ON_DEMAND, batch_deployment
from pagemill.orchestration.naming import MAX_RESUMES
from tests.support.prefect_server import eventually

pytestmark = pytest.mark.slow


@pytest.fixture
def api(site):
    for automation in automations(silence=timedelta(seconds=10)):
        site.api("POST", "/automations/", automation.model_dump(mode="json"))
    return site.api


class Run:
    def __init__(self, api, tags):
        self.api, self.tags = api, list(tags)
        flow = api("POST", "/flows/", {"name": "convert"})["id"]
        body = {"name": str(uuid.uuid4()), "flow_id": flow, "tags": self.tags}
        deployment = api("POST", "/deployments/", body)["id"]
        self.id = api("POST", f"/deployments/{deployment}/create_flow_run", {})["id"]

    def enter(self, *types, message=None):
        for type in types:
            self.api(
                "POST",
                f"/flow_runs/{self.id}/set_state",
                {"state": {"type": type, "message": message}},
            )

    def heartbeat(self):
        event = {
            "id": str(uuid.uuid4()),
            "occurred": datetime.now(UTC).isoformat(),
            "event": "prefect.flow-run.heartbeat",
            "resource": {"prefect.resource.id": f"prefect.flow-run.{self.id}"},
            "related": [
                {"prefect.resource.id": f"prefect.tag.{tag}", "prefect.resource.role": "tag"}
                for tag in self.tags
            ],
        }
        self.api("POST", "/events", [event])

    def state(self):
        return self.api("GET", f"/flow_runs/{self.id}")["state_name"]

    def wait_for(self, name):
        eventually(lambda: self.state() == name)


def test_crashed_runs_come_back_once_each_up_to_the_cap(api, site):
    silent, ended = Run(api, ON_DEMAND.tags), Run(api, ON_DEMAND.tags)
    silent_batch, foreign = Run(api, batch_deployment("pool").tags), Run(api, [])
    for run in (ended, foreign, silent_batch, silent):
        run.enter("PENDING", "RUNNING")
        run.heartbeat()
        if run is ended:
            run.enter("COMPLETED")

    failed = Run(api, ON_DEMAND.tags)
    failed.enter("PENDING", "RUNNING", "FAILED")

    unlucky = Run(api, ON_DEMAND.tags)
    for _ in range(MAX_RESUMES):
        unlucky.enter("PENDING", "RUNNING", "CRASHED")
        unlucky.wait_for("Resuming")
    unlucky.enter("PENDING", "RUNNING", "CRASHED")

    cannot_start = Run(api, ON_DEMAND.tags)
    cannot_start.enter("PENDING", "RUNNING", "CRASHED")
    cannot_start.wait_for("Resuming")
    cannot_start.enter("PENDING", "CRASHED")

    silent.wait_for("Resuming")
    silent.enter("CRASHED", message="No heartbeat for 10 s.")  # noticed twice
    silent.wait_for("Resuming")
    silent_batch.wait_for("Crashed")
    last = Run(api, ON_DEMAND.tags)  # events are handled in order: this is after all the others
    last.enter("PENDING", "RUNNING", "CRASHED")
    last.wait_for("Resuming")

    assert [run.state() for run in (unlucky, cannot_start, silent_batch)] == ["Crashed"] * 3
    assert [run.state() for run in (ended, failed, foreign)] == ["Completed", "Failed", "Running"]
    assert "terminal state COMPLETED" not in site.home.folder.log.read_text()  # nor was it tried
