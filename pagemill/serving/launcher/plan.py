"""From the user's settings to the command that serves their model on this machine."""

import os
import secrets
from collections.abc import Callable
from typing import TYPE_CHECKING

from pagemill.errors import SetupError
from pagemill.serving.launcher import engine, flags, install, program, weights
from pagemill.serving.launcher.folder import State

if TYPE_CHECKING:
    from pagemill.settings import Settings

FAULTY_RAY = (
    "Ray {0} miscounts the batches in flight, and in time fails with RayCgraphCapacityExceeded. "
    "Upgrade it to 2.43 or later in vLLM's environment."
)
OLD_VLLM = (
    "vLLM {0} is too old: Pagemill needs 0.11 or later. Upgrade it, name another with "
    "--vllm-command, or take it off PATH so that Pagemill installs its own."
)


async def plan(
    model: str, wanted: flags.Flags, wish: str, settings: "Settings", say: Callable[[str], None]
) -> State:
    """Installs vLLM and copies the model first, where that is needed."""
    source = await weights.locate(model, say)
    command = program.find(settings.vllm_command) or await install.install(say)
    abilities = await program.inspect(command)
    version, ray = abilities.versions.get("vllm"), abilities.versions.get("ray")
    if program.is_too_old(version):
        raise SetupError(OLD_VLLM.format(version))
    if flags.is_faulty_ray(ray):
        say(FAULTY_RAY.format(ray))
    port = settings.port or engine.free_port()
    arguments = flags.arguments(
        wanted, name=model, port=port, known=abilities.flags, gpu_limit=settings.gpu_limit
    )
    # vLLM compiles kernels with the tools of its environment, which may not be activated.
    path = os.pathsep.join([*os.get_exec_path(), os.path.dirname(command[0])])
    say(f"Starting {' '.join(filter(None, ['vLLM', version]))} with {model}.")
    return State(
        model=model,
        wish=wish,
        port=port,
        api_key=secrets.token_urlsafe(32),
        command=[*command, "serve", source, *arguments],
        environment=flags.environment(wanted, dict(os.environ)) | {"PATH": path},
        ray_is_faulty=flags.is_faulty_ray(ray),
    )
