"""What the CPU engine flags and costs on real PDFs: python -m benchmarks.quality.audit FOLDER..."""

import argparse
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from statistics import fmean, median
from typing import NamedTuple

from pagemill.config.credentials import Credentials
from pagemill.engines.ocr import ReadScan
from pagemill.engines.source_page import SourcePage
from pagemill.engines.text import ReadLayer
from pagemill.pdf.handle import Handle, stamp_of
from pagemill.pdf.opening import OpenFiles


class Result(NamedTuple):
    name: str
    engine: str | None
    doubt: str
    seconds: float
    is_plain: bool  # it has a sound text layer, no image and next to no drawing


def read(path: Path, *, hybrid: bool) -> Iterator[Result]:
    files, handle = OpenFiles(), Handle(path, stamp_of(path), Credentials(), max_megapixels=200)
    for number in range(1, files.get(handle).pages + 1):
        start = time.process_time()
        with closing(SourcePage(files, handle, number)) as page:
            reading = ReadLayer(only_plain_pages=hybrid, keep_margins=False).run(page)
            if reading is None and not hybrid:
                reading = ReadScan(keep_margins=False).run(page)
            layer = page.sound_layer
            is_plain = bool(layer and not layer.image_share and layer.path_count < 10)
        engine, doubt = (reading.engine, reading.reason) if reading else (None, "")
        yield Result(
            f"{path.name}, page {number}", engine, doubt, time.process_time() - start, is_plain
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--hybrid", action="store_true", help="count the pages that are spared")
    arguments = parser.parse_args()
    paths = sorted(path for folder in arguments.folders for path in folder.glob("*.pdf"))
    pages = [page for path in paths for page in read(path, hybrid=arguments.hybrid)]
    flagged = [page for page in pages if page.doubt]
    for page in flagged:
        print(f"{page.name}: {page.doubt}")
    if arguments.hybrid:
        spared = sum(bool(page.engine) and not page.doubt for page in pages)
        print(f"Spared: {spared} of {len(pages)} pages")
        return
    print(f"Flagged: {len(flagged)} of {len(pages)} pages")
    for kind, chosen in (("all", pages), ("plain", [page for page in pages if page.is_plain])):
        if seconds := [page.seconds for page in chosen]:
            figures = f"mean {fmean(seconds):.3f}, median {median(seconds):.3f}"
            print(f"CPU seconds, {kind} {len(seconds)} pages: {figures}")


if __name__ == "__main__":
    main()
