"""Pagemill from Python: plain calls, running loops, users' own flows, and Prefect's harness."""

import pickle
import subprocess
import sys
import textwrap

import pytest

import pagemill
from tests.support import runs
from tests.support.corpus import answer_text, page_text, write_pdf
from tests.support.simulator import Reply, Simulator

pytestmark = pytest.mark.slow


@pytest.fixture
def python(pagemill_home, tmp_path):
    """Runs a user's program, beside a.pdf with 2 pages and b.pdf with 30."""
    write_pdf(tmp_path / "a.pdf", 1, 2)
    write_pdf(tmp_path / "b.pdf", 2, 30)

    def run(program, **environment):
        (tmp_path / "program.py").write_text(textwrap.dedent(program))
        done = subprocess.run(
            [sys.executable, "program.py"],
            cwd=tmp_path,
            env=pagemill_home.environment | environment,
            capture_output=True,
            text=True,
            timeout=280,
        )
        assert done.returncode == 0, done.stderr
        return done.stderr

    return run


def test_a_program_is_left_as_it_was(python, tmp_path):
    def script(page, attempt, body):
        if page == (2, 30) and not (tmp_path / "cancelled").exists():
            return Reply(hang=True)  # so that the run cannot end before it is cancelled
        return Reply(raw="") if (page, attempt) == ((1, 2), 1) else None

    with Simulator(api_key="sesame", script=script) as server:
        said = python(
            """
            import sys, pagemill
            assert [name for name in sys.modules if name.startswith("pagemill")] == ["pagemill"]

            import asyncio, gc, logging, os, pathlib, signal

            def state():
                ours = logging.getLogger("pagemill")
                loggers = [(x.handlers[:], x.level, x.propagate) for x in (logging.root, ours)]
                return dict(os.environ), loggers, gc.isenabled(), gc.get_freeze_count()

            logging.basicConfig(filename="user.log", filemode="w", level="INFO")
            before, seen = state(), []
            model = dict(server=os.environ["SERVER"], api_key="sesame")
            done = pagemill.convert(
                pathlib.Path("out"), [pathlib.Path("a.pdf"), "missing.pdf"], max_page_retries=1,
                progress=lambda *counts: seen.append(counts), **model,
            )
            assert list(done.documents().status) == ["partial", "failed"] and seen[-1] == (2, 2)

            async def cell():  # as in a notebook
                assert list(pagemill.retry("out", api_key="sesame").pages().status) == ["ok"] * 2
                run = asyncio.create_task(pagemill.aconvert(
                    "long", "b.pdf", progress=lambda n, _: n and run.cancel(), **model
                ))
                await asyncio.wait([run])
                assert run.cancelled()
                pathlib.Path("cancelled").touch()
                assert pagemill.open_workspace("long").summary().pages["pending"]
                assert (await pagemill.aconvert("long", **model)).summary().pages["ok"] == 30

            asyncio.run(cell())
            try:
                pagemill.convert("refused", "a.pdf", server=model["server"])
            except pagemill.PagemillError as error:
                assert "key" in str(error)
            else:
                raise AssertionError
            assert state() == before
            assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
            logging.info("still logging")

            from prefect.settings import get_current_settings
            assert get_current_settings().api.url is None
            """,
            SERVER=server.url,
            DO_NOT_TRACK="true",
        )
    assert (server.requests[1, 1], server.requests[1, 2]) == (1, 2)
    assert said == ""
    log = (tmp_path / "user.log").read_text()
    assert "Reading with" in log
    assert "still logging" in log
    assert "sesame" not in log


def test_subflows_and_the_flows_themselves_under_the_test_harness(python, tmp_path):
    with Simulator() as server:
        python(
            """
            import asyncio, os
            from prefect import flow, get_client, task
            from prefect.runtime import flow_run
            from prefect.testing.utilities import prefect_test_harness

            import pagemill
            from pagemill.flows.convert import convert
            from pagemill.flows.retry import retry
            from pagemill.settings import Settings

            server = os.environ["SERVER"]

            @flow
            def plain():
                assert len(pagemill.convert("plain", "a.pdf", server=server).pages()) == 2
                return flow_run.id

            @flow
            async def concurrent():
                await asyncio.gather(
                    pagemill.aconvert("one", "a.pdf", server=server),
                    convert("two", ["a.pdf"], Settings(server=server)),
                )
                return flow_run.id

            def subflows(parent):
                with get_client(sync_client=True) as client:
                    return sorted(
                        run.name for run in client.read_flow_runs()
                        if (id := run.parent_task_run_id)
                        and str(client.read_task_run(id).flow_run_id) == parent
                    )

            with prefect_test_harness(server_startup_timeout=200):
                assert subflows(plain()) == ["convert plain"]
                assert subflows(asyncio.run(concurrent())) == ["convert one", "convert two"]
                assert asyncio.run(retry("two")).documents["done"] == 1
            assert "PREFECT_API_URL" not in os.environ
            """,
            SERVER=server.url,
            PAGEMILL_HOME=str(tmp_path / "home"),
        )
    assert server.answered == {(1, 1): 3, (1, 2): 3}
    assert not list(tmp_path.glob("home/server/*")), "Pagemill's own server was started"


async def test_a_workspace_as_frames_and_text(tmp_path, monkeypatch, in_process):
    monkeypatch.chdir(tmp_path)
    write_pdf("a.pdf", 1, 2)
    with Simulator() as server:
        await runs.convert("out", "a.pdf", "missing.pdf", server=server.url)
    workspace = pickle.loads(pickle.dumps(pagemill.open_workspace(tmp_path / "out")))
    pages = [answer_text(1, 1), answer_text(1, 2)]
    assert list(workspace.pages(text=True).text) == pages
    documents = workspace.documents(text=True)
    assert list(documents.status) == ["done", "failed"]
    assert list(documents.text.dropna()) == ["\n\n".join(pages)]
    assert workspace.text("a.pdf") == workspace.text(tmp_path / "a.pdf") == "\n\n".join(pages)
    assert workspace.summary().pages["ok"] == 2
    with pytest.raises(pagemill.PagemillError, match="it is failed: missing"):
        workspace.text("missing.pdf")
    with pytest.raises(pagemill.PagemillError, match="has no input"):
        workspace.text("other.pdf")

    write_pdf("b.pdf", 2, 1)
    await runs.convert("out", "b.pdf")
    assert workspace.text("b.pdf") == page_text(2, 1)


def test_wrong_usage_starts_nothing(tmp_path):
    out = tmp_path / "out"
    for call, message in [
        (lambda: pagemill.convert(out, "a.pdf", sever="x"), "Did you mean server"),
        (lambda: pagemill.convert(out, tmp_path.glob("*.pdf")), "names nothing"),
        (lambda: pagemill.convert(out), "no workspace"),
        (lambda: pagemill.retry(out), "no workspace"),
        (lambda: pagemill.open_workspace(out), "no workspace"),
    ]:
        with pytest.raises(pagemill.PagemillError, match=message):
            call()
    assert not out.exists()
