"""Prints, as JSON, what the interpreter that runs this knows of its vLLM and, if asked, its GPUs.

It runs in vLLM's environment, so it uses nothing of Pagemill's, and no syntax past Python 3.9.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from contextlib import suppress
from importlib import import_module, metadata, util
from pathlib import Path


def versions() -> dict[str, str]:
    found = {}
    for package in ("vllm", "torch", "ray"):
        with suppress(metadata.PackageNotFoundError):
            found[package] = metadata.version(package)
    if cuda := re.search(r"^cuda\b.*= *['\"]([\d.]+)", source("torch", "version.py"), re.MULTILINE):
        found["CUDA"] = cuda[1]
    return found


def source(package: str, file: str) -> str:
    """Reading a package's source takes a moment; importing vLLM takes ten seconds or more."""
    spec = util.find_spec(package)
    if spec and spec.origin:
        with suppress(OSError):
            return Path(spec.origin).parent.joinpath(file).read_text(encoding="utf-8")
    return ""


def compiler_problem() -> str:
    """What keeps Triton from compiling its driver module, which it does at vLLM's first start."""
    cache = Path(os.environ.get("TRITON_CACHE_DIR") or "~/.triton/cache").expanduser()
    if any(cache.glob("*/cuda_utils*.so")):  # compiled already, as on a cluster's login node
        return ""
    compiler = os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")
    if not compiler:
        return "there is no gcc or clang on PATH"
    include = sysconfig.get_path("include", "posix_prefix")
    if not os.path.exists(os.path.join(include, "Python.h")):
        return f"there is no Python.h in {include}"
    command = [compiler, "-E", f"-I{include}", "-x", "c", "-o", os.devnull, "-"]
    try:
        result = subprocess.run(
            command, input="#include <Python.h>\n", capture_output=True, text=True, errors="replace"
        )
    except OSError as error:
        return f"{compiler} cannot be run ({error.strerror})"
    if result.returncode:
        error_line = next((line for line in result.stderr.splitlines() if "error" in line), "")
        return f"{compiler} fails on Python.h ({error_line or f'status {result.returncode}'})"
    return ""


def devices() -> list[dict[str, object]]:
    cuda = import_module("torch").cuda
    cards = map(cuda.get_device_properties, range(cuda.device_count()))
    return [{"name": card.name, "memory_gb": card.total_memory / 2**30} for card in cards]


if __name__ == "__main__":
    report: dict[str, object] = {
        "python": sys.executable,
        "versions": versions(),
        "flags": re.findall(r'"(--[a-z0-9-]+)"', source("vllm", "engine/arg_utils.py")),
        "variables": re.findall(r'"(VLLM_\w+)"', source("vllm", "envs.py")),
        "compiler_problem": compiler_problem(),
    }
    if "devices" in sys.argv:
        try:
            report["devices"] = devices()
        except Exception as error:
            report["torch_error"] = f"{type(error).__name__}: {error}"
    print(json.dumps(report))
