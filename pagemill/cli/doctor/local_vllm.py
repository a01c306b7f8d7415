"""Whether this machine can run vLLM: the checks of a run's start, with nothing installed."""

import os
import shlex
from collections.abc import AsyncIterator, Iterator, Sequence

from pagemill.cli.doctor.findings import Finding
from pagemill.engines.choice import wants_model
from pagemill.serving.launcher import flags, install, preflight, program
from pagemill.serving.launcher.gpus import Gpu, visible_gpus
from pagemill.serving.launcher.placement import place
from pagemill.settings import Settings


async def check(settings: Settings) -> AsyncIterator[Finding]:
    """What is wrong is a problem only if the settings would have vLLM started."""
    needed = wants_model(settings)
    async for finding in _findings(settings):
        yield finding._replace(problem=finding.problem and needed)


async def _findings(settings: Settings) -> AsyncIterator[Finding]:
    gpus, wanted = visible_gpus(), flags.wanted(None, settings)
    placement, build = place(gpus, wanted, os.environ), install.build_for(gpus)
    for gpu in gpus:
        yield Finding(gpu.describe())
    asked = wanted
    if not (command := program.find(settings.vllm_command)):
        if not gpus:
            yield Finding("There is no GPU. For a model, name a server with --server.", True)
            return
        if problems := list(preflight.before_install(placement.gpus)):
            for problem in problems:
                yield Finding(problem, problem=True)
            return
        command = build.installed()
        asked = {}  # the private vLLM gets Ray when a run first asks for it
    if command:
        vllm = await program.inspect(command, devices=True)
        for finding in judge(shlex.join(command), vllm, gpus, asked):
            yield finding
        if not vllm.uses_cuda:
            placement = place(gpus, wanted, os.environ, automatic=False)
    else:
        yield Finding(f"The first run installs {', '.join(build.pins()[:2])}, for this driver.")
    if len(gpus) > 1:
        yield Finding(placement.description)


def judge(
    command: str, vllm: program.Installation, gpus: Sequence[Gpu], wanted: flags.Flags
) -> Iterator[Finding]:
    versions = vllm.versions
    if not vllm.flags:
        yield Finding(f"{command} does not answer as vLLM does. Try `{command} --version`.", True)
        return
    yield Finding(", ".join([command, *(f"{name} {number}" for name, number in versions.items())]))
    for problem in preflight.before_start(vllm, gpus, wanted):
        yield Finding(problem, problem=True)
    if flags.is_faulty_ray(versions.get("ray")):
        yield Finding(preflight.FAULTY_RAY.format(versions["ray"]), problem=True)
    for number, device in enumerate(vllm.devices or []):
        yield Finding(f"Its torch sees GPU {number}: {device.name}, {device.memory_gb:.0f} GB")
    if preflight.driver_seems_too_old(vllm, gpus) and not vllm.devices:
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
