import pandas as pd
import pytest

from tests.support.corpus import write_pdf
from tests.support.prefect_server import eventually

GPU = "/v2/concurrency_limits/tag:gpu"


@pytest.mark.timeout(600)
def test_a_schedule_converts_only_what_is_new(idle_site, tmp_path):
    site = idle_site
    inbox, workspace = tmp_path / "inbox", tmp_path / "workspace"
    inbox.mkdir()

    def ticks():
        """What each scheduled run that has ended had to say. An overlapping one is cancelled."""
        query = {"deployments": {"id": {"any_": [deployment]}}, "sort": "START_TIME_ASC"}
        runs = [run for run in site.api("POST", "/flow_runs/filter", query) if run["run_count"]]
        assert all(run["auto_scheduled"] for run in runs)
        assert {run["state_name"] for run in runs} <= {"Running", "Completed"}
        assert sum(run["state_name"] == "Running" for run in runs) <= 1
        return [run["state"]["message"] for run in runs if run["state_name"] == "Completed"]

    def saying(start):
        return sum(message.startswith(start) for message in ticks())

    write_pdf(inbox / "first.pdf", 1, 2, sparse=True)
    every_5_seconds = "* * * * * */5"
    flags = ["--inbox", inbox, "--workspace", workspace, "--cron", every_5_seconds]
    with site.serving(*flags, "--gpu-limit", 40):
        deployment = site.deployment("convert/inbox")["id"]
        try:
            site.api("PATCH", GPU, {"limit": 33})
            eventually(lambda: saying("1 document"), every=1)
            write_pdf(tmp_path / "second.pdf", 2, 3, sparse=True).rename(inbox / "second.pdf")
            eventually(lambda: saying("2 documents"), every=1)
            eventually(lambda: saying("2 documents") >= 2, every=1)
        finally:
            site.api("POST", f"/deployments/{deployment}/pause_deployment")
    assert site.requests(1) == {1: 1, 2: 1}
    assert site.requests(2) == {1: 1, 2: 1, 3: 1}
    assert list(pd.read_parquet(workspace / "documents.parquet").status) == ["done", "done"]

    # Serving again doubles nothing, and keeps the schedule and what an operator has changed.
    with site.serving():
        inbox_now = site.deployment("convert/inbox")
    assert [entry["schedule"]["cron"] for entry in inbox_now["schedules"]] == [every_5_seconds]
    assert inbox_now["paused"]
    assert inbox_now["parameters"]["pdfs"] == [str(inbox)]
    assert site.api("GET", GPU)["limit"] == 33
    assert site.api("POST", "/deployments/count") == 4
    assert site.api("POST", "/automations/count") == 3
