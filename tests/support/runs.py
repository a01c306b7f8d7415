"""Whole runs in this process: the jobs and flows behind the command, on the shared Prefect server.

A test that calls them needs the `in_process` fixture. Their reports go without pictures, which
would start one more process for each run.
"""

import asyncio
import os
import threading
from contextlib import suppress
from dataclasses import replace

import pytest

from pagemill.api.guest import as_guest
from pagemill.config.credentials import Credentials
from pagemill.orchestration.runner import Job
from pagemill.report.limits import BRIEF
from pagemill.settings import Settings
from tests.support.shared_pools import run_on_shared_pool


@pytest.fixture
def in_process(pagemill_home, monkeypatch):
    monkeypatch.setattr("pagemill.report.limits.BRIEF", replace(BRIEF, render_seconds=0))
    monkeypatch.setattr("pagemill.pdf.pool.Pool.run", run_on_shared_pool)
    for name in [name for name in os.environ if name.startswith(("PREFECT_", "PAGEMILL_"))]:
        monkeypatch.delenv(name)
    for name in ("PAGEMILL_HOME", "PREFECT_HOME"):
        monkeypatch.setenv(name, pagemill_home.environment[name])


async def convert(workspace, *inputs, api_key=None, passwords=(), **settings):
    settings = {"engine": "vlm" if "server" in settings else "cpu", "processes": 1} | settings
    secrets = Credentials(api_key, tuple(passwords))
    return await _do(
        Job.convert(str(workspace), [*map(str, inputs)], Settings(**settings), secrets)
    )


async def retry(workspace, *, suspect=False, outdated=False, passwords=(), **settings):
    which = {"suspect": suspect, "outdated": outdated}
    secrets = Credentials(None, tuple(passwords))
    return await _do(Job.retry(str(workspace), Settings(**settings), secrets, **which))


def markdown(workspace):
    """Each document's text, by its file's name."""
    return {path.name: path.read_text() for path in workspace.glob("markdown/**/*.md")}


async def _do(job):
    assert "PAGEMILL_HOME" in os.environ, "this test needs the in_process fixture"
    cancelled = threading.Event()

    def stop_if_cancelled():
        if cancelled.is_set():
            raise InterruptedError

    with as_guest():
        running = asyncio.ensure_future(asyncio.to_thread(job.wait, stop_if_cancelled))
        try:
            return await asyncio.shield(running)
        except asyncio.CancelledError:
            cancelled.set()
            with suppress(InterruptedError):
                await running
            raise
