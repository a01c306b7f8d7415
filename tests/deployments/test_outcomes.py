"""How runs end for each who starts them. The test plays the worker, and runs them in-process."""

import asyncio
import json
import shlex
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from prefect.client.orchestration import get_client
from prefect.deployments import arun_deployment
from prefect.flow_engine import run_flow
from prefect.logging.handlers import APILogHandler

from pagemill.api.guest import as_guest
from pagemill.cli.arguments import parse
from pagemill.deployments.automations import ensure_alerts
from pagemill.deployments.provision import provision_conversions
from pagemill.errors import SetupError, UsageError
from pagemill.flows.convert import convert
from pagemill.orchestration.naming import MAX_RESUMES
from pagemill.settings import Settings
from tests.support import runs
from tests.support.corpus import answer_text, write_pdf
from tests.support.prefect_server import eventually
from tests.support.simulator import Reply

pytestmark = pytest.mark.slow


@pytest.fixture
def inbox(tmp_path):
    (tmp_path / "inbox").mkdir()
    return tmp_path / "inbox"


@pytest.fixture
def deployed(site, inbox, tmp_path, in_process):
    """`await deployed()` sets up, and gives a function that does a run and gives its record."""

    async def work(id):
        site.set_state(id, "PENDING", force=True)
        async with get_client() as client:
            flow_run = await client.read_flow_run(id)
        await run_flow(convert, flow_run, flow_run.parameters, return_type="state")
        return site.run(id)

    async def deployed(**changes):
        model = {"server": [site.model.url], "api_key_block": "model-key", "no_repair": True}
        usual = {"gpu_tag": site.gpu_tag, "processes": 1, "max_page_retries": 1, "prune": True}
        settings = Settings(**model | usual | changes)
        watched = str(tmp_path / "out"), str(inbox), "0 2 * * *"
        async with get_client() as client:
            await provision_conversions(client, settings, *watched, print)
            await ensure_alerts(client, "custom-webhook/operator")
        return work

    with site.home.start().in_use(), as_guest():
        yield deployed
    site.clear()


def state(run):
    tags = set(run["tags"]) - {"pagemill", "resumes-after-crash", "auto-scheduled"}
    return run["state_type"], run["state_name"], *tags


async def test_a_schedule_tells_of_each_problem_once(site, deployed, inbox):
    work, ticks, eventful = await deployed(), iter(site.next_ticks()), []

    async def tick(*expected, alert=None):
        run = await work(next(ticks))
        assert state(run) in (expected, (*expected[:2], *expected[:1:-1])), run["state"]["message"]
        if alert:
            eventful.append((alert, run["id"]))
            eventually(lambda: len(site.alerts) >= len(eventful))
        return run

    await tick("COMPLETED", "NoInputs", "idle", "no-inputs")
    (inbox / "bad.pdf").write_text("<html></html>")
    bad = await tick("FAILED", "NeedsAttention", "all-failed", alert="bad.pdf: the file is an HTML")
    assert bad["name"] == "convert out: bad.pdf: the file is an HTML page, not a PDF"
    idle = await tick("COMPLETED", "Completed", "idle")
    assert not site.artifacts(idle["id"])

    # The key is revoked, and each tick stops.
    write_pdf(inbox / "good.pdf", 1, 1, sparse=True)
    key, site.model.api_key = site.model.api_key, "another"
    await tick("FAILED", "Failed", alert='Give the right one with "Api Key Block"')
    await tick("FAILED", "Failed")
    site.model.api_key = key
    await tick("COMPLETED", "Completed")
    assert site.named("out: good.pdf")

    site.replies[2, 1] = answer_text(2, 1)[:400]
    write_pdf(inbox / "bad.pdf", 2, 1)
    last = await tick("COMPLETED", "Suspect", "mostly-suspect", alert="Most pages are suspect")
    (inbox / "good.pdf").unlink()
    pruned = await tick("COMPLETED", "Completed")
    assert "1 removed" in site.artifacts(pruned["id"])["markdown"]["data"]

    assert len(site.alerts) == len(eventful)
    ui = site.home.start().ui_url
    for sent, (words, run) in zip(site.alerts, eventful, strict=True):
        assert words in sent
        assert sent.endswith(f"{ui}/runs/flow-run/{run}")
    first, latest = (site.artifacts(run["id"])["table"] for run in (bad, last))
    assert first["key"] == latest["key"]
    assert (len(json.loads(first["data"])), json.loads(latest["data"])) == (1, [])


async def test_a_schedule_that_keeps_crashing_says_so_once(site, deployed, inbox):
    work, ticks = await deployed(), site.next_ticks()
    for automation in site.api("POST", "/automations/filter"):
        if automation["name"].startswith("Pagemill: resume"):  # the test does that
            site.api("DELETE", f"/automations/{automation['id']}")

    async def after_crashes(tick, count):
        for type in ["RUNNING", "CRASHED"] * count:
            site.set_state(tick, type, force=True)
        assert (await work(tick))["state_type"] == "COMPLETED"

    await after_crashes(ticks[0], MAX_RESUMES - 1)
    await after_crashes(ticks[1], MAX_RESUMES)
    site.set_state(ticks[1], "CRASHED", force=True)
    await after_crashes(ticks[2], MAX_RESUMES)
    (inbox / "bad.pdf").write_text("<html></html>")
    await work(ticks[3])  # its alert comes after any of the others'

    eventually(lambda: any("bad.pdf" in sent for sent in site.alerts))
    crashing, _ = site.alerts
    assert "The run keeps crashing" in crashing
    assert crashing.endswith(ticks[1])


async def test_a_program_gets_the_released_states_and_a_command_its_summary(
    site, deployed, inbox, tmp_path
):
    work, out = await deployed(), str(tmp_path / "out")

    async def run_deployment(**options):
        parameters = {"pdfs": [str(inbox)]}
        started = await arun_deployment("convert/on-demand", None, parameters, timeout=0, **options)
        return await work(started.id)

    nothing = await run_deployment(flow_run_name="march-invoices")
    assert state(nothing) == ("COMPLETED", "Completed", "no-inputs")
    assert nothing["name"] == "march-invoices"
    (inbox / "bad.pdf").write_text("<html></html>")
    failed = await run_deployment()
    assert state(failed) == ("FAILED", "NeedsAttention", "all-failed")
    assert failed["name"] == "convert out"

    called = await convert(out, [str(inbox)], Settings(engine="cpu"), return_state=True)
    assert (called.name, (await called.aresult()).exit_code) == ("NeedsAttention", 3)
    with pytest.raises(UsageError, match="Name its inputs with --pdfs"):
        await convert(str(tmp_path / "none"))

    assert (await runs.convert(tmp_path / "red", inbox)).exit_code == 3
    assert (await runs.convert(tmp_path / "pattern", inbox / "*.png")).exit_code == 3
    assert state(*site.named("convert red")) == ("FAILED", "NeedsAttention", "all-failed")
    assert state(*site.named("convert pattern")) == ("COMPLETED", "NoInputs", "no-inputs")


async def test_a_command_line_runs_summary_says_how_to_go_on(site, deployed, tmp_path):
    await deployed()
    workspace, key = tmp_path / "it's *mine*", site.model.api_key
    pdf = write_pdf(tmp_path / "paper.pdf", 4, 3, sparse=True)
    (tmp_path / "[bad].pdf").write_text("<html></html>")
    inputs = tmp_path / "[bad].pdf", pdf
    first = await runs.convert(workspace, *inputs, server=site.model.url, api_key=key, max_pages=2)
    assert first.exit_code == 1

    [run] = site.named(f"convert {workspace.name}")
    assert run["state_name"] == "Unfinished"
    artifacts = site.artifacts(run["id"])
    [row] = json.loads(artifacts["table"]["data"])
    assert (row["status"], Path(row["input"]).name) == ("failed", "[bad].pdf")
    assert "HTML" in row["reason"]
    summary = artifacts["markdown"]["data"]
    assert site.deployment("retry/failed-pages")["id"] in summary
    assert key not in summary + json.dumps(run)
    for output in ("markdown/", "report.html"):
        assert f"{workspace}/{output}" in summary.replace("\\", "")

    go_on, redo = [shlex.split(line) for line in summary.splitlines() if line.startswith("    ")]
    assert redo == ["pagemill", "retry", str(workspace)]
    call = parse(go_on[1:])
    assert call.command == "convert"
    second = await runs.convert(call.options.workspace, api_key=key, **call.settings.saved())
    assert second.exit_code == 3
    assert site.requests(4) == {1: 1, 2: 1, 3: 1}


async def test_no_word_of_a_page_or_of_an_answer_reaches_prefect(
    site, deployed, inbox, tmp_path, monkeypatch
):
    work, ticks, word = await deployed(max_page_retries=2), site.next_ticks(), "Xanthippe"
    monkeypatch.setattr("tests.support.corpus.title", lambda _, page: f"{word} wrote page {page}")
    write_pdf(inbox / "letters.pdf", 5, 3)
    site.replies[5, 1] = Reply(status=400, message=f"Bad input (at 3): {word}")
    site.replies[5, 2] = Reply(raw=f"{word} and no front matter")
    site.replies[5, 3] = answer_text(5, 3).replace(word, "Somebody")
    doubted = await work(ticks[0])
    reasons = pd.read_parquet(tmp_path / "out/pages.parquet").reason
    assert [word in reason for reason in reasons] == [True] * 3

    late = write_pdf(inbox / "late.pdf", 6, 1)
    site.replies[6, 1] = Reply(status=401, message=f"No key for {word}")
    stopped = await work(ticks[1])
    assert word in (tmp_path / "out/report.html").read_text()
    model = {"server": site.model.url, "api_key": site.model.api_key}
    with pytest.raises(SetupError, match=f"No key for {word}"):
        await runs.convert(tmp_path / "echo", late, **model)
    monkeypatch.setattr("pagemill.engines.vlm.engine.VlmEngine.read", lambda *_: {}[word])
    with pytest.raises(KeyError, match=word):
        await runs.convert(tmp_path / "bug", late, **model)

    def held():
        with closing(sqlite3.connect(site.home.folder.database)) as database:
            return [line for line in database.iterdump() if line.startswith("INSERT")]

    def has(table, text):
        return any(line.startswith(f'INSERT INTO "{table}"') and text in line for line in held())

    await APILogHandler.aflush()
    eventually(lambda: len(site.alerts) == 2 and has("task_run_state", "KeyError"))
    eventually(lambda: has("events", "KeyError") and has("log", "KeyError"))
    assert not [line for line in [*held(), *site.alerts] if word in line]
    assert has("log", "the answer differs from the text layer")
    assert has("log", "the answer lacks olmOCR")
    assert doubted["name"].endswith("(and 1 more): the server refused the request (HTTP 400)")
    assert "refused the API key (HTTP 401). Give the right one" in stopped["state"]["message"]


def table(site):
    """The file names in the newest table of problems, as the Artifacts page shows it."""
    query = {"artifacts": {"type": {"any_": ["table"]}}, "sort": "UPDATED_DESC", "limit": 1}
    [newest] = site.api("POST", "/artifacts/latest/filter", query)
    return [Path(row["input"]).name for row in json.loads(newest["data"])]


async def test_a_ticks_state_and_table_are_true(site, deployed, inbox):
    work, ticks = await deployed(prune=False), iter(site.next_ticks())
    write_pdf(inbox / "good.pdf", 7, 1, sparse=True)
    await work(next(ticks))
    bad = inbox / "Dr. Bad.pdf"
    bad.write_text("<html></html>")
    marked = await work(next(ticks))
    assert state(marked) == ("COMPLETED", "NeedsAttention")
    assert "Every input failed" not in marked["state"]["message"]
    assert marked["name"] == "convert out: Dr. Bad.pdf: the file is an HTML page, not a PDF"

    away = bad.rename(inbox.parent / bad.name)
    assert (state(await work(next(ticks))), table(site)) == (("COMPLETED", "Completed"), [])
    away.rename(bad)
    assert (await work(next(ticks)))["state_name"] == "NeedsAttention"
    assert table(site) == [bad.name]
    eventually(lambda: len(site.alerts) == 2)


async def test_a_tick_that_is_retried_keeps_its_problem(site, deployed, inbox):
    work, tick = await deployed(), site.next_ticks()[0]
    (inbox / "bad.pdf").write_text("<html></html>")
    first, again = await work(tick), await work(tick)
    assert (state(again), again["name"]) == (state(first), first["name"])
    assert "bad.pdf" in site.artifacts(tick)["table"]["data"]


async def test_a_missing_inbox_marks_every_tick_and_alerts_once(site, deployed, inbox):
    work, ticks = await deployed(), site.next_ticks()
    inbox.rmdir()
    for tick in ticks[:2]:
        assert state(await work(tick)) == ("FAILED", "NeedsAttention", "all-failed")
    inbox.mkdir()
    (inbox / "bad.pdf").write_text("<html></html>")
    await work(ticks[2])  # its alert comes after any of the others'
    eventually(lambda: any("bad.pdf" in sent for sent in site.alerts))
    assert (len(site.alerts), table(site)) == (2, ["bad.pdf"])


async def test_a_tick_gives_way_only_to_its_own_schedule_and_cancel_needs_no_worker(
    site, deployed, inbox, tmp_path, monkeypatch
):
    monkeypatch.setattr("pagemill.orchestration.start._POLL_SECONDS", 0.5)
    work, (retried, busy, dropped, *_) = await deployed(), site.next_ticks()
    deployment = site.deployment("convert/inbox")
    assert deployment["global_concurrency_limit"] is None
    await work(retried)
    write_pdf(inbox / "long.pdf", 8, 1, sparse=True)
    site.replies[8, 1] = Reply(hang=True)
    running = asyncio.create_task(work(busy))
    await asyncio.to_thread(eventually, lambda: site.requests(8))
    assert (await work(dropped))["state_name"] == "Cancelled"

    other = write_pdf(tmp_path / "other/a.pdf", 9, 1, sparse=True).parent
    paths = {"workspace": str(tmp_path / "out2"), "pdfs": [str(other)]}
    second = [{"schedule": {"cron": "0 2 * * *"}, "parameters": paths}]
    site.api("POST", f"/deployments/{deployment['id']}/schedules", second)
    theirs = next(
        id for id in site.next_ticks() if site.run(id)["parameters"]["pdfs"] == [str(other)]
    )
    assert (await work(theirs))["state_name"] == "Completed"

    waiting = asyncio.create_task(work(retried))
    await asyncio.to_thread(eventually, lambda: site.run(retried)["run_count"] == 2)
    del site.replies[8, 1]
    site.set_state(busy, "CANCELLING")
    assert (await asyncio.wait_for(running, 120))["state_name"] == "Cancelled"
    assert (await waiting)["state_name"] == "Completed"


async def test_a_run_that_crashes_while_it_is_cancelled_stays_so_until_a_retry(
    site, deployed, inbox
):
    work, (run, *_) = await deployed(), site.next_ticks()
    write_pdf(inbox / "a.pdf", 14, 1, sparse=True)
    for state in ("PENDING", "RUNNING", "CANCELLING", "CRASHED"):
        site.set_state(run, state, force=True)
    assert (await work(run))["state_name"] == "Cancelled"
    assert not site.requests(14)
    assert (await work(run))["state_name"] == "Completed"


def from_form(site, **parameters):
    path = f"/deployments/{site.deployment('convert/on-demand')['id']}/create_flow_run"
    scheduled = {"type": "SCHEDULED", "message": ""}
    return site.api("POST", path, {"parameters": parameters, "state": scheduled})["id"]


async def test_a_bad_value_in_the_form_is_in_the_runs_name_and_alert(site, deployed, tmp_path):
    work = await deployed()
    run = await work(from_form(site, settings={"pages": "five"}))
    assert run["state_name"] == "Failed"
    assert run["name"].startswith('convert out: "Pages": ')
    [alert] = eventually(lambda: site.alerts)
    assert run["state"]["message"] in alert
    for wrong, field in ({"pdfs": "a.pdf"}, "pdfs"), ({"settings": {"page": "1"}}, "page"):
        with pytest.raises(UsageError, match=f'^"{field}": '):
            await convert(str(tmp_path / "out"), **wrong)


async def test_prefects_own_worker_is_refused_a_relative_workspace(site, deployed, inbox):
    await deployed()
    id = from_form(site, workspace="out", pdfs=[str(write_pdf(inbox / "a.pdf", 11, 1))])
    subprocess.run(
        [sys.executable, "-m", "prefect", "worker", "start", "--pool", "pagemill", "--run-once"],
        env=site.home.environment | site.home.start().environment,
        check=True,
    )
    run = site.ended(id)
    assert run["state_name"] == "Failed"
    assert run["state"]["message"].startswith("The relative path out lies in a temporary folder")
    assert not site.requests(11)
