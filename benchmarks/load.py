"""Pagemill beside olmOCR, and its two slot modes beside each other, on a simulated GPU.

    python -m benchmarks.load [peer] [slots]

The simulator has batch slots and a queue. For one that slows down as it fills, see `gpu`.
olmOCR is installed into an environment of its own, and needs poppler-utils.
"""

import argparse
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from benchmarks.harness import PAGEMILL, Meter, print_table, write_corpus
from benchmarks.latency import delayed
from tests.support.command import records
from tests.support.postgres import StockServer, running_postgres
from tests.support.prefect_server import Home
from tests.support.simulator import MODEL, Simulator

OLMOCR = "olmocr==0.4.27"
CACHE = Path(__file__).parent.parent / ".cache" / "olmocr"
Row = dict[str, object]


@dataclass(frozen=True)
class Scenario:
    name: str
    slots: int
    seconds: float  # for a page, on average
    documents: int
    pages: int = 80
    kill: bool = False  # half-way; the same command is then run again

    def duration(self, page: object) -> float:
        return self.seconds * random.Random(repr(page)).uniform(0.5, 1.5)


PEER_SCENARIOS = [
    Scenario("16 slots", slots=16, seconds=6, documents=3),
    Scenario("96 slots", slots=96, seconds=8, documents=8),
    Scenario("kill", slots=16, seconds=4, documents=2, pages=60, kill=True),
]
SLOT_SCENARIO = Scenario("96 slots", slots=96, seconds=8, documents=10)
SLOT_MODES = ("leased", "per-task")
ROUND_TRIP = 0.03


def play(scenario: Scenario, program: Sequence[object], meter: Meter, folder: Path) -> Row:
    pdfs = write_corpus(folder / "in", scenario.documents, scenario.pages)
    total, workspace = scenario.documents * scenario.pages, folder / "workspace"
    with meter, Simulator(slots=scenario.slots, seconds=scenario.duration, gauge_lag=0.5) as server:
        command = [*program, workspace, "--server", server.url, "--model", MODEL, "--pdfs", *pdfs]
        if scenario.kill:
            meter.run(command, until=lambda: len(server.answered) >= total / 2)
        meter.run(command)
    delivered = sum(record["metadata"]["pdf-total-pages"] for record in records(workspace))
    return {
        "Pages delivered": f"{delivered} of {total}",
        "Answers wasted": sum(server.answered.values()) - delivered,
        "Peak queue": server.peak_waiting,
        "Mean queue": f"{server.mean_waiting:.1f}",
        "GPU use": f"{server.useful_share:.0%}" if delivered == total else "",
        "CPU ms a page": round(1000 * meter.cpu_seconds / total) if delivered == total else "",
        "Peak MB": round(meter.peak_mb),
    }


def beside_olmocr(scratch: Callable[[], Path]) -> Iterator[Row]:
    if not (CACHE / "bin/olmocr").exists():
        subprocess.run([sys.executable, "-m", "venv", CACHE], check=True)
        subprocess.run([CACHE / "bin/pip", "install", "--quiet", OLMOCR, "numpy"], check=True)
    for scenario in PEER_SCENARIOS:
        for name, program in (("Pagemill", PAGEMILL), ("olmOCR", [CACHE / "bin/olmocr"])):
            folder = scratch()
            figures = play(scenario, program, Meter(Home(folder / "home")), folder)
            yield {"Server": scenario.name, "Client": name} | figures


def slot_modes(scratch: Callable[[], Path]) -> Iterator[Row]:
    for mode in SLOT_MODES:
        yield {"Prefect": "Pagemill's own"} | _slot_mode(mode, {}, scratch())
    with running_postgres() as database, ExitStack() as stack:
        prefect = StockServer(Home(scratch()), database)
        stack.callback(prefect.kill)
        prefect.start()
        url = stack.enter_context(delayed(prefect.access["PREFECT_API_URL"], ROUND_TRIP))
        for mode in SLOT_MODES:
            figures = _slot_mode(mode, prefect.access | {"PREFECT_API_URL": url}, scratch())
            yield {"Prefect": f"On PostgreSQL, {1000 * ROUND_TRIP:.0f} ms away"} | figures


def _slot_mode(mode: str, access: dict[str, str], folder: Path) -> Row:
    meter = Meter(Home(folder / "home"), access | {"PAGEMILL_SLOTS": mode})
    figures = play(SLOT_SCENARIO, PAGEMILL, meter, folder)
    shown = ("Pages delivered", "Mean queue", "GPU use")
    return {"Slots": mode} | {key: figures[key] for key in shown}


def main() -> None:
    parts = {"peer": beside_olmocr, "slots": slot_modes}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    chosen = parser.parse_args().parts
    print("The GPU is simulated.")
    with tempfile.TemporaryDirectory() as root:
        for name in chosen:
            print_table(parts[name](lambda: Path(tempfile.mkdtemp(dir=root))))


if __name__ == "__main__":
    main()
