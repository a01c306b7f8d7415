"""A whole run in this process, without Prefect: the same library, in a tenth of the time."""

import tempfile
from pathlib import Path

from pagemill.concurrency import task_group
from pagemill.credentials import Credentials
from pagemill.running.coordinator import for_conversion, for_retry
from pagemill.running.machinery import machinery
from pagemill.settings import Settings


async def convert(workspace, *inputs, api_key=None, passwords=(), **settings):
    inputs = list(map(str, inputs))
    run = for_conversion(str(workspace), inputs, _settings(settings))
    run.credentials = Credentials(api_key, tuple(passwords))

    async def plan():
        await run.discover(inputs)
        await run.plan()

    return await _complete(run, plan)


async def retry(workspace, *, suspect=False, passwords=(), **settings):
    run = for_retry(str(workspace), Settings(**settings))
    run.credentials = Credentials(None, tuple(passwords))
    return await _complete(run, lambda: run.plan_retry(suspect=suspect))


def markdown(workspace):
    """Each document's text, by its file's name."""
    return {path.name: path.read_text() for path in workspace.glob("markdown/**/*.md")}


def _settings(given):
    return Settings(**{"engine": "vlm" if "server" in given else "cpu", "processes": 1} | given)


async def _complete(run, plan):
    async with run.holding():
        try:
            await plan()
            with tempfile.TemporaryDirectory() as spool:
                if run.rewind():
                    async with machinery(run, Path(spool)) as converter, task_group() as group:
                        while manifest := await run.next_batch():
                            async for ticket in converter.admit(manifest):
                                group.create_task(converter.convert(ticket))
        finally:
            summary = await run.finish()
    return summary
