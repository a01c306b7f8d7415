"""Prints, as JSON, what the interpreter that runs this knows of its vLLM and, if asked, its GPUs.

It runs in vLLM's environment, so it uses nothing of Pagemill's, and no syntax past Python 3.9.
"""

import json
import re
import sys
from contextlib import suppress
from importlib import import_module, metadata, util
from pathlib import Path


def versions() -> dict[str, str]:
    found = {}
    for package in ("vllm", "torch", "ray"):
        with suppress(metadata.PackageNotFoundError):
            found[package] = metadata.version(package)
    return found


def engine_flags() -> list[str]:
    """Read from the source, since importing vLLM for its help takes ten seconds or more."""
    spec = util.find_spec("vllm")
    if spec and spec.origin:
        with suppress(OSError):
            source = Path(spec.origin).with_name("engine").joinpath("arg_utils.py").read_bytes()
            return re.findall(r'"(--[a-z0-9-]+)"', source.decode())
    return []


def gpus() -> list[dict[str, object]]:
    cuda = import_module("torch").cuda
    cards = map(cuda.get_device_properties, range(cuda.device_count()))
    return [{"name": card.name, "memory_gb": card.total_memory / 2**30} for card in cards]


if __name__ == "__main__":
    report: dict[str, object] = {"versions": versions(), "flags": engine_flags()}
    if "gpus" in sys.argv:
        try:
            report["gpus"] = gpus()
        except Exception as error:
            report["gpu_error"] = f"{type(error).__name__}: {error}"
    print(json.dumps(report))
