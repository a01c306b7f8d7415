"""From the user's settings to the command that serves their model on this machine."""

import asyncio
import os
import secrets
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from pagemill.errors import SetupError
from pagemill.serving.launcher import engine, flags, guard, install, preflight, program, weights
from pagemill.serving.launcher.folder import State
from pagemill.serving.launcher.gpus import visible_gpus
from pagemill.serving.launcher.placement import place

if TYPE_CHECKING:
    from pagemill.settings import Settings


async def plan(
    model: str, wanted: flags.Flags, digest: str, settings: "Settings", say: Callable[[str], None]
) -> State:
    """Checks the machine, and only then installs vLLM and fetches the model, if need be."""
    weights.check_name(model)
    visible = await asyncio.to_thread(visible_gpus)
    placement = place(visible, wanted, os.environ)
    if not (command := program.find(settings.vllm_command)):
        _stop_on(preflight.before_install(placement.gpus))
        command = await install.build_for(visible).install(say, ray=flags.uses_ray(wanted))
    vllm = await program.inspect(command)
    if preflight.driver_seems_too_old(vllm, visible):
        vllm = await program.inspect(command, devices=True)
    _stop_on(preflight.before_start(vllm, visible, wanted))
    version, ray = vllm.versions.get("vllm"), vllm.versions.get("ray")
    if flags.is_faulty_ray(ray):
        say(preflight.FAULTY_RAY.format(ray))
    if not vllm.uses_cuda:
        placement = place(visible, wanted, os.environ, automatic=False)
    wanted = wanted | placement.added_flags

    source = await weights.locate(model, say)
    if vllm.python and flags.copies(wanted) > 1 and flags.READY_TIMEOUT not in vllm.variables:
        await weights.download(source, vllm.python, wanted, say)
    port = settings.port or engine.free_port()
    arguments = flags.arguments(
        wanted,
        name=model,
        port=port,
        known=vllm.flags,
        gpu_limit=settings.gpu_limit,
        gpu=placement.gpus[0] if placement.gpus else None,
    )
    # vLLM compiles kernels with the tools of its environment, which may not be activated.
    path = {"PATH": os.pathsep.join([*os.get_exec_path(), os.path.dirname(command[0])])}
    added = flags.environment(wanted, dict(os.environ)) | placement.added_variables | path
    if await guard.can_be_loaded(command):
        arguments, added = [*guard.ARGUMENTS, *arguments], added | guard.variables()
    else:
        say(guard.UNGUARDED)
    say(f"Starting {' '.join(filter(None, ['vLLM', version]))} with {model}.")
    if len(visible) > 1:
        say(placement.description)
    return State(
        model=model,
        digest=digest,
        port=port,
        api_key=secrets.token_urlsafe(32),
        command=[*command, "serve", source, *arguments],
        environment=added,
        ray_is_faulty=flags.is_faulty_ray(ray),
        memory_utilization=flags.memory_utilization(wanted, vllm.flags),
    )


def _stop_on(problems: Iterable[str]) -> None:
    if message := "\n".join(problems):
        raise SetupError(message)
