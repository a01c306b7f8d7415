"""`pagemill serve` as an operator uses it, with Prefect's UI in headless Chromium.

SCREENSHOTS=folder keeps pictures.
"""

import os
import re
import signal
import threading
from contextlib import suppress
from datetime import datetime
from urllib.parse import urljoin

import pandas as pd
import psutil
import pytest
from pypdf import PdfWriter

import pagemill
from pagemill.errors import PagemillError
from pagemill.settings import Settings
from tests.support.corpus import write_pdf
from tests.support.prefect_server import eventually
from tests.support.simulator import Reply

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]
HOUR = (datetime.now().hour + 12) % 24  # no tick comes by itself during the tests


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("serve")


@pytest.fixture(scope="module")
def worker(site, folder):
    flags = ["--inbox", "inbox", "--workspace", "out", "--cron", f"0 {HOUR} * * *"]
    flags += ["--password-block", "pdf-password", "--alert-block", "custom-webhook/operator"]
    with site.serving(folder, *flags) as process:
        yield process


class Operator:
    def __init__(self, tab, connection):
        self.tab, self.url = tab, connection.ui_url
        tab.set_viewport_size({"width": 1280, "height": 800})
        tab.add_init_script("HTMLCanvasElement.prototype.getContext = () => null")  # a run's graph
        tab.goto(f"{self.url}/settings")  # the dashboard takes seconds to draw
        tab.locator("input[type=password]").fill(connection.address.secret)
        tab.keyboard.press("Enter")
        tab.get_by_role("link", name="Deployments").first.wait_for()

    def open(self, path):
        """Within the page, which spares loading the UI again."""
        self.tab.evaluate("url => history.pushState({}, '', url)", urljoin(f"{self.url}/", path))

    def see(self, text):
        self.tab.get_by_text(text).first.wait_for()

    def enter(self, label, value):
        """Into a field that is None until its other type is chosen."""
        field = self.tab.locator("label", has_text=re.compile(f"^{label} [(]")).locator("../../..")
        field.get_by_text(re.compile("^(int|str)$")).click()
        field.locator("input, textarea").fill(value)

    def submit(self, button, call):
        def is_it(reply):
            return call in reply.url and reply.request.method != "GET"

        with self.tab.expect_response(is_it) as sent:
            self.tab.get_by_role("button", name=button).click()
        assert sent.value.ok
        answer = sent.value.json() if sent.value.status != 204 else None
        self.open("settings")  # drawn in software, a live page would slow the run
        return answer


@pytest.fixture
def operator(tab, blocked, site, worker):
    yield Operator(tab, site.home.start())
    assert not blocked


def test_a_schedule_keeps_its_settings_when_its_cron_is_edited(
    operator, tab, screenshot, site, folder
):
    operator.open(f"deployments/deployment/{site.deployment('convert/inbox')['id']}")
    tab.get_by_role("button", name="Open menu").last.click()
    tab.get_by_role("menuitem", name="Edit").click()
    tab.locator("input[name='schedule.cron']").fill(f"30 {HOUR} * * *")
    screenshot("schedule")
    operator.submit("Save", "/schedules/")
    [schedule] = site.deployment("convert/inbox")["schedules"]
    assert schedule["schedule"]["cron"] == f"30 {HOUR} * * *"
    assert schedule["parameters"]["settings"]["password_block"] is None  # the dialog's doing

    (folder / "inbox").mkdir()
    locked = PdfWriter(clone_from=write_pdf(folder / "plain.pdf", 1, 2, sparse=True))
    locked.encrypt(site.password)
    locked.write(folder / "inbox/locked.pdf")
    (folder / "inbox/bad.pdf").write_text("<html></html>")
    ticks = site.next_ticks()[:2]
    site.replies[1, 1] = Reply(until=(one_has_ended := threading.Event()).is_set)
    for tick in ticks:  # their time has come, and one finds the other at work
        site.set_state(tick, "SCHEDULED", force=True)
    eventually(lambda: any(site.run(id)["state_name"] == "Cancelled" for id in ticks), every=0.5)
    one_has_ended.set()
    skipped, ran = sorted((site.ended(id, count=0) for id in ticks), key=lambda r: r["state_name"])
    assert (skipped["state_name"], ran["state_name"]) == ("Cancelled", "NeedsAttention")
    assert ran["auto_scheduled"]
    assert site.requests(1) == {1: 1, 2: 1}
    assert list(pd.read_parquet(folder / "out/documents.parquet").status) == ["failed", "done"]
    [alert] = eventually(lambda: site.alerts)
    assert "bad.pdf" in alert and ran["id"] in alert


def test_start_from_the_form_then_retry(operator, tab, screenshot, site, tmp_path):
    workspace = tmp_path / "library"
    pdf = write_pdf(tmp_path / "paper.pdf", 10, 4, sparse=True)

    # The key is revoked when the last page is sent, and the page before it is refused by the model.
    site.replies[10, 3] = Reply(raw="")
    site.replies[10, 4] = Reply(status=401, message="Unauthorized")
    operator.open(f"deployments/deployment/{site.deployment('convert/on-demand')['id']}/run")
    operator.see("The folder or s3:// prefix for the results and checkpoints.")
    tab.get_by_label("workspace", exact=True).fill(f"{workspace}\n")
    tab.get_by_role("button", name="Add item").first.click()
    tab.locator("textarea").nth(1).fill(f" {pdf}\n")
    operator.enter("Max Concurrent Requests", "1")
    screenshot("form")
    run = operator.submit("Submit", "create_flow_run")["id"]

    failed = site.ended(run)
    assert failed["state_name"] == "Failed"
    sent = Settings.restored(failed["parameters"]["settings"]).saved()
    served = site.deployment("convert/on-demand")["parameters"]["settings"]
    assert sent == served | {"max_concurrent_requests": 1}, "an untouched field gives nothing"
    assert '"Api Key Block"' in failed["state"]["message"]
    assert "**Retry**" in site.artifacts(run)["markdown"]["data"]
    before = site.requests(10)
    assert before[1] == before[2] == 1

    del site.replies[10, 4]
    operator.open(f"runs/flow-run/{run}")
    title = tab.get_by_title(re.compile("^convert library: .* refused the API key")).first
    title.wait_for()
    screenshot("failed")
    assert title.bounding_box()["y"] < 100
    tab.get_by_role("button", name=re.compile("menu|actions", re.I)).first.click()
    tab.get_by_role("menuitem", name="Retry").click()
    operator.submit("Retry", "set_state")
    retried = site.ended(run, count=2)
    assert retried["state_name"] == "NeedsAttention"
    assert retried["name"].startswith("convert library: paper.pdf: page 3")
    after = site.requests(10)
    assert (after[1], after[2], after[4]) == (1, 1, before[4] + 1)

    # The summary's link leads to the retry deployment, with its form filled in.
    del site.replies[10, 3]
    summary = site.artifacts(run)["markdown"]
    assert "Stopped" not in summary["data"]
    operator.open(f"artifacts/artifact/{summary['id']}")
    link = tab.get_by_role("link", name="run retry/failed-pages").get_attribute("href")
    screenshot("summary")
    operator.open(link)
    operator.see("Redo suspect pages too.")
    tab.locator("input[name=name]").fill("page three")
    screenshot("retry")
    retry = site.ended(operator.submit("Submit", "create_flow_run")["id"])
    assert (retry["name"], retry["state_name"]) == ("page three", "Completed")
    assert site.artifacts(retry["id"])["markdown"]["key"] == summary["key"]
    assert site.requests(10) == after | {3: after[3] + 1}
    assert list(pd.read_parquet(workspace / "pages.parquet").status) == ["ok"] * 4


def test_a_killed_tick_resumes_and_cancel_frees_its_slots(site, worker, folder):
    """Prefect holds back the events of a tick that was scheduled so recently, unless told."""

    def checkpointed():
        with suppress(PagemillError):
            return pagemill.open_workspace(folder / "out").summary().pages["pending"] == 1

    (folder / "inbox").mkdir(exist_ok=True)
    write_pdf(folder / "inbox/paper.pdf", 3, 4, sparse=True)
    site.replies[3, 4] = Reply(hang=True)
    site.set_state(run := site.next_ticks()[0], "SCHEDULED", force=True)
    eventually(lambda: len(site.requests(3)) == 4)
    eventually(checkpointed)
    os.kill(int(site.run(run)["infrastructure_pid"]), signal.SIGKILL)
    eventually(lambda: site.requests(3)[4] == 2)
    assert site.requests(3) == {1: 1, 2: 1, 3: 1, 4: 2}
    assert site.states(run).count("Resuming") == 1
    assert site.limit()["active_slots"] > 0

    process = psutil.Process(int(site.run(run)["infrastructure_pid"]))
    family = [process, *process.children(recursive=True)]
    printed = len((folder / "serve.log").read_text())
    site.set_state(run, "CANCELLING")
    assert site.ended(run, count=2)["state_name"] == "Cancelled"
    eventually(lambda: not site.model.in_flight)
    eventually(lambda: not any(map(_is_alive, family)))
    assert site.limit()["active_slots"] == 0
    assert site.states(run)[-1] == "Cancelled"
    since = (folder / "serve.log").read_text()[printed:]
    assert "Flow run was cancelled" in since
    assert "ERROR" not in since


def _is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_run_that_is_starting_when_serve_stops_waits_for_the_next(site, worker):
    """This ends the worker, so the tests that need it come before."""
    path = f"/deployments/{site.deployment('convert/on-demand')['id']}/create_flow_run"
    never_starts = {"job_variables": {"command": "sleep 600"}}
    run = site.api("POST", path, never_starts)["id"]
    eventually(lambda: site.run(run)["infrastructure_pid"])
    worker.terminate()
    assert worker.wait() == 130
    assert site.states(run)[-2:] == ["Crashed", "Resuming"]
    site.api("DELETE", f"/flow_runs/{run}")


def test_a_run_outlives_a_killed_serve_and_can_be_cancelled(site, tmp_path):
    """Its output went into a pipe to `serve`."""
    pdf = write_pdf(tmp_path / "paper.pdf", 12, 1, sparse=True)
    site.replies[12, 1] = Reply(hang=True)
    with site.serving(tmp_path) as serve:
        path = f"/deployments/{site.deployment('convert/on-demand')['id']}/create_flow_run"
        parameters = {"workspace": str(tmp_path / "out"), "pdfs": [str(pdf)]}
        run = site.api("POST", path, {"parameters": parameters})["id"]
        eventually(lambda: site.requests(12))
        process = psutil.Process(int(site.run(run)["infrastructure_pid"]))
        family = [process, *process.children(recursive=True)]
        serve.kill()
    site.set_state(run, "CANCELLING")
    eventually(lambda: site.states(run)[-1] != "Cancelling")
    assert site.states(run)[-2:] == ["Cancelling", "Cancelled"]
    eventually(lambda: not site.model.in_flight and not any(map(_is_alive, family)))
