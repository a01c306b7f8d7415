"""This machine's GPUs, found without loading torch, and which of them vLLM should use."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, replace

SELECTORS = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")
MIN_CAPABILITY = 7.5  # Turing: vLLM's published builds have no kernels for older cards
_BUSY_SHARE = 0.1  # of its memory; a desktop takes less, and another model more
_QUERY = "index,uuid,driver_version,memory.total,memory.used,mig.mode.current,name"


@dataclass(frozen=True)
class Gpu:
    index: int
    uuid: str
    name: str
    driver: int  # its major version
    memory_gb: float | None  # None for a MIG slice, or where it is the machine's own memory
    used_gb: float
    capability: float | None  # drivers before 510 do not tell
    shares_ram: bool = False  # unified memory, as in a DGX Spark or a Jetson

    @property
    def is_supported(self) -> bool:
        return self.capability is None or self.capability >= MIN_CAPABILITY

    @property
    def is_busy(self) -> bool:
        return self.memory_gb is not None and self.used_gb > _BUSY_SHARE * self.memory_gb

    def describe(self) -> str:
        memory = f", {self.memory_gb:.0f} GB" if self.memory_gb else ""
        used = f" ({self.used_gb:.0f} GB in use)" if self.is_busy else ""
        capability = f", compute capability {self.capability}" if self.capability else ""
        return f"GPU {self.index}: {self.name}{memory}{used}{capability}, driver {self.driver}"


def has_gpu(memory_gb: float = 0) -> bool:
    """Whether a GPU is visible, with at least so much memory as far as its driver tells."""
    if any(os.environ.get(name, "0").strip() in ("", "-1") for name in SELECTORS):
        return False
    if any(gpu.memory_gb is None or gpu.memory_gb >= memory_gb for gpu in visible_gpus()):
        return True
    # The vLLM that Pagemill installs is built for CUDA, so an AMD card needs the user's own.
    return os.path.exists("/dev/kfd") and shutil.which("vllm") is not None


def visible_gpus() -> list[Gpu]:
    """The NVIDIA GPUs that CUDA_VISIBLE_DEVICES leaves; nvidia-smi itself ignores it."""
    lines = _nvidia_smi(f"{_QUERY},compute_cap") or [f"{line}," for line in _nvidia_smi(_QUERY)]
    gpus = [gpu for line in lines if (gpu := _parse(line))]
    selector = os.environ.get("CUDA_VISIBLE_DEVICES")
    return gpus if selector is None else _selected(gpus, selector)


def for_copies(gpus: Sequence[Gpu]) -> list[Gpu]:
    """The GPUs that each get a copy of the model when the user has set no parallel size.

    vLLM gives every copy the same settings and fails if one fails, so they are the idle cards of
    the largest kind. Cards that the user has named are all used.
    """
    if "CUDA_VISIBLE_DEVICES" in os.environ:
        return list(gpus)
    usable = [gpu for gpu in gpus if gpu.is_supported] or gpus
    best = max(usable, key=lambda gpu: (gpu.memory_gb or 0, -gpu.used_gb), default=None)
    if best is None:
        return []
    alike = [gpu for gpu in usable if gpu.name == best.name and gpu.memory_gb]
    return [gpu for gpu in alike if not gpu.is_busy] or [best]


def selecting(gpus: Sequence[Gpu]) -> dict[str, str]:
    """The environment that shows CUDA only these. vLLM 0.11 takes no UUIDs here."""
    return {
        "CUDA_DEVICE_ORDER": "PCI_BUS_ID",  # the order of nvidia-smi's indices
        "CUDA_VISIBLE_DEVICES": ",".join(str(gpu.index) for gpu in gpus),
    }


def _selected(gpus: list[Gpu], selector: str) -> list[Gpu]:
    if os.environ.get("CUDA_DEVICE_ORDER") != "PCI_BUS_ID":  # CUDA then counts from the fastest
        gpus = sorted(gpus, key=lambda gpu: (gpu.capability or 0, gpu.memory_gb or 0), reverse=True)
    selected: list[Gpu] = []
    for name in map(str.strip, selector.split(",")):
        if name.startswith("MIG-"):  # a process can use only one slice
            return selected or [replace(gpu, memory_gb=None) for gpu in gpus[:1]]
        if name.startswith("GPU-"):
            matches = [gpu for gpu in gpus if gpu.uuid.startswith(name)]
        else:
            matches = gpus[int(name) :] if name.isdecimal() else []
        if not matches:  # CUDA too stops at the first name that it does not know
            break
        selected.append(matches[0])
    return selected


def _nvidia_smi(fields: str) -> list[str]:
    query = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader,nounits"]
    try:
        result = subprocess.run(query, capture_output=True, text=True, timeout=60, check=True)
    except (OSError, subprocess.SubprocessError):
        return []
    return result.stdout.splitlines()


def _parse(line: str) -> Gpu | None:
    """None for a line that is a warning. A value that is unknown reads "[N/A]"."""
    try:
        index, uuid, driver, total, used, mig, *name, capability = map(str.strip, line.split(","))
        return Gpu(
            index=int(index),
            uuid=uuid,
            name=", ".join(name),
            driver=int(driver.partition(".")[0]),
            memory_gb=int(total) / 1024 if total.isdigit() and mig != "Enabled" else None,
            used_gb=int(used) / 1024 if used.isdigit() else 0,
            capability=float(capability) if capability[:1].isdigit() else None,
            shares_ram=not total.isdigit() and mig != "Enabled",
        )
    except ValueError:
        return None
