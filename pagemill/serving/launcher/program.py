"""The `vllm` program: finding it, learning what it can do, or installing one for the driver."""

import asyncio
import hashlib
import logging
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections import deque
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from pagemill.common import clock
from pagemill.common.home import NO_TELEMETRY, home
from pagemill.errors import SetupError, UsageError
from pagemill.serving.launcher.flags import inherited_environment
from pagemill.serving.launcher.folder import locked
from pagemill.serving.launcher.gpus import Gpu

log = logging.getLogger(__name__)

PROBE_SECONDS = 300

# The middleware that puts every address of vLLM behind its key.
GUARD_FOLDER = Path(__file__).with_name("middleware")
_GUARD = "pagemill_guard.RequireKey"
GUARD_ARGUMENTS = ("--middleware", _GUARD)
UNGUARDED = (
    "This vLLM cannot load Pagemill's middleware, so other users of this machine can reach "
    "/invocations and /metrics without its key. To close them, use vLLM's Python front end, and "
    f"a command that passes PYTHONPATH on to it and can read {GUARD_FOLDER}."
)

REPORT_SECONDS = 5
_URL_SECRET = re.compile(r"//[^/\s]*@")


class TorchDevice(msgspec.Struct):
    name: str
    memory_gb: float


class Installation(msgspec.Struct):
    """What is known of a vLLM. Behind a wrapper or a container, only its version and flags."""

    python: str | None = None
    versions: dict[str, str] = {}  # of vllm, torch, ray and torch's CUDA
    flags: frozenset[str] = frozenset()
    variables: frozenset[str] = frozenset()
    compiler_problem: str = ""
    devices: list[TorchDevice] | None = None  # None if torch was not asked, or could not say
    torch_error: str = ""

    @property
    def uses_cuda(self) -> bool:
        return "CUDA" in self.versions and not self.versions.get("vllm", "").endswith("+cpu")


def find(vllm_command: str | None) -> list[str] | None:
    """The user's command, or else the vllm on PATH."""
    if not vllm_command:
        found = shutil.which("vllm")
        return [os.path.abspath(found)] if found else None
    try:
        words = [vllm_command] if os.path.isfile(vllm_command) else shlex.split(vllm_command)
    except ValueError as error:
        raise UsageError(f"--vllm-command cannot be split into words: {error}.") from None
    if not words or not (found := shutil.which(os.path.expanduser(words[0]))):
        raise SetupError(
            f"--vllm-command {vllm_command!r} is not a program that can be run. Give the path of "
            "vllm, such as /opt/vllm/bin/vllm, or leave the flag out."
        )
    arguments = words[1:-1] if words[-1] == "serve" else words[1:]
    return [os.path.abspath(found), *arguments]


async def inspect(command: list[str], *, devices: bool = False) -> Installation:
    if python := _interpreter(command):
        script = Path(__file__).with_name("probe.py").read_text(encoding="utf-8")
        # Not in the user's folder, whose files Python would import first.
        printed = await output([python, "-c", script, *["devices"] * devices], cwd="/")
        for line in reversed(printed.splitlines()):
            with suppress(msgspec.DecodeError):
                if (found := msgspec.json.decode(line, type=Installation)).flags:
                    return found
    # A wrapper or a container hides its Python, and has to be asked the slow way.
    version, usage = await asyncio.gather(
        output([*command, "--version"]), output([*command, "serve", "--help=all"])
    )
    numbers = re.findall(r"^\d+\.\d+\S*$", version, re.MULTILINE)
    return Installation(
        versions={"vllm": numbers[-1]} if numbers else {},
        flags=frozenset(re.findall(r"--[a-z0-9-]+", usage)),
    )


@asynccontextmanager
async def running(
    command: list[str], cwd: str | None, environment: dict[str, str] | None = None
) -> AsyncIterator[asyncio.subprocess.Process]:
    """A helper program, with both its outputs on stdout, that is killed if it is left running."""
    try:
        process = await asyncio.create_subprocess_exec(
            *command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=(environment or os.environ) | NO_TELEMETRY,
            cwd=cwd,
            start_new_session=True,
            limit=1 << 20,
        )
    except OSError as error:
        raise SetupError(
            f"{command[0]} cannot be run: {error.strerror}. If it is a script, check the "
            "interpreter on its first line."
        ) from None
    try:
        yield process
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()


async def output(
    command: list[str],
    cwd: str | None = None,
    environment: dict[str, str] | None = None,
    until: str = "",
) -> str:
    """All that it prints, unless it is ended early for having printed `until`."""
    printed = b""
    try:
        async with running(command, cwd, environment) as process, clock.timeout(PROBE_SECONDS):
            assert process.stdout
            while not (until and until.encode() in printed):
                if not (more := await process.stdout.read(1 << 16)):
                    await process.wait()
                    break
                printed += more
    except TimeoutError:
        raise SetupError(
            f"{command[0]} did not answer in {PROBE_SECONDS} s when asked for its version. "
            "Check that it runs by hand."
        ) from None
    return printed.decode(errors="replace")


def _interpreter(command: list[str]) -> str | None:
    program = command[0]
    if not Path(program).name.startswith("python"):
        if len(command) > 1:
            return None
        with open(program, "rb") as script:
            shebang = re.match(rb"#!(/\S*/python[\d.]*)\s", script.readline(4096))
        program = os.fsdecode(shebang[1]) if shebang else ""
    return program if os.access(program, os.X_OK) else None


def guard_variables() -> dict[str, str]:
    return {
        "PYTHONPATH": os.pathsep.join(filter(None, [os.getenv("PYTHONPATH"), str(GUARD_FOLDER)]))
    }


async def can_load_guard(command: list[str]) -> bool:
    """A container or `python -E` hides it, and vLLM would fail only after loading the model.

    Python imports the class in a warning filter as it starts, and says so if that is no warning.
    """
    if os.environ.get("VLLM_USE_RUST_FRONTEND", "0") != "0":
        return False
    given = inherited_environment(os.environ, command) | guard_variables()
    given["PYTHONWARNINGS"] = f"ignore::{_GUARD}"
    sign = f"invalid warning category: {_GUARD!r}"
    return sign in await output([*command, "--version"], environment=given, until=sign)


@dataclass(frozen=True)
class Build:
    """A pinned vLLM, which gets an environment of its own under PAGEMILL_HOME."""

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

    async def install(self, *, ray: bool = False) -> list[str]:
        """The command of this vLLM, after installing whatever is missing."""
        folder = self._folder()
        pip = [str(folder / "bin/python"), "-m", "pip", "install", "--no-input"]
        pip += ["--disable-pip-version-check", "--progress-bar=off", "-r", str(self.requirements)]
        pip += ["--only-binary=vllm,torch"]  # without a wheel, pip would compile for hours
        waiting = "Waiting for another run to install vLLM."
        async with locked(folder.with_name("install.lock"), waiting):
            if not self.installed():
                log.info(
                    f"There is no vllm on PATH. Installing {', '.join(self.pins()[:2])} into "
                    f"{folder}, once. This downloads several GB."
                )
                await _install_step([sys.executable, "-m", "venv", "--clear", str(folder)])
                await _install_step(pip)
                (folder / "complete").touch()
                log.info("vLLM is installed.")
            if ray and not (folder / "ray-complete").exists():
                log.info(f"Installing {self.ray} beside vLLM, once.")
                await _install_step([*pip, self.ray])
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
    return CUDA_12 if is_old and not has_forward_compatibility() else CUDA_13


def has_forward_compatibility() -> bool:
    """Whether vLLM is told to load NVIDIA's libraries that run a new CUDA on an old driver."""
    return os.environ.get("VLLM_ENABLE_CUDA_COMPATIBILITY", "").strip().lower() in ("1", "true")


async def _install_step(command: list[str]) -> None:
    last: deque[str] = deque(maxlen=15)
    reported = time.monotonic()
    async with running(command, cwd="/") as process:
        assert process.stdout
        async for raw in process.stdout:
            line = _URL_SECRET.sub("//", raw.decode(errors="replace").strip())[:300]
            last.append(line)
            if line.startswith("Installing collected"):
                log.info(f"Unpacking {raw.count(b',') + 1} packages.")
            elif line.startswith("Downloading") and time.monotonic() - reported > REPORT_SECONDS:
                reported = time.monotonic()
                log.info(re.sub(r"\S*/", "", line))
        if await process.wait():
            raise SetupError(
                "\n  ".join(["vLLM could not be installed:", *last])
                + "\nThe same command tries again. Or install vLLM in another environment, and "
                "name it with --vllm-command."
            )
