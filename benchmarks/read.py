"""The CPU time to read two pages of text, cold and warm, beside pymupdf4llm's.

    python -m benchmarks.read PYTHON [PDF ...]

PYTHON has pymupdf4llm installed. Without PDFs, it makes documents of two columns of prose.
Cold is a whole command, the median over the documents. Warm is what each further document adds to
one program, which never reads a file twice. Both count every process. It exits with 1 if Pagemill
takes more than half of the peer's time cold, or a fifth warm.
"""

import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from statistics import median

import pypdfium2 as pdfium

from benchmarks.harness import PAGEMILL, print_table
from benchmarks.quality.composer import Composer
from pagemill.common.home import NO_TELEMETRY

DOCUMENTS, COLD_RUNS = 21, 5
MOST_COLD, MOST_WARM = 1 / 2, 1 / 5
OURS = "import sys, pagemill\nfor pdf in sys.argv[1:]: print(pagemill.read(pdf).text)"
PEERS = "import sys, pymupdf4llm\nfor pdf in sys.argv[1:]: print(pymupdf4llm.to_markdown(pdf))"


def write_document(path: Path) -> Path:
    with pdfium.PdfDocument.new() as document:
        for number in range(2):
            page = Composer(f"{path.name} {number}")
            pieces = [page.heading(), *(page.paragraph() for _ in range(30))]
            page.pour(pieces, page.columns(2, 720))
            with pdfium.PdfDocument(page.finish()) as single:
                document.import_pages(single)
        document.save(path)
    return path


def cpu_seconds(command: Sequence[str], *pdfs: Path) -> float:
    """A child's time passes to the parent that waits for it, as Pagemill does for its own."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    text = subprocess.check_output([*command, *pdfs], env=os.environ | NO_TELEMETRY)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    assert len(text.split()) > 100 * len(pdfs), "it read next to nothing"
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure(cold: Sequence[str], warm: Sequence[str], pdfs: list[Path]) -> tuple[float, float]:
    cpu_seconds(cold, pdfs[0])  # so that the program's own files are in the page cache
    first = median(cpu_seconds(warm, pdfs[0]) for _ in range(3))
    further = (cpu_seconds(warm, *pdfs) - first) / (len(pdfs) - 1)
    return median(cpu_seconds(cold, pdf) for pdf in pdfs[:COLD_RUNS]), further


def main(python: str, *given: str) -> int:
    with tempfile.TemporaryDirectory() as folder:
        made = (write_document(Path(folder, f"{n}.pdf")) for n in range(DOCUMENTS))
        pdfs = list(map(Path, given) if given else made)
        ours = measure([*PAGEMILL, "read"], [sys.executable, "-c", OURS], pdfs)
        peers = measure([python, "-c", PEERS], [python, "-c", PEERS], pdfs)
    rows = [*zip(("cold", "warm"), ours, peers, (MOST_COLD, MOST_WARM), strict=True)]
    print_table(
        {"": name, "Pagemill": f"{a:.3f} s", "pymupdf4llm": f"{b:.3f} s", "Ratio": f"{a / b:.2f}"}
        for name, a, b, _ in rows
    )
    return int(any(a > most * b for _, a, b, most in rows))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:] else __doc__)
