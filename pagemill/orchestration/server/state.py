"""The local server's folder, which is all that the server and its clients know of each other.

A process is alive while it holds its `flock`, so unlike a process id, nothing here can go stale.
"""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import IO

from pagemill.common.flock import try_flock
from pagemill.common.home import home

HOST = "127.0.0.1"
DEFAULT_POOL = "pagemill"


@dataclass(frozen=True)
class Address:
    port: int
    secret: str = field(repr=False)  # user:password, as Prefect's basic authentication wants it

    @property
    def ui_url(self) -> str:
        return f"http://{HOST}:{self.port}"

    @property
    def api_url(self) -> str:
        return f"{self.ui_url}/api"


@dataclass(frozen=True)
class PrefectHome:
    path: Path = field(default_factory=lambda: home("server"))

    @property
    def database(self) -> Path:
        return self.path / "prefect.db"

    @property
    def leases(self) -> Path:
        return self.path / "concurrency_leases"

    @property
    def memo(self) -> Path:
        """Prefect's note that the database has its block types already."""
        return self.path / "memo_store.toml"

    @property
    def log(self) -> Path:
        return self.path / "server.log"

    def read_address(self) -> Address | None:
        try:
            return Address(**json.loads((self.path / "address.json").read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):
            return None

    def write_address(self, address: Address) -> None:
        with self.open("address.new") as file:
            file.truncate(0)
            file.write(json.dumps(asdict(address)))
        (self.path / "address.new").replace(self.path / "address.json")

    def open(self, name: str) -> IO[str]:
        """A file to append to and read, that only this account can open."""
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.path.mkdir(mode=0o700, exist_ok=True)
        return open(self.path / name, "a+", opener=lambda path, flags: os.open(path, flags, 0o600))

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Lets one process at a time look for the server, start it or stop it."""
        with self.open("change.lock") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield

    @contextmanager
    def used(self) -> Iterator[None]:
        with self.open("users.lock") as file:
            fcntl.flock(file, fcntl.LOCK_SH)
            yield

    def is_used(self) -> bool:
        with self.open("users.lock") as file:
            return not try_flock(file)

    def server_pid(self) -> int | None:
        """The living server's process id. Call it inside `changing`."""
        with self.open("server.lock") as file:
            if try_flock(file):
                return None
            file.seek(0)
            return int(file.read() or 0)  # 0: its launcher died before it could say

    def is_served_by(self, pid: int) -> bool:
        with self.open("server.lock") as file:
            file.seek(0)
            return file.read() == str(pid)

    def log_tail(self, lines: int = 15) -> str:
        try:
            return "\n".join(self.log.read_text(errors="replace").splitlines()[-lines:])
        except FileNotFoundError:
            return ""
