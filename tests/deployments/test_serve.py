import json
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from pagemill.cli.main import run as pagemill
from tests.support.corpus import write_pdf
from tests.support.prefect_server import eventually
from tests.support.simulator import Reply

GPU = "/v2/concurrency_limits/tag:gpu"
NAMES = ["convert/on-demand", "convert/inbox", "retry/failed-pages", "batch/pagemill"]


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--inbox", "in"], "--workspace"),
        (["--cron", "0 2 * * *"], "--inbox"),
        (["--inbox", "in", "--workspace", "out", "--cron", "nightly"], "is not a schedule"),
    ],
)
def test_wrong_usage_starts_nothing(own_home, monkeypatch, capsys, flags, complaint):
    monkeypatch.setenv("PAGEMILL_HOME", str(own_home.path))
    assert pagemill(["serve", *flags]) == 2
    assert complaint in capsys.readouterr().err
    assert own_home.pid is None


def test_prefect_deploy_makes_the_same_deployments_on_a_new_server(site, pagemill_home):
    subprocess.run(
        [sys.executable, "-m", "prefect", "--no-prompt", "deploy", "--all"],
        env=pagemill_home.environment | pagemill_home.start().access,
        cwd=Path(__file__).parents[2],
        check=True,
    )

    def essence(deployment):
        fields = "description entrypoint work_pool_name work_queue_name concurrency_options"
        limit = deployment["global_concurrency_limit"]
        return (
            {field: deployment[field] for field in fields.split()},
            sorted(deployment["tags"]),
            limit and limit["limit"],
            deployment["pull_steps"] or [],
            deployment["parameter_openapi_schema"],
        )

    for name in NAMES:
        deployed = pagemill_home.api("GET", f"/deployments/name/{name}")
        assert essence(deployed) == essence(site.deployment(name))
        pagemill_home.api("DELETE", f"/deployments/{deployed['id']}")


def test_a_killed_run_resumes_and_cancel_frees_its_slots(site, tmp_path):
    pdf = write_pdf(tmp_path / "paper.pdf", 3, 4, sparse=True)
    site.replies[3, 4] = Reply(hang=True)
    run = site.start(workspace=str(tmp_path / "workspace"), pdfs=[str(pdf)])

    def checkpointed():
        done = subprocess.run(
            site.command("status", tmp_path / "workspace", "--json"), capture_output=True
        )
        return done.returncode in (0, 1) and json.loads(done.stdout)["pages"]["ok"] == 3

    eventually(lambda: len(site.requests(3)) == 4)
    eventually(checkpointed)
    os.kill(int(site.run(run)["infrastructure_pid"]), signal.SIGKILL)
    eventually(lambda: site.requests(3)[4] == 2)
    assert site.requests(3) == {1: 1, 2: 1, 3: 1, 4: 2}
    assert site.states(run).count("Resuming") == 1
    assert site.api("GET", GPU)["active_slots"] > 0

    process = psutil.Process(int(site.run(run)["infrastructure_pid"]))
    family = [process, *process.children(recursive=True)]
    site.api("POST", f"/flow_runs/{run}/set_state", {"state": {"type": "CANCELLING"}})
    assert site.ended(run, count=2)["state_name"] == "Cancelled"
    eventually(lambda: not site.model.in_flight)
    eventually(lambda: not any(map(_is_alive, family)))
    assert site.api("GET", GPU)["active_slots"] == 0
    assert site.states(run)[-1] == "Cancelled"


def _is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_command_line_runs_summary_says_how_to_go_on(site, tmp_path):
    workspace = tmp_path / "it's *mine*"
    pdf = write_pdf(tmp_path / "paper.pdf", 4, 3, sparse=True)
    (tmp_path / "[bad].pdf").write_text("<html></html>")
    flags = ["--server", site.model.url, "--api-key", site.model.api_key, "--max-pages", 2]
    command = site.command(workspace, "--pdfs", tmp_path / "[bad].pdf", pdf, *flags)
    assert subprocess.run(command, env=site.home.environment).returncode == 1

    query = {"flow_runs": {"name": {"any_": [f"convert {workspace.name}"]}}}
    [run] = site.api("POST", "/flow_runs/filter", query)
    assert run["state_name"] == "Unfinished"
    artifacts = site.artifacts(run["id"])
    [row] = json.loads(artifacts["table"]["data"])
    assert (row["status"], Path(row["input"]).name) == ("failed", "[bad].pdf")
    assert "HTML" in row["reason"]
    summary = artifacts["markdown"]["data"]
    assert site.deployment("retry/failed-pages")["id"] in summary
    assert site.model.api_key not in summary + json.dumps(run)

    go_on, redo = [shlex.split(line) for line in summary.splitlines() if line.startswith("    ")]
    assert redo == ["pagemill", "retry", str(workspace)]
    key = {"PAGEMILL_API_KEY": site.model.api_key}
    done = subprocess.run(site.command(*go_on[1:]), env=site.home.environment | key)
    assert done.returncode == 3
    assert site.requests(4) == {1: 1, 2: 1, 3: 1}
