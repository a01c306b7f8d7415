"""Finding the `vllm` program, and learning what it can do."""

import asyncio
import os
import re
import shlex
import shutil
import signal
import subprocess
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import msgspec

from pagemill.common import clock
from pagemill.common.home import NO_TELEMETRY
from pagemill.errors import SetupError, UsageError

PROBE_SECONDS = 300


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
