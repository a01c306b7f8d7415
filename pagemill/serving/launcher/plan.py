"""From the user's settings to the command that serves their model on this machine.

What would make vLLM fail here is found before anything is downloaded. Each check yields messages
that name the cure: `pagemill doctor` prints them, and a run stops.
"""

import asyncio
import logging
import os
import re
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence

from pagemill import storage
from pagemill.common.home import home
from pagemill.common.loopback import free_port
from pagemill.errors import SetupError
from pagemill.serving.launcher import flags, probe, program, weights
from pagemill.serving.launcher.folder import State
from pagemill.serving.launcher.gpus import MIN_CAPABILITY, Gpu, visible_gpus
from pagemill.settings import Settings

log = logging.getLogger(__name__)

INSTALL_GB = 12
FAULTY_RAY = (
    "Ray {0} miscounts the batches in flight, and in time fails with RayCgraphCapacityExceeded. "
    "Upgrade it to 2.43 or later in vLLM's environment."
)
# With "auto", Ray joins a cluster that is running, and starts none.
_COUNT_CLUSTER_GPUS = (
    "import ray; ray.init(address='auto'); print('GPUs:', ray.cluster_resources().get('GPU', 0))"
)
_OTHER_WAYS = (
    "use --server with a model served elsewhere, --vllm-command with a build of your own, or "
    "--engine cpu"
)


async def plan(model: str, wanted: flags.Flags, digest: str, settings: Settings) -> State:
    """Checks the machine, and only then installs vLLM and fetches the model, if need be."""
    weights.check_name(model)
    visible = await asyncio.to_thread(visible_gpus)
    placement = flags.place(visible, wanted)
    if (spans_machines := flags.spans_machines(wanted, len(visible))) and storage.is_url(model):
        raise SetupError(
            f"{model} would be copied to this machine only, and vLLM is to run on several. Give "
            "--model a hub id, or a folder that has the same path on all of them."
        )
    if not (command := program.find(settings.vllm_command)):
        _stop_on(before_install(placement.gpus))
        command = await program.build_for(visible).install(ray=flags.uses_ray(wanted))
    vllm = await program.inspect(command)
    if driver_seems_too_old(vllm, visible):
        vllm = await program.inspect(command, devices=True)
    _stop_on(before_start(vllm, visible, wanted))
    if spans_machines and flags.uses_ray(wanted) and vllm.uses_cuda and vllm.python:
        await _require_cluster(vllm.python, flags.gpus_needed(wanted), len(visible))
    version, ray = vllm.versions.get("vllm"), vllm.versions.get("ray")
    if flags.is_faulty_ray(ray):
        log.info(FAULTY_RAY.format(ray))
    if not vllm.uses_cuda:
        placement = flags.place(visible, wanted, automatic=False)
    wanted = wanted | placement.added_flags

    source = await weights.locate(model)
    if vllm.python and flags.copies(wanted) > 1 and flags.READY_TIMEOUT not in vllm.variables:
        await weights.download(source, vllm.python, wanted)
    port = settings.port or free_port()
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
    added = flags.added_environment(wanted, dict(os.environ)) | placement.added_variables | path
    if await program.can_load_guard(command):
        arguments, added = [*program.GUARD_ARGUMENTS, *arguments], added | program.guard_variables()
    else:
        log.info(program.UNGUARDED)
    log.info(f"Starting {' '.join(filter(None, ['vLLM', version]))} with {model}.")
    if len(visible) > 1:
        log.info(placement.description)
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


async def _require_cluster(python: str, needed: int, local: int) -> None:
    """Else vLLM starts a Ray of its own, and waits half an hour for machines to join it."""
    printed = await program.output([python, "-c", _COUNT_CLUSTER_GPUS], cwd="/")
    found = re.search(r"^GPUs: (\d+)", printed, re.MULTILINE)
    if not found or int(found[1]) < needed:
        has = f"its Ray cluster has {found[1]}" if found else "is in no Ray cluster"
        raise SetupError(
            f"The parallel sizes need {needed} GPUs. This machine has {local}, and {has}. Run "
            "`ray start --head` here and `ray start --address HOST:6379` on the others, from "
            f"{os.path.dirname(python)}, or lower the sizes."
        )


def _stop_on(problems: Iterable[str]) -> None:
    if message := "\n".join(problems):
        raise SetupError(message)


def before_install(gpus: Sequence[Gpu]) -> Iterator[str]:
    """What stands in the way of the private vLLM."""
    if sys.platform != "linux":
        yield f"vLLM's published builds are for Linux. Instead, {_OTHER_WAYS}."
        return
    if not gpus:
        yield f"There is no GPU here for vLLM. Instead, {_OTHER_WAYS}."
        return
    for gpu in [gpu for gpu in gpus if not gpu.is_supported][:1]:
        yield (
            f"The {gpu.name} has compute capability {gpu.capability}, and vLLM's builds need "
            f"{MIN_CAPABILITY} (a T4 or RTX 20) or later. Choose another card with "
            f"CUDA_VISIBLE_DEVICES, or {_OTHER_WAYS}. llama.cpp can serve a model on this card."
        )
    build, driver = program.build_for(gpus), gpus[0].driver
    if driver < build.min_driver and not program.has_forward_compatibility():
        yield (
            f"The NVIDIA driver is {driver}, and vLLM needs {build.min_driver} or later. Upgrade "
            f"it to {program.CUDA_13.min_driver} or later, or {_OTHER_WAYS}."
        )
    if build.installed():
        return
    if sys.version_info[:2] > build.newest_python:
        newest = ".".join(map(str, build.newest_python))
        upgrade = "" if build is program.CUDA_13 else ", or upgrade the driver to 580"
        yield (
            f"{build.pins()[0]}, which fits driver {driver}, needs Python {newest} or earlier. "
            f"Install Pagemill with such a Python{upgrade}."
        )
    if problem := probe.compiler_problem():
        yield _no_compiler(problem)
    if (free_gb := shutil.disk_usage(home()).free / 1e9) < INSTALL_GB:
        yield (
            f"Installing vLLM takes about {INSTALL_GB} GB, and {home()} has {free_gb:.0f} GB free. "
            "Free some, or point PAGEMILL_HOME at a larger disk."
        )


def before_start(
    vllm: program.Installation, gpus: Sequence[Gpu], wanted: flags.Flags
) -> Iterator[str]:
    """What stands in the way of a vLLM that is installed."""
    version = vllm.versions.get("vllm")
    if _is_too_old(version):
        yield (
            f"vLLM {version} is too old: Pagemill needs 0.11 or later. Upgrade it, name another "
            "with --vllm-command, or take it off PATH so that Pagemill installs its own."
        )
    if vllm.python and flags.uses_ray(wanted) and "ray" not in vllm.versions:
        yield (
            "Ray is asked for, but vLLM's environment lacks it. Install it with "
            f"`{vllm.python} -m pip install ray`."
        )
    if not vllm.uses_cuda:
        return
    if vllm.compiler_problem:
        yield _no_compiler(vllm.compiler_problem)
    # Only torch can confirm it, since a container may bring NVIDIA's compatibility libraries.
    if driver_seems_too_old(vllm, gpus) and (vllm.torch_error or vllm.devices == []):
        yield (
            f"This vLLM is built for CUDA {vllm.versions['CUDA']}, which needs NVIDIA driver "
            f"{_min_driver(vllm)} or later, and the driver is {gpus[0].driver}. Upgrade the "
            "driver, or take this vLLM off PATH and out of --vllm-command, so that Pagemill "
            "installs one that fits."
        )


def driver_seems_too_old(vllm: program.Installation, gpus: Sequence[Gpu]) -> bool:
    if not gpus or not vllm.uses_cuda or program.has_forward_compatibility():
        return False
    return gpus[0].driver < _min_driver(vllm)


def _min_driver(vllm: program.Installation) -> int:
    is_13 = int(vllm.versions["CUDA"].partition(".")[0]) >= 13
    return (program.CUDA_13 if is_13 else program.CUDA_12).min_driver


def _no_compiler(problem: str) -> str:
    return (
        f"vLLM compiles C code as it starts, but {problem}. Install a compiler and Python's "
        "headers (`apt install build-essential python3-dev`, or `dnf install gcc python3-devel`), "
        "or name a compiler in CC."
    )


def _is_too_old(version: str | None) -> bool:
    """Before 0.11. A build from a checkout without tags calls itself 0.1.dev and may be new."""
    match = re.match(r"0\.(\d+)\.\d", version or "")
    return match is not None and int(match[1]) < 11
