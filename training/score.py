"""Scores the tables of generated pages that were not trained on: python -m training.score"""

import argparse
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise, product
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import NamedTuple

import pypdfium2 as pdfium

from pagemill.layout.analysis import lay_out, page_lines
from pagemill.layout.tables.table import TableRegion
from pagemill.pdf.sheet import Sheet
from training.examples import TYPESETTERS, Known, labelled_sheet, typeset

_RIGHT_ENOUGH = 0.9

Words = frozenset[int]  # of one cell, by their `order`
Grid = dict[tuple[int, int], Words]  # by row and column


class Score(NamedTuple):
    f1: float  # of the pairs of adjacent cells
    risk: float  # of its least sure table
    is_flagged: bool


def score_pages(typesetter: str, seed: int, count: int) -> Iterator[Score]:
    """For each page that has a table, or on which one is found."""
    with TemporaryDirectory() as scratch:
        pdf = Path(scratch, "pages.pdf")
        truths = typeset(typesetter, seed, count, pdf)
        for page in pdfium.PdfDocument(pdf):
            sheet, known = labelled_sheet(page, truths)
            layout = lay_out(sheet)
            tables = [block for block in layout.blocks if isinstance(block, TableRegion)]
            found, true = _adjacent(map(_found_grid, tables)), _adjacent(_true_grids(sheet, known))
            if found or true:
                f1 = 2 * len(found & true) / (len(found) + len(true))
                is_flagged = bool(layout.near_misses) or not all(x.is_sure for x in tables)
                yield Score(f1, max((table.risk for table in tables), default=0), is_flagged)


def _found_grid(table: TableRegion) -> Grid:
    cells = (
        (x, frozenset(word.order for line in x.lines for word in line.words)) for x in table.cells
    )
    return {place: words for cell, words in cells for place in cell.places if words}


def _true_grids(sheet: Sheet, known: Known) -> Iterable[Grid]:
    upright = (word for line in page_lines(sheet)[1] for word in line.words)
    grids: dict[int, Grid] = defaultdict(lambda: defaultdict(frozenset))
    for word in [*upright, *(word for words in sheet.turned.values() for word in words)]:
        if (truth := known.get(word.order)) and truth.table >= 0:
            for place in product(range(truth.top, truth.bottom), range(truth.left, truth.right)):
                grids[truth.table][place] |= {word.order}
    return grids.values()


def _adjacent(grids: Iterable[Grid]) -> set[tuple[int, Words, Words]]:
    """Each cell with its nearest neighbour to the right, and below, as ICDAR 2013 scores tables."""
    return {
        (axis, grid[a], grid[b])
        for grid, axis in product(grids, (0, 1))
        for a, b in pairwise(sorted(grid, key=lambda place: (place[axis], place[1 - axis])))
        if a[axis] == b[axis] and grid[a] != grid[b]
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1_000_000, help="training counts from 0")
    parser.add_argument("--pages", type=int, default=150, help="for each typesetter")
    args = parser.parse_args()
    print("| Typesetter | Pages | F1 | Wrong | Of those, flagged | Right, but flagged |")
    for typesetter in TYPESETTERS:
        scores = list(score_pages(typesetter, args.seed, args.pages))
        wrong = [score for score in scores if score.f1 < _RIGHT_ENOUGH]
        caught, flagged = (sum(score.is_flagged for score in x) for x in (wrong, scores))
        row = typesetter, len(scores), f"{fmean(score.f1 for score in scores):.3f}", len(wrong)
        print("|", " | ".join(map(str, (*row, caught, flagged - caught))), "|")


if __name__ == "__main__":
    main()
