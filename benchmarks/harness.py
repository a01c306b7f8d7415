"""Runs a converter, and measures every process that it starts, detached ones included."""

import contextlib
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from tests.support.corpus import write_pdf
from tests.support.prefect_server import Home

PAGEMILL = (sys.executable, "-m", "pagemill")
_MARK = "BENCHMARK_RUN"


@dataclass
class Meter:
    """Finds its processes by a mark in their environment, and ends them when it is left."""

    home: Home
    extra: dict[str, str] = field(default_factory=dict)
    mark: str = field(default_factory=lambda: uuid.uuid4().hex)
    peak_mb: float = 0
    database_mb: list[float] = field(default_factory=list)
    _cpu: dict[psutil.Process, float] = field(default_factory=dict)

    def __enter__(self) -> "Meter":
        self.home.path.mkdir(parents=True, exist_ok=True)
        return self

    def __exit__(self, *_: object) -> None:
        for process in self._marked():
            with contextlib.suppress(psutil.Error):
                process.kill()

    @property
    def cpu_seconds(self) -> float:
        return sum(self._cpu.values())

    def run(
        self,
        command: Sequence[object],
        until: Callable[[], bool] = lambda: False,
        fine: Sequence[int] = (0,),
    ) -> float:
        """The seconds that the command took. It gets a `kill -9` as soon as `until()`."""
        began, log = time.monotonic(), self.home.path / "commands.log"
        with log.open("a") as output:
            process = subprocess.Popen(
                list(map(str, command)),
                env=self.home.environment | self.extra | {_MARK: self.mark},
                stdout=output,
                stderr=output,
            )
        while not until():
            self._sample()
            with contextlib.suppress(subprocess.TimeoutExpired):
                if process.wait(0.5) not in fine:
                    raise RuntimeError(f"exit {process.returncode}:\n{log.read_text()[-2000:]}")
                break
        process.kill()
        process.wait()
        return time.monotonic() - began

    def _marked(self) -> list[psutil.Process]:
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if process.environ().get(_MARK) == self.mark:
                    found.append(process)
        return found

    def _sample(self) -> None:
        marked, memory = self._marked(), 0
        for process in marked:
            with contextlib.suppress(psutil.Error):
                times = process.cpu_times()
                memory += process.memory_full_info().pss
                # A child's time passes to its parent when it ends, so count it under the parent.
                if process.parent() not in marked:
                    family = [times, *(c.cpu_times() for c in process.children(recursive=True))]
                    total = sum(sum(each[:4]) for each in family)
                    self._cpu[process] = max(total, self._cpu.get(process, 0))
        self.peak_mb = max(self.peak_mb, memory / 2**20)
        files = self.home.folder.path.glob(f"{self.home.folder.database.name}*")
        with contextlib.suppress(FileNotFoundError):
            self.database_mb.append(sum(path.stat().st_size for path in files) / 2**20)


def write_corpus(folder: Path, documents: int, pages: int, *, sparse: bool = False) -> list[Path]:
    paths = (folder / f"{n // 1000:03}" / f"{n:06}.pdf" for n in range(1, documents + 1))
    return [write_pdf(path, n, pages, sparse=sparse) for n, path in enumerate(paths, 1)]


def print_table(rows: Iterable[dict[str, object]]) -> None:
    """As Markdown, each row as soon as it is measured."""
    for index, row in enumerate(rows):
        if not index:
            print("", f"| {' | '.join(row)} |", "|" + "---|" * len(row), sep="\n")
        print(f"| {' | '.join(map(str, row.values()))} |", flush=True)
