"""The real command on a real Prefect server: signals, rivals, limits of the machine."""

import itertools
import json
import os
import resource
import signal
import subprocess
import sys

import psutil
import pytest

from pagemill import open_workspace
from tests.support import runs
from tests.support.command import documents, finish, pagemill, pages, records, start
from tests.support.corpus import answer_text
from tests.support.prefect_server import eventually
from tests.support.simulator import Reply

pytestmark = pytest.mark.slow

LOAD_DETECTOR = [
    sys.executable,
    "-c",
    "import pagemill.workspace.language as d; d.load_detector()",
]


def flow_runs(home, workspace):
    runs = home.api("POST", "/flow_runs/filter", {"sort": "START_TIME_DESC"})
    return [run for run in runs if run["parameters"].get("workspace") == str(workspace)]


def task_runs(home, workspace):
    ids = [run["id"] for run in flow_runs(home, workspace)]
    return home.api("POST", "/task_runs/filter", {"flow_runs": {"id": {"any_": ids}}})


def active_slots(home):
    return home.api("GET", "/v2/concurrency_limits/tag:gpu")["active_slots"]


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def stall_after(count):
    requests = itertools.count(1)
    return lambda *_: Reply(hang=next(requests) > count)


def test_help_does_not_import_prefect():
    command = [sys.executable, "-X", "importtime", "-m", "pagemill", "--help"]
    shown = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "WORKSPACE" in shown.stdout
    assert " pagemill.cli.main" in shown.stderr
    assert " prefect" not in shown.stderr


def test_a_run_with_a_task_for_each_page_and_no_trace_of_its_secrets(
    pagemill_home, workspace, pdf, server, tmp_path
):
    server.api_key = "sk-hush-hush"
    server.script = lambda page, n, _: Reply(finish="length") if page.page == 2 and n < 3 else None
    arguments = workspace, "--pdfs", pdf(name="{a}.pdf"), tmp_path / "absent.pdf"
    secrets = "--api_key", server.api_key, "--password", "sk-hush-too"
    output = pagemill(pagemill_home, *arguments, "--server", server.url, *secrets, expect=3)
    assert f"{workspace}/markdown" in output
    assert "absent.pdf" in output
    assert f"pagemill retry {workspace}" in output
    assert "\x1b" not in output

    def finished_pages():
        runs = task_runs(pagemill_home, workspace)
        done = {run["name"]: run["run_count"] for run in runs if run["state_type"] == "COMPLETED"}
        found = [done.get(f"{{a}}.pdf page {page}") for page in (1, 2, 3)]
        return all(found) and found

    assert eventually(finished_pages) == [1, 3, 1]
    assert active_slots(pagemill_home) == 0
    files = [path for root in (workspace, pagemill_home.path) for path in root.rglob("*")]
    kept = (path for path in files if path.is_file() and "ui" not in path.parts)
    assert not [path for path in kept if b"sk-hush" in path.read_bytes()]
    assert "sk-hush" not in output


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_after_a_signal_the_same_command_does_the_rest(pagemill_home, workspace, pdf, server, sent):
    server.script = stall_after(4)
    arguments = workspace, "--pdfs", pdf(pages=10), "--server", server.url
    first = start(pagemill_home, *arguments)
    eventually(lambda: len(server.answered) == 4)
    eventually(lambda: open_workspace(workspace).summary().pages["ok"] == 4)
    status = json.loads(pagemill(pagemill_home, "status", workspace, "--json"))
    assert (status["pages"]["ok"], status["running"]["pid"]) == (4, first.pid)
    children = psutil.Process(first.pid).children(recursive=True)
    (os.killpg if sent == signal.SIGINT else os.kill)(first.pid, sent)
    output = finish(first, expect=-9 if sent == signal.SIGKILL else 130)
    assert "Traceback" not in output
    assert children
    eventually(lambda: all(map(is_gone, children)), seconds=10)
    if sent != signal.SIGKILL:
        assert active_slots(pagemill_home) == 0
        assert list(documents(workspace).status) == ["pending"]

    server.script = None
    pagemill(pagemill_home, *arguments)
    assert list(server.answered.values()) == [1] * 10
    assert records(workspace)[0]["text"] == "\n\n".join(answer_text(1, n) for n in range(1, 11))
    assert active_slots(pagemill_home) == 0
    states = [run["state_type"] for run in flow_runs(pagemill_home, workspace)]
    assert states == ["COMPLETED", "COMPLETED", "CRASHED", "CRASHED"]


def test_a_second_process_waits_and_does_what_is_left(pagemill_home, workspace, pdf, server):
    server.script = stall_after(0)
    common = "--server", server.url, "--pdfs", pdf(1)
    first = start(pagemill_home, workspace, *common)
    eventually(lambda: server.running == 3)
    second = start(pagemill_home, workspace, *common, pdf(2))
    assert f"Process {first.pid}" in second.stdout.readline()
    server.script = None
    server.go_down(0.1)
    finish(first), finish(second)
    assert (len(records(workspace)), list(server.answered.values())) == (2, [1] * 6)


def fill_disk():  # no file may grow past this size
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))


def test_no_room_for_the_language_model_is_a_clear_error(pagemill_home, workspace, pdf, tmp_path):
    new_home = {"PAGEMILL_HOME": str(tmp_path / "home"), **pagemill_home.start().environment}
    arguments = workspace, "--engine", "cpu", "--pdfs", pdf(1, pages=1)
    output = pagemill(
        pagemill_home, *arguments, environment=new_home, expect=1, preexec_fn=fill_disk
    )
    assert "Cannot unpack the language model" in output
    assert "Traceback" not in output
    assert list(documents(workspace).status) == ["pending"]


def test_a_full_disk_is_a_clear_error_and_leaves_nothing_half_written(
    pagemill_home, workspace, pdf, server
):
    arguments = workspace, "--server", server.url, "--pdfs", pdf(1, pages=1), pdf(2, pages=30)
    subprocess.run(LOAD_DETECTOR, env=pagemill_home.environment, check=True)
    output = pagemill(pagemill_home, *arguments, expect=1, preexec_fn=fill_disk)
    assert f"Cannot write to {workspace}" in output
    assert "Traceback" not in output
    # The short document may or may not be finished when the long one fills the disk.
    assert runs.markdown(workspace) in ({}, {"1.md": answer_text(1, 1)})
    pagemill(pagemill_home, *arguments)
    assert list(pages(workspace).status) == ["ok"] * 31
    assert sum(count == 1 for count in server.answered.values()) > 10


def test_many_small_files_under_a_low_limit_on_open_files(pagemill_home, workspace, pdf, server):
    server.set_slots(200)
    server.seconds = 0.5
    for number in range(1, 151):
        folder = pdf(number, pages=1, sparse=True).parent

    def restrict():
        resource.setrlimit(resource.RLIMIT_NOFILE, (96, 96))

    small = "--target-longest-image-dim", 400, "--processes", 2
    arguments = workspace, "--server", server.url, "--pdfs", folder, *small
    pagemill(pagemill_home, *arguments, preexec_fn=restrict)
    assert list(documents(workspace).status) == ["done"] * 150


def test_a_wrong_set_up_exits_1_and_retry_mends_a_page(pagemill_home, workspace, pdf, server):
    arguments = workspace, "--server", server.url, "--pdfs", pdf(), "--max_page_retries", 1
    server.script = lambda page, *_: Reply(status=401)
    assert "API key" in pagemill(pagemill_home, *arguments, expect=1)
    assert list(documents(workspace).status) == ["pending"]
    server.script = lambda page, *_: Reply(finish="length") if page == (1, 2) else None
    pagemill(pagemill_home, *arguments, expect=3)
    assert "1.pdf: page 2" in pagemill(pagemill_home, "status", workspace)
    server.script = None
    server.bodies.clear()
    pagemill(pagemill_home, "retry", workspace)
    assert (len(server.bodies), list(documents(workspace).status)) == (1, ["done"])
