"""How many copies of the model vLLM runs, and on which GPUs."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pagemill.serving.launcher import flags
from pagemill.serving.launcher.gpus import Gpu, for_copies, selecting, visible_gpus
from pagemill.settings import Settings


@dataclass(frozen=True)
class Placement:
    gpus: Sequence[Gpu]
    description: str
    added_flags: flags.Flags = field(default_factory=dict)
    added_variables: dict[str, str] = field(default_factory=dict)


def place(
    visible: Sequence[Gpu],
    wanted: flags.Flags,
    environment: Mapping[str, str],
    *,
    automatic: bool = True,
) -> Placement:
    """A copy on each suitable GPU, unless `wanted` sets a parallel size.

    Not `automatic` is for a vLLM that may see other GPUs than ours, as one in a container does.
    """
    if not automatic or flags.sets_parallelism(wanted):
        gpus = visible[: flags.gpus_needed(wanted)]
        hint = " Raise --data-parallel-size to use the rest." if len(gpus) < len(visible) else ""
        return Placement(gpus, f"vLLM uses {len(gpus)} of the {len(visible)} GPUs.{hint}")
    gpus = for_copies(visible, environment)
    copies = {flags.COPIES: [flags.COPIES, str(len(gpus))]} if len(gpus) > 1 else {}
    if len(gpus) == len(visible):
        description = f"Each of the {len(gpus)} GPUs gets a copy of the model; -dp sets fewer."
        return Placement(gpus, description, copies)
    description = (
        f"The model runs on GPU {', '.join(str(gpu.index) for gpu in gpus)}. The others are busy, "
        "or of another kind; choose them yourself with CUDA_VISIBLE_DEVICES."
    )
    return Placement(gpus, description, copies, selecting(gpus))


def expected_copies(settings: Settings) -> int:
    """How many copies a vLLM that is started here with these settings is likely to run."""
    if settings.server:
        return 1
    wanted = flags.wanted(None, settings)
    return flags.copies(wanted | place(visible_gpus(), wanted, os.environ).added_flags)
