"""`pagemill doctor`: look at what a conversion with these settings needs, and say what to mend."""

import asyncio
import os
import platform
import shlex
import shutil
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from importlib.metadata import version
from typing import NamedTuple
from uuid import UUID

from pagemill import __version__
from pagemill.credentials import Credentials
from pagemill.deployments.local_server import connect
from pagemill.engines.choice import choose_recipe, wants_model
from pagemill.errors import ExitCode, PagemillError
from pagemill.serving.client import Client
from pagemill.serving.launcher import flags, has_gpu, install, plan, program
from pagemill.serving.replies import Busy, Fault
from pagemill.settings import Settings
from pagemill.workspace.lock import WorkspaceLock
from pagemill.workspace.store import Store
from pagemill.workspace.version import is_workspace

MOST_NAMES = 10


class Finding(NamedTuple):
    text: str  # for a problem, with its cure
    problem: bool = False


def run(workspace: str | None, settings: Settings, credentials: Credentials) -> ExitCode:
    problems = asyncio.run(_examine(workspace, settings, credentials))
    print(f"\n{problems or 'No'} problem{'' if problems == 1 else 's'} found.")
    return ExitCode.UNFINISHED if problems else ExitCode.OK


async def _examine(workspace: str | None, settings: Settings, credentials: Credentials) -> int:
    blocks: list[Credentials] = []  # what Prefect's Secret blocks hold, once it has answered
    problems = await _show("Versions", _versions())
    problems += await _show("Prefect", _prefect(settings, blocks))
    api_key = next(filter(None, (each.api_key for each in [credentials, *blocks])), None)
    of_servers = 0
    if settings.engine != "cpu":
        for url in settings.server:
            of_servers += await _show("Server", _server(url, api_key, settings.model))
        if not settings.server:
            problems += await _show("vLLM", _vllm(settings))
    # Choosing the engine asks the servers again, and would only repeat their problems.
    problems += of_servers or await _show("Engine", _engine(settings, api_key))
    if workspace:
        problems += await _show("Workspace", _workspace(workspace, settings))
    return problems


async def _show(topic: str, findings: AsyncIterator[Finding]) -> int:
    """Prints each finding as it comes. An error ends its topic, and is that topic's problem."""

    def line(finding: Finding) -> bool:
        text = finding.text.replace("\n", "\n" + " " * 19)
        print(f"{'PROBLEM' if finding.problem else 'ok':9}{topic:10}{text}", flush=True)
        return finding.problem

    problems = 0
    try:
        async for finding in findings:
            problems += line(finding)
    except PagemillError as error:
        problems += line(Finding(str(error), problem=True))
    return problems


async def _versions() -> AsyncIterator[Finding]:
    yield Finding(
        f"Pagemill {__version__}, Prefect {version('prefect')}, pypdfium2 {version('pypdfium2')}, "
        f"Python {platform.python_version()} on {platform.system()} {platform.machine()}"
    )


async def _prefect(settings: Settings, blocks: list[Credentials]) -> AsyncIterator[Finding]:
    connection = connect()
    await asyncio.to_thread(connection.wait)
    whose = "Pagemill's own server" if connection.is_local else "The server"
    yield Finding(f"{whose} answers at {connection.ui_url.rpartition('@')[2]}")
    with connection.in_use():
        import httpx

        from pagemill.tasks.secrets import load_credentials

        try:
            async for finding in _limit(settings.gpu_tag):
                yield finding
            blocks.append(await load_credentials(settings, Credentials()))
        except httpx.HTTPError as error:
            cause = type(error).__name__
            yield Finding(f"It fails on a query ({cause}). Check its log, and try again.", True)


async def _limit(tag: str) -> AsyncIterator[Finding]:
    from prefect.client.orchestration import get_client
    from prefect.exceptions import ObjectNotFound

    from pagemill.tasks.slots import limit_status

    status = await limit_status(tag)
    if status is None:
        yield Finding(f"The tag {tag} has no limit yet. The first run on a model creates it.")
        return
    if not status.limit:
        yield Finding(f"The {tag} limit is 0, so no page is sent. Raise it with --gpu-limit.", True)
    else:
        yield Finding(
            f"The {tag} limit is {status.limit}, with {status.active_slots} slots in use."
        )
    names = set()
    async with get_client() as client:
        for holder in status.holders[:MOST_NAMES]:
            name = f"task run {holder}"
            with suppress(ObjectNotFound):  # a task run is recorded a little after it starts
                if flow_run_id := (await client.read_task_run(UUID(holder))).flow_run_id:
                    name = f"flow run {(await client.read_flow_run(flow_run_id)).name}"
            names.add(name)
    if names:
        more = ", and others" if len(status.holders) > MOST_NAMES else ""
        yield Finding(f"They are held by {', '.join(sorted(names))}{more}.")


async def _server(url: str, api_key: str | None, model: str | None) -> AsyncIterator[Finding]:
    client = Client(url, api_key)
    try:
        served = [each.name for each in await client.models()]
        await client.check_health()
        release, load = await client.vllm_version(), await client.load()
    except (Busy, Fault) as error:
        yield Finding(f"{url}: {error}. Start the server, or check --server.", problem=True)
        return
    finally:
        await client.close()
    kind = f" (vLLM {release[0]}.{release[1]})" if release else ""
    if served:
        yield Finding(f"{url}{kind} serves {', '.join(served[:MOST_NAMES])}")
    else:
        yield Finding(f"{url}{kind} lists no models. Check the URL, or give --model.", not model)
    if model and served and model not in served:
        yield Finding(f"It does not serve {model}. Name one of its models with --model.", True)
    if load:
        yield Finding(f"It has {load.running} requests running and {load.waiting} waiting.")
    else:
        yield Finding("It has no vLLM gauges, so the window follows its refusals and latency.")


async def _vllm(settings: Settings) -> AsyncIterator[Finding]:
    needed = wants_model(settings)
    command = program.find(settings.vllm_command) or install.installed()
    if command:
        abilities = await program.inspect(command, gpus=True)
        for finding in judge_vllm(shlex.join(command), abilities):
            yield finding._replace(problem=finding.problem and needed)
    elif has_gpu():
        pins = ", ".join(install.pins())
        yield Finding(f"There is a GPU. The first run on it installs {pins}.")
    else:
        yield Finding("There is no GPU. For a model, name a server with --server.", needed)


def judge_vllm(command: str, abilities: program.Abilities) -> Iterator[Finding]:
    versions = abilities.versions
    if not abilities.flags:
        yield Finding(f"{command} does not answer as vLLM does. Try `{command} --version`.", True)
        return
    yield Finding(", ".join([command, *(f"{name} {number}" for name, number in versions.items())]))
    if program.is_too_old(versions.get("vllm")):
        yield Finding(plan.OLD_VLLM.format(versions["vllm"]), problem=True)
    if flags.is_faulty_ray(versions.get("ray")):
        yield Finding(plan.FAULTY_RAY.format(versions["ray"]), problem=True)
    for number, gpu in enumerate(abilities.gpus or []):
        yield Finding(f"GPU {number}: {gpu.name}, {gpu.memory_gb:.0f} GB")
    if abilities.gpu_error:
        yield Finding(f"Its torch fails with {abilities.gpu_error}. Reinstall vLLM.", True)
    elif abilities.gpus is None:
        yield Finding("Its Python is hidden behind the command, so torch cannot be asked of GPUs.")
    elif versions.get("vllm", "").endswith("+cpu"):
        yield Finding("It is a build for the CPU, which takes minutes a page.")
    elif not abilities.gpus:
        yield Finding(
            "Its torch sees no GPU. Check nvidia-smi and CUDA_VISIBLE_DEVICES, and that the driver "
            "is new enough for this torch.",
            problem=True,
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
