"""Whether `pagemill export` needs the same memory for a large workspace as for a small one.

    python -m benchmarks.exports

The checkpoints are written directly. Each page has four paragraphs and a table, and every
tenth document has a figure and a scanned page.
"""

import tempfile
from pathlib import Path

from msgspec.structs import replace

from benchmarks.harness import PAGEMILL, Meter, print_table, write_corpus
from pagemill.document import Block, BoundingBox, Page, parse_blocks
from pagemill.document.page import PlacedWord
from tests.support.corpus import page_text
from tests.support.prefect_server import Home
from tests.support.stored import pages_of, store

KINDS = ("blocks", "chunks", "figures", "docling", "pdf")
PAGES = 14
BOX = BoundingBox(0.1, 0.2, 0.9, 0.6)
TABLE = "<table>\n<tr><th>Port</th><th>Tons</th></tr>\n{}</table>".format(
    "".join(f"<tr><td>Port {n}</td><td>{n},000</td></tr>\n" for n in range(8))
)


def read(name: str) -> list[Page]:
    number = int(Path(name).stem)
    texts = (f"# {page_text(number, page)}\n\n{TABLE}" for page in range(1, PAGES + 1))
    blocks = ([replace(block, boxes=(BOX,)) for block in parse_blocks(text)] for text in texts)
    pages = pages_of(*blocks, size=(612, 792))
    if number % 10 == 0:
        pages[0].reading.blocks.append(Block("figure", "", (BOX,)))
        pages[1].layer = "no text layer"
        words = pages[1].reading.text.split()
        pages[1].reading.words = [PlacedWord(word, *BOX, 0.01) for word in words]
    return pages


def measure(root: Path, documents: int) -> dict[str, object]:
    write_corpus(root / "in", documents, PAGES, sparse=True)
    store(root / "out", [root / "in"], read)
    command = [*PAGEMILL, "export", root / "out", *KINDS, "--processes", 2]
    with Meter(Home(root / "home")) as meter:
        seconds = meter.run(command)
        cpu, peak = meter.cpu_seconds, meter.peak_mb
        again = meter.run(command)
    return {
        "Pages": f"{documents * PAGES:,}",
        "Peak MB": round(peak),
        "CPU ms a page": f"{1000 * cpu / documents / PAGES:.1f}",
        "Seconds": f"{seconds:.1f}",
        "Idle rerun s": f"{again:.1f}",
    }


def main() -> None:
    with tempfile.TemporaryDirectory() as root:
        print_table(measure(Path(root, str(count)), count) for count in (200, 2000))


if __name__ == "__main__":
    main()
