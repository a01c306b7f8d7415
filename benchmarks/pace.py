"""CPU time a page at a whole node's pace, for each --task-per: python -m benchmarks.pace

The GPU is simulated. It streams 1,500 tokens for each sparse page, and honours `stream_interval`.
"""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from benchmarks.harness import print_table, write_corpus
from benchmarks.load import Row
from tests.support import command
from tests.support.prefect_server import Home, eventually
from tests.support.simulator import Simulator

DOCUMENTS, PAGES, TOKENS = 50, 80, 1500


def task_costs(home: Home, folder: Path) -> Iterator[Row]:
    """Between the first and the last tenth of a run, so that its start and end are left out."""
    write_corpus(folder / "in", DOCUMENTS, PAGES, sparse=True)
    first, last = DOCUMENTS * PAGES // 10, DOCUMENTS * PAGES * 9 // 10
    for unit in ("document", "page"):  # the other way round, the server would be pruning pages
        with Simulator(slots=256, seconds=2, stream_tokens=TOKENS) as server:
            flags = "--pdfs", folder / "in", "--server", server.url, "--task-per", unit
            run = command.start(home, folder / unit, *flags)
            before, after = (_at(answers, server, run.pid, home.pid) for answers in (first, last))
            command.finish(run)
        pages, seconds, *cpu = (b - a for a, b in zip(before, after, strict=True))
        names = "The run's process", "Prefect's server", "Page processes"
        costs = {name: f"{1000 * used / pages:.1f}" for name, used in zip(names, cpu, strict=True)}
        yield {"--task-per": unit, "Pages a second": round(pages / seconds)} | costs


def _at(answers: int, server: Simulator, run: int, prefect: int) -> list[float]:
    """The pages, the time and the CPU times once so many pages are answered."""
    eventually(lambda: len(server.answered) >= answers, seconds=1800)
    groups = [psutil.Process(run)], [psutil.Process(prefect)], psutil.Process(run).children()
    cpu = [sum(sum(each.cpu_times()[:2]) for each in group) for group in groups]
    return [len(server.answered), time.monotonic(), *cpu]


def main() -> None:
    print("The GPU is simulated.")
    with tempfile.TemporaryDirectory() as root:
        home = Home(Path(root) / "home")
        try:
            home.start()
            print_table(task_costs(home, Path(root)))
        finally:
            home.kill()


if __name__ == "__main__":
    main()
