"""Measures the cross-check on right and spoilt answers: python -m benchmarks.quality.crosscheck

By default the pages are synthetic, and their truth is the right answer. With --answers, each
NAME.md in a folder is the right answer for the first page of the NAME.pdf beside it.
"""

import argparse
import random
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pypdfium2 as pdfium

from benchmarks.quality.pages import samples
from pagemill.engines.text import judge
from pagemill.engines.vlm import crosscheck
from pagemill.pdf.textlayer import TextLayer

SHORTEST = 20  # words in a paragraph that is removed or added


def paragraphs(answer: str) -> list[str]:
    blocks = [block for block in answer.split("\n\n") if not block.startswith(("<", "|", "```"))]
    return [block for block in blocks if sum(map(str.isalpha, block.split())) >= SHORTEST]


def cases(folder: Path | None, seed: int) -> Iterator[tuple[str, bytes, str]]:
    if folder:
        for path in sorted(folder.glob("*.md")):
            yield path.stem, path.with_suffix(".pdf").read_bytes(), path.read_text()
    else:
        for page in samples(seed, 40, scans=False):
            yield page.name, page.pdf, "\n\n".join(page.truth.blocks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--answers", type=Path, metavar="FOLDER")
    parser.add_argument("--verbose", action="store_true", help="list the wrong verdicts")
    args = parser.parse_args()
    luck = random.Random(args.seed)
    pages = list(cases(args.answers, args.seed))
    pool = [paragraph for _, _, answer in pages for paragraph in paragraphs(answer)]
    flagged: Counter[str] = Counter()
    total: Counter[str] = Counter()
    seconds = 0.0
    for name, pdf, answer in pages:
        with pdfium.PdfDocument(pdf) as document:
            page = document[0]
            start = time.process_time()
            layer = TextLayer(page)
            if judge.distrust(layer):
                continue
            witness = crosscheck.witness(layer)
            crosscheck.discrepancy(witness, answer)
            seconds += time.process_time() - start
        trials = [("untouched", answer, "")]
        own = paragraphs(answer)
        for paragraph in luck.sample(own, min(len(own), 3)):
            trials.append(("removed", answer.replace(paragraph, ""), paragraph))
        for paragraph in luck.sample([other for other in pool if other not in own], 3):
            blocks = answer.split("\n\n")
            blocks.insert(luck.randint(0, len(blocks)), paragraph)
            trials.append(("added", "\n\n".join(blocks), paragraph))
        for kind, text, paragraph in trials:
            reason = crosscheck.discrepancy(witness, text)
            flagged[kind] += bool(reason)
            total[kind] += 1
            if args.verbose and bool(reason) == (kind == "untouched"):
                print(f"{name}, {kind}: {reason or paragraph[:100]!r}")
    for kind, count in total.items():
        print(f"{kind}: {flagged[kind]} of {count} flagged ({flagged[kind] / count:.1%})")
    print(f"{1000 * seconds / total['untouched']:.1f} CPU ms a page, with the judge")


if __name__ == "__main__":
    main()
