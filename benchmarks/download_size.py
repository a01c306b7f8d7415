"""What a default installation downloads on Linux: python -m benchmarks.download_size

It resolves each requirement with uv, and adds up the wheels' sizes. Nothing is installed.
"""

import subprocess
import sys
import tomllib
import urllib.request
from pathlib import Path
from typing import Any

from benchmarks.harness import print_table

ROOT = Path(__file__).parent.parent
REQUIREMENTS = {"Pagemill": f"{ROOT}[olmocr]", "docling": "docling"}
TARGET = "--python-version", "3.11", "--python-platform", "x86_64-manylinux_2_28"


def size_of(file: dict[str, Any]) -> int:
    if "size" in file:
        return int(file["size"])
    with urllib.request.urlopen(urllib.request.Request(file["url"], method="HEAD")) as reply:
        return int(reply.headers["Content-Length"])


def measure(name: str, requirement: str) -> dict[str, object]:
    command = [sys.executable, "-m", "uv", "pip", "compile", "-", "--format", "pylock.toml"]
    lock = subprocess.check_output([*command, *TARGET], input=requirement, text=True)
    packages = tomllib.loads(lock)["packages"]
    published = [each for each in packages if "directory" not in each]
    sizes = (min(map(size_of, each.get("wheels") or [each["sdist"]])) for each in published)
    versions = [each["version"] for each in published if each["name"] == name]
    label = " ".join([name, *versions])
    return {"Tool": label, "Packages": len(packages), "MB": round(sum(sizes) / 1e6)}


if __name__ == "__main__":
    print_table(measure(*each) for each in REQUIREMENTS.items())
