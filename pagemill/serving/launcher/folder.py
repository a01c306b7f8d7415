"""The files through which the runs of one machine share a server.

The locks are flocks, which the kernel releases however their holder ends:

- control: exclusive, around every look at the other two and every start or stop;
- shares: held, shared, by each run that uses the server;
- keeper: held by the keeper for as long as the engine may live.
"""

import asyncio
import hashlib
import logging
import os
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import msgspec

from pagemill.common.flock import try_flock
from pagemill.common.home import home
from pagemill.serving.launcher.gpus import SELECTORS

log = logging.getLogger(__name__)

LOG_END_BYTES = 1 << 19


class State(msgspec.Struct, kw_only=True):
    model: str
    digest: str = ""  # of its settings. Runs share a server that is in use whatever this is
    port: int
    api_key: str
    command: list[str]
    environment: dict[str, str]  # what is added to the run's own
    ray_is_faulty: bool = False
    memory_utilization: float | None = None  # what vLLM was given, or its default
    start: int = 0  # counts the engine's starts
    overloaded: int = 0  # the last start that ended in an overload
    ray_failures: int = 0


@dataclass(frozen=True)
class ServerFolder:
    path: Path

    @classmethod
    def of(cls, port: int | None) -> "ServerFolder":
        """There is one server for each choice of GPUs and --port. Machines may share a home."""
        place = repr([socket.gethostname(), port, *map(os.environ.get, SELECTORS)])
        return cls(home("vllm", f"server-{hashlib.sha256(place.encode()).hexdigest()[:8]}"))

    @property
    def log(self) -> Path:
        return self.path / "vllm.log"

    @property
    def processes(self) -> Path:
        return self.path / "processes.json"

    def lock(self, name: str, *, shared: bool = False) -> IO[bytes] | None:
        return try_lock(self.path / f"{name}.lock", shared=shared)

    def is_held(self, name: str) -> bool:
        if lock := self.lock(name):
            lock.close()
        return lock is None

    def read_state(self) -> State | None:
        try:
            return msgspec.json.decode((self.path / "state.json").read_bytes(), type=State)
        except (FileNotFoundError, msgspec.DecodeError):
            return None

    def write_state(self, state: State) -> None:
        replace_file(self.path / "state.json", msgspec.json.encode(state))

    def log_end(self) -> str:
        try:
            with self.log.open("rb") as file:
                file.seek(max(0, file.seek(0, os.SEEK_END) - LOG_END_BYTES))
                return file.read().decode(errors="replace")
        except FileNotFoundError:
            return ""


def try_lock(path: Path, *, shared: bool = False) -> IO[bytes] | None:
    """The locked file, which is released by closing it, or None if another holds it."""
    file = path.open("ab")
    if not try_flock(file, shared=shared):
        file.close()
        return None
    return file


@asynccontextmanager
async def locked(path: Path, waiting: str) -> AsyncIterator[None]:
    """Waits for the lock without blocking the loop, and logs `waiting` once if that is slow."""
    tries = 0
    while not (lock := try_lock(path)):
        tries += 1
        if tries == 60:
            log.info(waiting)
        await asyncio.sleep(0.05)
    with lock:
        yield


def replace_file(path: Path, data: bytes) -> None:
    draft = path.with_suffix(".draft")
    draft.touch(mode=0o600)
    draft.write_bytes(data)
    draft.replace(path)
