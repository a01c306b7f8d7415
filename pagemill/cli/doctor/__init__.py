"""`pagemill doctor`: look at what a conversion with these settings needs, and say what to mend."""

import asyncio
import logging
import os
import platform
import shlex
import shutil
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.metadata import version
from typing import NamedTuple
from uuid import UUID

from pagemill import __version__
from pagemill.cli.arguments import Invocation
from pagemill.common.messages import printable_lines
from pagemill.config.credentials import Credentials
from pagemill.engines.choice import choose_recipe, wants_model
from pagemill.errors import ExitCode, PagemillError
from pagemill.orchestration.server.connection import connect
from pagemill.serving.client import Client
from pagemill.serving.launcher import flags, plan, program
from pagemill.serving.launcher.gpus import Gpu, visible_gpus
from pagemill.serving.replies import Busy, Fault
from pagemill.settings import Settings
from pagemill.workspace.lock import WorkspaceLock
from pagemill.workspace.store import Store
from pagemill.workspace.version import is_workspace

MOST_NAMES = 10


class Finding(NamedTuple):
    text: str  # for a problem, with its cure
    problem: bool = False


def run(call: Invocation) -> ExitCode:
    problems = asyncio.run(_examine(call))
    print(f"\n{problems or 'No'} problem{'' if problems == 1 else 's'} found.")
    return ExitCode.UNFINISHED if problems else ExitCode.OK


async def _examine(call: Invocation) -> int:
    settings = call.settings
    blocks: list[Credentials] = []
    await _show("Versions", _versions())
    problems = await _show("Prefect", prefect_server(settings, blocks))
    api_key = next(filter(None, (each.api_key for each in [call.credentials, *blocks])), None)
    server_problems = vllm_problems = 0
    if settings.engine != "cpu":
        for url in settings.server:
            server_problems += await _show("Server", model_server(url, api_key, settings.model))
        if not settings.server:
            vllm_problems = await _show("vLLM", local_vllm(settings))
    # Choosing the engine asks the servers again, and would only repeat their problems.
    model_problems = vllm_problems + (
        server_problems or await _show("Engine", _engine(settings, api_key))
    )
    if workspace := call.options.workspace:
        problems += await _show("Workspace", _workspace(workspace, settings))
    if call.options.read and not model_problems:
        from pagemill.cli.doctor import reading

        problems += await _show("Read", reading.check(settings, api_key))
    return problems + model_problems


class _PrintingHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(f"{'...':19}{_indented(record.getMessage())}", flush=True)


@contextmanager
def printing_logs() -> Iterator[None]:
    """Shows what a run would say meanwhile, such as the progress of vLLM's start."""
    logger, handler = logging.getLogger("pagemill"), _PrintingHandler()
    logger.setLevel(logging.INFO)
    logger.propagate = False  # Prefect's handler would print it again
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


async def _show(topic: str, findings: AsyncIterator[Finding]) -> int:
    """Prints each finding as it comes, and counts the problems. An error ends its topic."""

    def line(finding: Finding) -> bool:
        text = _indented(finding.text)
        print(f"{'PROBLEM' if finding.problem else 'ok':9}{topic:10}{text}", flush=True)
        return finding.problem

    problems = 0
    try:
        async for finding in findings:
            problems += line(finding)
    except PagemillError as error:
        problems += line(Finding(str(error), problem=True))
    return problems


def _indented(text: str) -> str:
    return printable_lines(text).replace("\n", "\n" + " " * 19)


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


async def prefect_server(settings: Settings, blocks: list[Credentials]) -> AsyncIterator[Finding]:
    """Adds to `blocks` what Prefect's Secret blocks hold."""
    connection = connect()
    with connection.in_use():
        await asyncio.to_thread(connection.wait)
        whose = "Pagemill's own server" if connection.is_local else "The server"
        yield Finding(f"{whose} answers at {connection.ui_url.rpartition('@')[2]}")
        import httpx

        from pagemill.orchestration.cloud import cloud_notice
        from pagemill.orchestration.start import load_credentials

        if notice := cloud_notice():
            yield Finding(notice)
        try:
            async for finding in _limit(settings.gpu_tag):
                yield finding
            blocks.append(await load_credentials(settings, Credentials()))
        except httpx.HTTPError as error:
            cause = type(error).__name__
            yield Finding(f"It fails on a query ({cause}). Check its log, and try again.", True)


async def _limit(tag: str) -> AsyncIterator[Finding]:
    from prefect.exceptions import ObjectNotFound

    from pagemill.orchestration.slots.limit import Limit, client_without_retries

    async with client_without_retries() as client:
        limit = Limit(client, tag)
        state, holders = await limit.read(), list(dict.fromkeys(await limit.holders()))
        names = set()
        for holder in holders[:MOST_NAMES]:
            name = f"task run {holder}"
            with suppress(ObjectNotFound):  # a task run is recorded a little after it starts
                if flow_run_id := (await client.read_task_run(UUID(holder))).flow_run_id:
                    name = f"flow run {(await client.read_flow_run(flow_run_id)).name}"
            names.add(name)
    if state is None:
        yield Finding(f"The tag {tag} has no limit yet. The first run on a model creates it.")
    elif not state.limit:
        yield Finding(f"The {tag} limit is 0, so no page is sent. Raise it with --gpu-limit.", True)
    else:
        yield Finding(f"The {tag} limit is {state.limit}, with {state.active_slots} slots in use.")
    if names:
        more = ", and others" if len(holders) > MOST_NAMES else ""
        yield Finding(f"They are held by {', '.join(sorted(names))}{more}.")


async def model_server(url: str, api_key: str | None, model: str | None) -> AsyncIterator[Finding]:
    client = Client(url, api_key)
    try:
        server = await client.identify()
        await client.check_health()
        load = await client.load()
    except (Busy, Fault) as error:
        yield Finding(f"{url}: {error}. Start the server, or check --server.", problem=True)
        return
    finally:
        await client.close()
    release = server.vllm_version
    kind = f" (vLLM {release[0]}.{release[1]})" if release else ""
    if server.models:
        yield Finding(f"{url}{kind} serves {server.names(MOST_NAMES)}")
    else:
        yield Finding(f"{url}{kind} lists no models. Check the URL, or give --model.", not model)
    if model and server.rules_out(model):
        yield Finding(f"It does not serve {model}. Name one of its models with --model.", True)
    elif model and server.models and not server.find(model):
        yield Finding(f"It does not list {model}, but may take that name: --read finds out.")
    if load:
        yield Finding(f"It has {load.running} requests running and {load.waiting} waiting.")
    else:
        yield Finding("It has no vLLM gauges, so the window follows its refusals and latency.")


async def local_vllm(settings: Settings) -> AsyncIterator[Finding]:
    """The checks of a run's start. They are problems only if the settings would start vLLM."""
    needed = wants_model(settings)
    async for finding in _vllm_findings(settings):
        yield finding._replace(problem=finding.problem and needed)


async def _vllm_findings(settings: Settings) -> AsyncIterator[Finding]:
    gpus, wanted = visible_gpus(), flags.wanted(None, settings)
    placement, build = flags.place(gpus, wanted), program.build_for(gpus)
    for gpu in gpus:
        yield Finding(gpu.describe())
    asked = wanted
    if not (command := program.find(settings.vllm_command)):
        if not gpus:
            yield Finding("There is no GPU. For a model, name a server with --server.", True)
            return
        if problems := list(plan.before_install(placement.gpus)):
            for problem in problems:
                yield Finding(problem, problem=True)
            return
        command = build.installed()
        asked = {}  # the private vLLM gets Ray when a run first asks for it
    if command:
        vllm = await program.inspect(command, devices=True)
        for finding in _judge_installation(shlex.join(command), vllm, gpus, asked):
            yield finding
        if not vllm.uses_cuda:
            placement = flags.place(gpus, wanted, automatic=False)
    else:
        yield Finding(f"The first run installs {', '.join(build.pins()[:2])}, for this driver.")
    if len(gpus) > 1:
        yield Finding(placement.description)


def _judge_installation(
    command: str, vllm: program.Installation, gpus: Sequence[Gpu], wanted: flags.Flags
) -> Iterator[Finding]:
    versions = vllm.versions
    if not vllm.flags:
        yield Finding(f"{command} does not answer as vLLM does. Try `{command} --version`.", True)
        return
    yield Finding(", ".join([command, *(f"{name} {number}" for name, number in versions.items())]))
    for problem in plan.before_start(vllm, gpus, wanted):
        yield Finding(problem, problem=True)
    if flags.is_faulty_ray(versions.get("ray")):
        yield Finding(plan.FAULTY_RAY.format(versions["ray"]), problem=True)
    for number, device in enumerate(vllm.devices or []):
        yield Finding(f"Its torch sees GPU {number}: {device.name}, {device.memory_gb:.0f} GB")
    if plan.driver_seems_too_old(vllm, gpus) and not vllm.devices:
        return  # that has been said, and explains whatever torch says
    if vllm.torch_error:
        yield Finding(f"Its torch fails with {vllm.torch_error}. Reinstall vLLM.", True)
    elif vllm.devices is None:
        yield Finding("Its Python is hidden behind the command, so torch cannot be asked of GPUs.")
    elif versions.get("vllm", "").endswith("+cpu"):
        yield Finding("It is a build for the CPU, which takes minutes a page.")
    elif not vllm.devices:
        yield Finding(
            "Its torch sees no GPU. Check nvidia-smi and CUDA_VISIBLE_DEVICES, and that the driver "
            "is new enough for this torch.",
            problem=True,
        )
