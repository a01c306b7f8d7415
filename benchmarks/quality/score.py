"""Scores the CPU engine, and its peers, on synthetic pages: python -m benchmarks.quality.score"""

import argparse
import hashlib
import json
import os
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

import pypdfium2 as pdfium

from benchmarks.quality.pages import Sample, samples
from benchmarks.quality.scoring import CHECKS, check
from pagemill.document import Document, Page, Reading
from pagemill.engines.source_page import scan_scale
from pagemill.ocr.scan import read_scan
from pagemill.pdf.textlayer import TextLayer
from pagemill.verify import text_layer as judge
from tests.support.layers import read_text

Result = tuple[str, float]  # Markdown, and CPU seconds


def read(sample: Sample) -> Reading:
    with pdfium.PdfDocument(sample.pdf) as document:
        page = document[0]
        layer = TextLayer(page)
        if judge.distrust(layer):
            return read_scan(page.render(scan_scale(*page.get_size())).to_pil(), keep_margins=False)
        return read_text(layer, keep_margins=False)


def pagemill(sample: Sample) -> Result:
    start = time.process_time()
    page = Page(number=1, recipe="", status="ok", reading=read(sample))
    return Document.assemble(sample.name, [page]).text, time.process_time() - start


def peer(name: str, python: str, pages: list[Sample], cache: Path) -> list[Result]:
    folder = cache / name
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for page in pages:
        paths.append(cache / f"{page.name}-{hashlib.sha256(page.pdf).hexdigest()[:12]}.pdf")
        paths[-1].write_bytes(page.pdf)
    if missing := [path for path in paths if not (folder / f"{path.stem}.json").exists()]:
        command = [python, "-P", Path(__file__).with_name("peer.py"), name, folder, *missing]
        quiet = {**os.environ, "OMP_THREAD_LIMIT": "1", "ORT_DISABLE_TELEMETRY": "1"}
        subprocess.run(command, check=True, env=quiet, stdout=subprocess.DEVNULL)
    results = [json.loads((folder / f"{path.stem}.json").read_text()) for path in paths]
    return [(result["text"], result["seconds"]) for result in results]


def row(name: str, scored: list[tuple[Sample, Result]], *, verbose: bool) -> str:
    passed: Counter[str] = Counter()
    total: Counter[str] = Counter()
    for page, (markdown, _) in scored:
        for kind, right, subject in check(markdown, page.truth):
            passed[kind] += right
            total[kind] += 1
            if verbose and not right:
                print(f"{name} fails {kind} on {page.name}: {subject}")
    shares = [passed[kind] / total[kind] for kind in CHECKS]
    seconds = sum(seconds for _, (_, seconds) in scored) / len(scored)
    cells = [f"{passed[kind]}/{total[kind]}" for kind in CHECKS]
    return f"| {name} | {' | '.join(cells)} | {sum(shares) / len(shares):.1%} | {seconds:.3f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--each", type=int, default=12, help="pages of each of the six kinds")
    parser.add_argument("--no-scans", action="store_true")
    parser.add_argument("--peers", metavar="PYTHON", help="has pymupdf4llm and liteparse")
    parser.add_argument("--cache", type=Path, metavar="FOLDER", help="keeps the peers' outputs")
    parser.add_argument("--verbose", action="store_true", help="list Pagemill's failed checks")
    args = parser.parse_args()
    pages = list(samples(args.seed, args.each, scans=not args.no_scans))
    results = {"Pagemill": [pagemill(page) for page in pages]}
    with tempfile.TemporaryDirectory() as scratch:
        for name in ("pymupdf4llm", "liteparse") if args.peers else ():
            results[name] = peer(name, args.peers, pages, args.cache or Path(scratch))
    for title, scans in (("Text layers", False), ("Scans", True)):
        chosen = [at for at, page in enumerate(pages) if (page.kind == "scan") == scans]
        if chosen:
            rows = []
            for name, found in results.items():
                scored = [(pages[at], found[at]) for at in chosen]
                rows.append(row(name, scored, verbose=args.verbose and name == "Pagemill"))
            checks = " | ".join(CHECKS)
            print(f"\n| {title}, {len(chosen)} pages | {checks} | mean | CPU s a page |")
            print("|---" * 7 + "|", *rows, sep="\n")


if __name__ == "__main__":
    main()
