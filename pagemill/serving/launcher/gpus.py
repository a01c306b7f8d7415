"""Whether this machine has a GPU for vLLM, found without loading torch."""

import os
import shutil
import subprocess

SELECTORS = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")


def has_gpu(memory_gb: float = 0) -> bool:
    """Whether a GPU is visible, with at least so much memory as far as its driver tells."""
    if any(os.environ.get(name, "0").strip() in ("", "-1") for name in SELECTORS):
        return False
    if any(size is None or size >= memory_gb for size in _nvidia_memory_gb()):
        return True
    # The vLLM that Pagemill installs is built for CUDA, so an AMD card needs the user's own.
    return os.path.exists("/dev/kfd") and shutil.which("vllm") is not None


def _nvidia_memory_gb() -> list[float | None]:
    query = ["nvidia-smi", "--query-gpu=memory.total", "--format=csv,noheader,nounits"]
    try:
        result = subprocess.run(query, capture_output=True, text=True, timeout=20, check=True)
    except (OSError, subprocess.SubprocessError):
        return []
    # A GPU that shares the machine's memory reports "[N/A]".
    sizes = (line.strip() for line in result.stdout.splitlines())
    return [int(size) / 1024 if size.isdigit() else None for size in sizes if size]
