"""Whether ten times the job costs about ten times the CPU.

    python -m benchmarks.growth [WORD]

Each job runs in this process, at a size and at ten times it. Making its input is not timed. It
exits with 1 if one grows more than 15 times. WORD picks the jobs that have it in their names.
"""

import gc
import random
import sys
import time
from collections.abc import Callable
from functools import partial

from benchmarks.harness import print_table
from pagemill.document import Block, BoundingBox, Document
from pagemill.document.chunking import ChunkSize, split_into_chunks
from pagemill.document.page import PlacedWord
from pagemill.exporters.word_places import PageFrame, Passage, place_passages
from tests.cpu.drawing import Page, layer_of
from tests.support.layers import read_text
from tests.support.stored import pages_of

MOST_GROWTH = 15
RUNS = 3  # the least time counts, as other work on the machine only ever adds to it
COLUMNS, ROWS_A_PAGE = 10, 40
BOX = BoundingBox(0.1, 0.1, 0.9, 0.9)

Job = Callable[[], None]


def placing(count: int, vocabulary: int) -> Job:
    """Words are as frequent as Zipf's law has them, and OCR misreads one in twenty."""
    chance = random.Random(0)
    ranks = range(1, vocabulary + 1)
    words = chance.choices([f"w{rank}" for rank in ranks], [1 / rank for rank in ranks], k=count)
    passages = [Passage(" ".join(words[at : at + 100]), BOX) for at in range(0, count, 100)]
    found = [
        PlacedWord(f"{word}{'x' * (chance.random() < 0.05)} ", 0.1, at / count, 0.2, at / count, 1)
        for at, word in enumerate(words)
    ]

    def job() -> None:
        placed = place_passages(passages, found, PageFrame(1, 0))
        assert sum(a.y0 == b.y0 for a, b in zip(placed, found, strict=True)) > 0.9 * count

    return job


def cells(rows: range) -> list[list[str]]:
    header = ["Port", *(f"Dock {letter}" for letter in "ABCDEFGHIJKLMNOPQRSTUVWXYZ"[: COLUMNS - 1])]
    body = ([f"Port {row}", *(str(row * 7 + n) for n in range(1, COLUMNS))] for row in rows)
    return [header, *body]


def table(rows: range) -> Block:
    lines = (
        "<tr>" + "".join(f"<{tag}>{cell}</{tag}>" for cell in row) + "</tr>\n"
        for tag, row in zip(["th", *["td"] * len(rows)], cells(rows), strict=True)
    )
    return Block("table", f"<table>\n{''.join(lines)}</table>", (BOX,))


def chunking(rows: int, rows_a_page: int) -> Job:
    """It includes joining the pages' tables into one."""
    starts = range(0, rows, rows_a_page)
    pages = pages_of(*([table(range(start, start + rows_a_page))] for start in starts))

    def job() -> None:
        document = Document.assemble("a.pdf", pages)
        chunks = list(split_into_chunks(document, ChunkSize.of(None)))
        assert len(document.parts) == 1
        assert sum(chunk.text.count("<td>") for chunk in chunks) == rows * COLUMNS

    return job


def reading(count: int, *, ruled: bool) -> Job:
    """One page, as tall as its table, read from its text layer with the audit."""
    rows, step = cells(range(count // COLUMNS - 1)), 7
    xs, top, bottom = range(40, 41 + 50 * COLUMNS, 50), 60, 60 + step * len(rows)
    page = Page(612, bottom + 60)
    for at, row in enumerate(rows):
        for x, cell in zip(xs, row, strict=False):
            page.text(x + 3, top + step * at + 5, cell, size=5)
    if ruled:
        page.canvas.setLineWidth(0.3)
        for x in xs:
            page.rule(x, top, x, bottom)
        for y in range(top, bottom + 1, step):
            page.rule(xs[0], y, xs[-1], y)
    page.canvas.save()

    def job() -> None:
        text = read_text(layer_of(page.file.getvalue()), keep_margins=False).text
        assert text.count("</td>") + text.count("</th>") > 0.99 * count

    return job


JOBS: dict[str, tuple[int, Callable[[int], Job]]] = {
    "Placing a model's words, prose": (2000, partial(placing, vocabulary=5000)),
    "Placing a model's words, ten distinct ones": (2000, partial(placing, vocabulary=10)),
    "Chunks of one table, cells": (2000, lambda n: chunking(n // COLUMNS, n // COLUMNS)),
    "Chunks of one table, pages": (30, lambda n: chunking(n * ROWS_A_PAGE, ROWS_A_PAGE)),
    "Reading a ruled table, cells": (2000, partial(reading, ruled=True)),
    "Reading an unruled table, cells": (2000, partial(reading, ruled=False)),
}


def cpu_seconds(job: Job) -> float:
    gc.collect()
    began = time.process_time()
    job()
    return time.process_time() - began


def main(word: str = "") -> int:
    rows, growths = [], []
    for name, (size, prepare) in JOBS.items():
        if word.lower() in name.lower():
            jobs = prepare(size), prepare(10 * size)
            small, large = (min(cpu_seconds(job) for _ in range(RUNS)) for job in jobs)
            growths.append(large / small)
            rows.append(
                {
                    "Job": name,
                    "Sizes": f"{size:,}; {10 * size:,}",
                    "CPU s": f"{small:.3f}; {large:.3f}",
                    "Growth": f"{large / small:.1f}",
                }
            )
    if not rows:
        sys.exit(f"No job has {word!r} in its name. They are: {'; '.join(JOBS)}.")
    print_table(rows)
    return int(max(growths) > MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:2]))
