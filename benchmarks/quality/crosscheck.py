"""Measures repair on right and spoilt answers: python -m benchmarks.quality.crosscheck

By default the pages are synthetic, and their truth is the right answer. With --answers, each
NAME.md in a folder is the right answer for the first page of the NAME.pdf beside it.
"""

import argparse
import random
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import pypdfium2 as pdfium

from benchmarks.quality.faults import FAULTS
from benchmarks.quality.pages import samples
from pagemill.document import Reading, parse_blocks
from pagemill.engines.vlm.profiles.markdown import normalise
from pagemill.errors import Junk
from pagemill.pdf.textlayer import TextLayer
from pagemill.verify import text_layer as judge
from pagemill.verify.repair.mend import mend
from pagemill.verify.repair.reference import LayerReference
from pagemill.verify.repair.tokens import Tokenized

OUTCOMES = "right", "flagged", "missed", "changed otherwise"


def cases(folder: Path | None, seed: int, each: int) -> Iterator[tuple[str, bytes, str]]:
    if folder:
        for path in sorted(folder.glob("*.md")):
            yield path.stem, path.with_suffix(".pdf").read_bytes(), normalise(path.read_text())
    else:
        for page in samples(seed, each, scans=False):
            yield page.name, page.pdf, "\n\n".join(page.truth.blocks)


def spelling(markdown: str) -> str:
    """The words and numbers in their order, whatever their markup, case and spacing."""
    return Tokenized(parse_blocks(markdown)).spelling


def outcome(right: str, answer: str, witness: LayerReference) -> tuple[str, Reading]:
    try:
        mended = mend(Reading(blocks=parse_blocks(answer)), witness)
    except Junk as error:
        mended = Reading().doubted("answer", str(error))
    if mended.reason:
        return "flagged", mended
    if spelling(mended.text) == spelling(right):
        return "right", mended
    return "changed otherwise" if mended.repairs else "missed", mended


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--each", type=int, default=20, help="synthetic pages of each kind")
    parser.add_argument("--answers", type=Path, metavar="FOLDER")
    parser.add_argument("--verbose", action="store_true", help="list what did not end right")
    args = parser.parse_args()
    counts: dict[str, Counter[str]] = {kind: Counter() for kind in ("untouched", *FAULTS)}
    seconds = defaultdict(list)
    for name, pdf, right in cases(args.answers, args.seed, args.each):
        luck = random.Random(f"{args.seed}/{name}")
        trials = {"untouched": right} | {kind: fault(right, luck) for kind, fault in FAULTS.items()}
        with pdfium.PdfDocument(pdf) as document:
            if judge.distrust(layer := TextLayer(document[0])):
                continue
            witness = LayerReference(layer)
            for kind, answer in trials.items():
                if answer is None:
                    continue
                start = time.process_time()
                result, mended = outcome(right, answer, witness)
                seconds[kind].append(time.process_time() - start)
                counts[kind][result] += 1
                if args.verbose and result != "right":
                    print(f"{name}, {kind}: {result}. {mended.reason} {mended.repairs}"[:300])
    print("| Answer | " + " | ".join(OUTCOMES) + " |")
    for kind, count in counts.items():
        print(f"| {kind} | " + " | ".join(str(count[result]) for result in OUTCOMES) + " |")
    print(f"{1000 * median(seconds['untouched']):.0f} CPU ms for a right answer, at the median")


if __name__ == "__main__":
    main()
