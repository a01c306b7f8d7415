"""The pinned vLLM, in an environment of its own under PAGEMILL_HOME."""

import hashlib
import re
import sys
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path

from pagemill.errors import SetupError
from pagemill.home import home
from pagemill.serving.launcher.folder import locked
from pagemill.serving.launcher.gpus import has_gpu
from pagemill.serving.launcher.program import running

REQUIREMENTS = Path(__file__).with_name("vllm-requirements.txt")
REPORT_SECONDS = 5
_URL_SECRET = re.compile(r"//[^/\s]*@")


def pins() -> list[str]:
    lines = map(str.strip, REQUIREMENTS.read_text(encoding="utf-8").splitlines())
    return [line for line in lines if line and not line.startswith("#")]


def installed() -> list[str] | None:
    folder = _folder()
    # Its Python is a link, which breaks when the interpreter is upgraded or removed.
    whole = (folder / "complete").exists() and (folder / "bin/python").exists()
    return [str(folder / "bin/vllm")] if whole else None


async def install(say: Callable[[str], None]) -> list[str]:
    """The command of the private vLLM, which is installed first if it is not there."""
    folder = _folder()
    async with locked(
        folder.with_name("install.lock"), lambda: say("Waiting for another run to install vLLM.")
    ):
        if not installed():
            if sys.platform != "linux":
                raise SetupError(
                    "vLLM's published builds are for Linux. Use --server with a model served "
                    "elsewhere, --vllm-command with a build of your own, or --engine cpu."
                )
            if not has_gpu():
                raise SetupError(
                    "There is no GPU here for vLLM. Use --server with a model served elsewhere, "
                    "--vllm-command with a build of your own, or --engine cpu."
                )
            say(
                f"There is no vllm on PATH. Installing {', '.join(pins())} into {folder}, once. "
                "This downloads several GB."
            )
            await _step([sys.executable, "-m", "venv", "--clear", str(folder)], say)
            pip = [str(folder / "bin/python"), "-m", "pip", "install", "--no-input"]
            # Without a wheel for this machine, pip would compile for hours.
            quick = ["--only-binary=vllm,torch", "--disable-pip-version-check"]
            await _step([*pip, *quick, "--progress-bar=off", "-r", str(REQUIREMENTS)], say)
            (folder / "complete").touch()
            say("vLLM is installed.")
    return [str(folder / "bin/vllm")]


def _folder() -> Path:
    digest = hashlib.sha256(repr([pins(), sys.version_info[:2]]).encode()).hexdigest()
    return home("vllm") / f"environment-{digest[:8]}"


async def _step(command: list[str], say: Callable[[str], None]) -> None:
    last: deque[str] = deque(maxlen=15)
    reported = time.monotonic()
    async with running(command, cwd="/") as process:
        assert process.stdout
        async for raw in process.stdout:
            line = _URL_SECRET.sub("//", raw.decode(errors="replace").strip())[:300]
            last.append(line)
            if line.startswith("Installing collected"):
                say(f"Unpacking {raw.count(b',') + 1} packages.")
            elif line.startswith("Downloading") and time.monotonic() - reported > REPORT_SECONDS:
                reported = time.monotonic()
                say(re.sub(r"\S*/", "", line))
        if await process.wait():
            raise SetupError(
                "\n  ".join(["vLLM could not be installed:", *last])
                + "\nThe same command tries again. Or install vLLM in another environment, and "
                "name it with --vllm-command."
            )
