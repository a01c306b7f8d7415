"""How soon `pagemill view` shows a page, and finds a document, in a large workspace.

    python -m benchmarks.viewer FOLDER

The workspaces are written into FOLDER once, directly, with a full page of text in every checkpoint.
Each is served by the real command. A page's time runs from its request to the end of its picture,
for a document that the viewer has not opened before.
"""

import argparse
import hashlib
import random
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil
from msgspec.structs import replace

from benchmarks.harness import PAGEMILL, print_table
from pagemill.document import ASSEMBLY_VERSION, Block, BoundingBox, Page, Reading, parse_blocks
from pagemill.viewer.rendering import address_of
from pagemill.workspace import segments
from pagemill.workspace.checkpoints import COMPACTED, folder_of
from pagemill.workspace.ledger import Entry, Result
from tests.report.making import Workspace
from tests.support.corpus import answer_text, write_pdf
from tests.viewer.running import Visitor

SHAPES = ((3500, 80), (5, 10_000), (100_000, 3))  # documents, and pages in each
TRIES = 20


def checkpoints(pages: int) -> bytes:
    def reading(number: int) -> Reading:
        header = Block("paragraph", f"A running header {number}", edge_y=0.05)
        blocks = [header, *parse_blocks(answer_text(1, number) * 2)]
        boxes = (BoundingBox(0.1, at / 50, 0.9, (at + 1) / 50) for at in range(len(blocks)))
        placed = [replace(block, boxes=(box,)) for block, box in zip(blocks, boxes, strict=True)]
        return Reading(blocks=placed, engine="text")

    readings = [reading(number) for number in range(1, min(pages, 100) + 1)]
    return segments.encode(
        Page(number=at + 1, recipe="cpu", status="ok", reading=readings[at % len(readings)])
        for at in range(pages)
    )


def make(folder: Path, documents: int, pages: int) -> list[Entry]:
    """Gives the documents that are timed. Only they have inputs; all checkpoints are hard links."""
    workspace, data = Workspace(folder / "out"), checkpoints(pages)
    timed = random.Random(0).sample(range(documents), min(TRIES, documents))
    pdf = write_pdf(folder / "original.pdf", 1, pages).read_bytes()
    source, entries = workspace.source(folder / "original.pdf"), []
    for number in range(documents):
        name = f"reports/{number // 1000:03}/annual report {number:06}.pdf"
        own = b"%% %d\n" % number
        content = hashlib.sha256(pdf + own if number in timed else own).hexdigest()
        if number in timed:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(pdf + own)
        file = folder / "out" / folder_of(content) / COMPACTED
        file.parent.mkdir(parents=True)
        if number % 10_000 == 0:  # a file system allows only so many links to one file
            (linked := file).write_bytes(data)
        else:
            file.hardlink_to(linked)
        result = Result(content=content, recipes=("cpu",), pages=pages, assembly=ASSEMBLY_VERSION)
        entries.append(
            Entry(
                source=replace(source, location=str(folder / name), name=name),
                name=name,
                number=number,
                markdown=f"markdown/{number}.md",
                run=1,
                status="done",
                result=result,
            )
        )
    workspace.ledger.record(*entries)
    return [entries[number] for number in timed]


@contextmanager
def viewing(workspace: Path) -> Iterator[tuple[Visitor, psutil.Process]]:
    command = [*PAGEMILL, "view", workspace, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            printed = process.stdout.readline() + process.stdout.readline()
            yield Visitor.from_output(printed), psutil.Process(process.pid)
        finally:
            process.terminate()
            process.communicate()


def seconds_for(visitor: Visitor, *paths: str) -> float:
    began = time.monotonic()
    for path in paths:
        answer = visitor.get(path)
        assert answer.status == 200, answer.text
    return time.monotonic() - began


def cpu_seconds(process: psutil.Process) -> float:
    return sum(sum(each.cpu_times()[:2]) for each in (process, *process.children()))


def measure(folder: Path, documents: int, pages: int) -> dict[str, object]:
    listed = folder / "timed.txt"
    if not listed.exists():
        listed.write_text("\n".join(map(address_of, make(folder, documents, pages))))
    chance, began = random.Random(1), time.monotonic()
    paths = [f"{path}/{chance.randint(1, pages)}" for path in listed.read_text().split()]
    searches = ["", "q=a", "q=annual+report+pdf", "q=000003", "status=done&start=99950"] * 4
    with viewing(folder / "out") as (visitor, process):
        start, cpu = time.monotonic() - began, cpu_seconds(process)
        opening = [seconds_for(visitor, path, f"{path}/picture") for path in paths]
        cpu = (cpu_seconds(process) - cpu) / len(paths)
        finding = [seconds_for(visitor, f"/documents?{query}") for query in searches]
        megabytes = process.memory_info().rss / 2**20
    return {
        "Documents": f"{documents:,}",
        "Pages": f"{documents * pages:,}",
        "Start s": f"{start:.1f}",
        "Page s, median and most": f"{statistics.median(opening):.2f}, {max(opening):.2f}",
        "CPU s a page": f"{cpu:.2f}",
        "Search s, median and most": f"{statistics.median(finding):.3f}, {max(finding):.3f}",
        "Server MB": round(megabytes),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    root = parser.parse_args().folder.absolute()
    print_table(measure(root / f"{count}x{pages}", count, pages) for count, pages in SHAPES)
