"""`pagemill doctor`: look at what a conversion with these settings needs, and say what to mend."""

import asyncio
import os
import platform
import shutil
from collections.abc import AsyncIterator
from importlib.metadata import version

from pagemill import __version__
from pagemill.cli.doctor import local_vllm, model_server, prefect_server
from pagemill.cli.doctor.findings import Finding, show
from pagemill.config.credentials import Credentials
from pagemill.engines.choice import choose_recipe, wants_model
from pagemill.errors import ExitCode
from pagemill.settings import Settings
from pagemill.workspace.lock import WorkspaceLock
from pagemill.workspace.store import Store
from pagemill.workspace.version import is_workspace


def run(
    workspace: str | None, settings: Settings, credentials: Credentials, *, read: bool = False
) -> ExitCode:
    problems = asyncio.run(_examine(workspace, settings, credentials, read))
    print(f"\n{problems or 'No'} problem{'' if problems == 1 else 's'} found.")
    return ExitCode.UNFINISHED if problems else ExitCode.OK


async def _examine(
    workspace: str | None, settings: Settings, credentials: Credentials, read: bool
) -> int:
    blocks: list[Credentials] = []
    await show("Versions", _versions())
    problems = await show("Prefect", prefect_server.check(settings, blocks))
    api_key = next(filter(None, (each.api_key for each in [credentials, *blocks])), None)
    server_problems = vllm_problems = 0
    if settings.engine != "cpu":
        for url in settings.server:
            server_problems += await show(
                "Server", model_server.check(url, api_key, settings.model)
            )
        if not settings.server:
            vllm_problems = await show("vLLM", local_vllm.check(settings))
    # Choosing the engine asks the servers again, and would only repeat their problems.
    model_problems = vllm_problems + (
        server_problems or await show("Engine", _engine(settings, api_key))
    )
    if workspace:
        problems += await show("Workspace", _workspace(workspace, settings))
    if read and not model_problems:
        from pagemill.cli.doctor import reading

        problems += await show("Read", reading.check(settings, api_key))
    return problems + model_problems


async def _versions() -> AsyncIterator[Finding]:
    yield Finding(
        f"Pagemill {__version__}, Prefect {version('prefect')}, pypdfium2 {version('pypdfium2')}, "
        f"Python {platform.python_version()} on {platform.system()} {platform.machine()}"
    )


async def _engine(settings: Settings, api_key: str | None) -> AsyncIterator[Finding]:
    if not wants_model(settings):
        yield Finding("Pages would be read on the CPU.")
        return
    recipe = await choose_recipe(settings, api_key, wait=False)
    yield Finding(f"Pages would be read by {recipe.model}, with the profile {recipe.profile}.")


async def _workspace(location: str, settings: Settings) -> AsyncIterator[Finding]:
    store = Store(location, settings)
    exists = is_workspace(store)
    room = ""
    if store.local:
        # Nothing is made here: a mistyped path would be left behind as a folder.
        folder = next(path for path in [store.local, *store.local.parents] if path.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)):
            yield Finding(f"{folder} is no folder that can be written. Choose another.", True)
            return
        room = f", with {shutil.disk_usage(folder).free / 1e9:,.1f} GB free"
    else:
        trial = store.temporary().removeprefix(f"{store.url}/")
        store.write(trial, b"")
        store.delete(trial)
    yield Finding(f"{store.url} can be {'written' if exists else 'made'}{room}.")
    if exists and (holder := WorkspaceLock(store).holder()):
        yield Finding(holder.describe())
