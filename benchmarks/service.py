"""The HTTP service under many uploads, and beside a run.

    python -m benchmarks.service [many] [beside]

`many` sends pages of text and bad files to the CPU engine. `beside` times uploads of one page on a
simulated GPU: idle, filled by a run, and filled by a run that holds every slot of the gpu limit.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

import pagemill
from benchmarks.harness import print_table, write_corpus
from benchmarks.load import Row
from tests.support import command
from tests.support.corpus import write_pdf
from tests.support.prefect_server import Home, eventually
from tests.support.service import serving
from tests.support.simulator import Simulator

UPLOADS, AT_ONCE, FILES, BAD_EVERY = 500, 16, 50, 20
SLOTS, SECONDS, TIMED = 32, 6, 6


def family(pid: int) -> list[psutil.Process]:
    return [process := psutil.Process(pid), *process.children(recursive=True)]


def cpu_seconds(pid: int) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in family(pid))


def many(home: Home, folder: Path) -> Iterator[Row]:
    pdfs = write_corpus(folder / "in", FILES, 2)
    texts = [pagemill.read(pdf).text for pdf in pdfs]
    began = cpu_seconds(own := psutil.Process().pid)
    for pdf in pdfs:
        pagemill.read(pdf)
    warm = (cpu_seconds(own) - began) / FILES

    def is_right(number: int) -> bool:
        data, is_bad = pdfs[number % FILES].read_bytes(), number % BAD_EVERY == BAD_EVERY - 1
        answer = api.post("/read", files={"file": ("a.pdf", data[100:300] if is_bad else data)})
        return (
            answer.status_code == 422 if is_bad else answer.json()["text"] == texts[number % FILES]
        )

    with serving(home) as api, ThreadPoolExecutor(AT_ONCE) as threads:
        list(threads.map(is_right, range(2 * AT_ONCE)))
        pid, memory, right = api.process.pid, [], 0
        began = cpu_seconds(pid)
        for first in range(0, UPLOADS, 100):
            right += sum(threads.map(is_right, range(first, first + 100)))
            memory.append(sum(process.memory_full_info().pss for process in family(pid)) >> 20)
        each = (cpu_seconds(pid) - began) / (UPLOADS - UPLOADS // BAD_EVERY)
    yield {
        "Right": f"{right} of {UPLOADS}",
        "MB after each 100": memory,
        "CPU ms for a good file": round(1000 * each),
        "Warm pagemill.read": round(1000 * warm),
    }


def beside(home: Home, folder: Path) -> Iterator[Row]:
    batch = write_corpus(folder / "batch", 20, 80, sparse=True)

    def timed(number: int) -> float:
        data = write_pdf(folder / "upload.pdf", 100 + number, 1, sparse=True).read_bytes()
        time.sleep(4)  # long enough for the service to give its slots back
        began = time.monotonic()
        api.post("/read", content=data).raise_for_status()
        return time.monotonic() - began

    def duration(page: tuple[int, int]) -> float:
        return SECONDS * (1 if page[0] >= 100 else 0.5 + hash(page) % 101 / 100)

    for name, limit in (("Idle", 512), ("Full", 512), ("Full, at the limit", SLOTS)):
        with Simulator(slots=SLOTS, seconds=duration, gauge_lag=0.5) as server:
            flags = "--server", server.url, "--gpu-limit", limit
            with serving(home, *flags) as api:
                timed(0)
                run = (
                    None
                    if name == "Idle"
                    else command.start(home, folder / name, "--pdfs", *batch, *flags)
                )
                eventually(lambda run=run: not run or len(server.answered) > SLOTS)
                busy, room = server.batch.busy_seconds, server.batch.slot_seconds
                seconds = [timed(number) for number in range(1, TIMED + 1)]
                use = (server.batch.busy_seconds - busy) / (server.batch.slot_seconds - room)
                if run:
                    run.terminate()
                    run.communicate()
        yield {
            "GPU": name,
            "Seconds: median": f"{statistics.median(seconds):.1f}",
            "Longest": f"{max(seconds):.1f}",
            "Most in flight": f"{server.peak_in_flight} of {limit}",
            "GPU use": f"{use:.0%}",
        }


def main() -> None:
    parts = {"many": many, "beside": beside}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    with tempfile.TemporaryDirectory() as root:
        home = Home(Path(root, "home"))
        try:
            for name in parser.parse_args().parts:
                print_table(parts[name](home, Path(root)))
        finally:
            home.kill()


if __name__ == "__main__":
    main()
