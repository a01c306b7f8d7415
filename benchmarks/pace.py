"""What Prefect costs at a whole node's pace, on a simulated GPU.

    python -m benchmarks.pace [tasks] [slots]

tasks  CPU time a page, in the run's own process and in Prefect's server, for each --task-per.
slots  The two slot modes at 96 slots, with Prefect's server near, and 30 ms away.
"""

import argparse
import asyncio
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import psutil

from benchmarks.harness import PAGEMILL, Meter, print_table, write_corpus
from benchmarks.load import Row, Scenario, play
from tests.support import command
from tests.support.prefect_server import Home, eventually
from tests.support.simulator import Simulator

DOCUMENTS, PAGES, TOKENS = 50, 80, 1500
SLOT_SCENARIO = Scenario("96 slots", slots=96, seconds=8, documents=10)
ROUND_TRIP = 0.03


def task_costs(home: Home, folder: Path) -> Iterator[Row]:
    """Between the first and the last tenth of a run, so that its start and end are left out."""
    write_corpus(folder / "in", DOCUMENTS, PAGES, sparse=True)
    first, last = DOCUMENTS * PAGES // 10, DOCUMENTS * PAGES * 9 // 10
    for unit in ("page", "document"):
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


def slot_modes(home: Home, folder: Path) -> Iterator[Row]:
    access = home.start().access
    for latency in (0, ROUND_TRIP):
        with _delayed(access["PREFECT_API_URL"], latency / 2) as url:
            for mode in ("leased", "per-task"):
                own = folder / f"{mode}-{latency}"
                environment = access | {"PREFECT_API_URL": url, "PAGEMILL_SLOTS": mode}
                figures = play(SLOT_SCENARIO, PAGEMILL, Meter(Home(own / "home"), environment), own)
                shown = {key: figures[key] for key in ("Pages delivered", "Mean queue", "GPU use")}
                yield {"Added latency": f"{1000 * latency:.0f} ms", "Slots": mode} | shown


@contextmanager
def _delayed(url: str, seconds: float) -> Iterator[str]:
    """The URL of a relay on loopback that holds back all bytes, each way, for so long."""
    loop, port = asyncio.new_event_loop(), urlsplit(url).port

    async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError):
            while data := await reader.read(1 << 16):
                loop.call_later(seconds, writer.write, data)
        loop.call_later(seconds, writer.close)

    async def connect(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(relay(reader, far_writer), relay(far_reader, writer))

    listener = loop.run_until_complete(asyncio.start_server(connect, "127.0.0.1"))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    try:
        yield url.replace(f":{port}", f":{listener.sockets[0].getsockname()[1]}")
    finally:
        loop.call_soon_threadsafe(listener.close)


def main() -> None:
    parts = {"tasks": task_costs, "slots": slot_modes}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    chosen = parser.parse_args().parts
    print("The GPU is simulated.")
    with tempfile.TemporaryDirectory() as root:
        home = Home(Path(root) / "home")
        try:
            home.start()
            for name in chosen:
                print_table(parts[name](home, Path(tempfile.mkdtemp(dir=root))))
        finally:
            home.kill()


if __name__ == "__main__":
    main()
