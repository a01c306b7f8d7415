"""The pinned vLLM that fits the NVIDIA driver, in an environment of its own under PAGEMILL_HOME."""

import hashlib
import os
import re
import sys
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pagemill.common.home import home
from pagemill.errors import SetupError
from pagemill.serving.launcher.folder import locked
from pagemill.serving.launcher.gpus import Gpu
from pagemill.serving.launcher.program import running

REPORT_SECONDS = 5
_URL_SECRET = re.compile(r"//[^/\s]*@")


@dataclass(frozen=True)
class Build:
    requirements: Path
    ray: str  # the requirement, which vLLM does not install itself
    min_driver: int
    newest_python: tuple[int, int]

    def pins(self) -> list[str]:
        lines = map(str.strip, self.requirements.read_text(encoding="utf-8").splitlines())
        return [line for line in lines if line and not line.startswith("#")]

    def installed(self) -> list[str] | None:
        folder = self._folder()
        # Its Python is a link, which breaks when the interpreter is upgraded or removed.
        whole = (folder / "complete").exists() and (folder / "bin/python").exists()
        return [str(folder / "bin/vllm")] if whole else None

    async def install(self, say: Callable[[str], None], *, ray: bool = False) -> list[str]:
        """The command of this vLLM, after installing whatever is missing."""
        folder = self._folder()
        pip = [str(folder / "bin/python"), "-m", "pip", "install", "--no-input"]
        pip += ["--disable-pip-version-check", "--progress-bar=off", "-r", str(self.requirements)]
        pip += ["--only-binary=vllm,torch"]  # without a wheel, pip would compile for hours
        waiting = "Waiting for another run to install vLLM."
        async with locked(folder.with_name("install.lock"), lambda: say(waiting)):
            if not self.installed():
                say(
                    f"There is no vllm on PATH. Installing {', '.join(self.pins()[:2])} into "
                    f"{folder}, once. This downloads several GB."
                )
                await _step([sys.executable, "-m", "venv", "--clear", str(folder)], say)
                await _step(pip, say)
                (folder / "complete").touch()
                say("vLLM is installed.")
            if ray and not (folder / "ray-complete").exists():
                say(f"Installing {self.ray} beside vLLM, once.")
                await _step([*pip, self.ray], say)
                (folder / "ray-complete").touch()
        return [str(folder / "bin/vllm")]

    def _folder(self) -> Path:
        digest = hashlib.sha256(repr([self.pins(), sys.version_info[:2]]).encode()).hexdigest()
        return home("vllm") / f"environment-{digest[:8]}"


_HERE = Path(__file__).parent
CUDA_13 = Build(_HERE / "vllm-requirements.txt", "ray==2.61.0", 580, (3, 14))
CUDA_12 = Build(_HERE / "vllm-requirements-cuda12.txt", "ray[cgraph]==2.61.0", 525, (3, 13))


def build_for(gpus: Sequence[Gpu]) -> Build:
    is_old = any(gpu.driver < CUDA_13.min_driver for gpu in gpus)
    return CUDA_12 if is_old and not has_forward_compatibility(os.environ) else CUDA_13


def has_forward_compatibility(environment: Mapping[str, str]) -> bool:
    """Whether vLLM is told to load NVIDIA's libraries that run a new CUDA on an old driver."""
    return environment.get("VLLM_ENABLE_CUDA_COMPATIBILITY", "").strip().lower() in ("1", "true")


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
