"""Pixels against layer: reads the writing that no word of the layer explains.

It is looked for on the backdrop, which is the page without its text. A pasted receipt, letters
drawn as outlines and a stamp are read whole. Of a photograph or a chart only the sentences are
read, and they never put the page in doubt.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from statistics import median

import numpy as np
from msgspec import structs

from pagemill.document import Block
from pagemill.document.geometry import ASCENT, DESCENT, Box, Word, turn
from pagemill.document.wording import UNSPACED
from pagemill.layout.escaping import escape
from pagemill.layout.lines import find_lines, rows_of
from pagemill.ocr.lines import usable_packs
from pagemill.ocr.scan import Scan, doubt_about, read_region, to_scan
from pagemill.pdf.separations import Separations
from pagemill.pdf.sheet import Rule, Sheet
from pagemill.verify.audit.lettering import LetterRow, Region, find_regions

_LINE, _SENTENCE = 18, 45  # letters
_FEWEST_TO_DOUBT = 12  # letters; fewer may be a signature or an ornament
_FEWEST_CHARACTERS = 3  # different ones
_WORD = re.compile(r"\d|\w\w")
_BOX_LIKE = frozenset("区口回凶図日目田")  # what OCR makes of a window's buttons
_LOGO = 50  # letters at the most, in the page's head or foot
_MARGIN = 0.17  # of the page's height
_OCR_HEIGHT, _DETECTION_HEIGHT = 20, 8  # pixels, of a region's usual letter
_MOST_PIXELS = 12e6
_MOST_REGIONS = 150
_CACHED_PIXELS = 400_000

_SAME_SIZE = 1.3  # OCR's estimate of a font's size is no closer than this ratio
_TITLE_LINES = 2
_SAME_LINE = 0.35  # ems


@dataclass
class Passage:
    """What OCR read in one region. `sheet` has its origin at the corner of `box`."""

    box: Box  # on the page's sheet
    sheet: Sheet
    problem: str = ""  # why its reading is in doubt
    is_logo: bool = False


class Backdrop:
    """The page without its text, turned as the sheet is. `explained` writing is passed over."""

    def __init__(self, page: Separations, sheet: Sheet, explained: list[Box]) -> None:
        self._page, self._sheet, self._explained = page, sheet, explained
        self.regions: list[Region] = []
        if page.has_graphics:
            pixels = np.ascontiguousarray(np.rot90(page.backdrop, -sheet.quarters))
            found = find_regions(pixels, [image.scaled(page.scale) for image in sheet.images])
            parts = (self._unexplained(part) for region in found for part in _to_read(region))
            self.regions = [part for part in parts if part.rows]
            self.regions.sort(key=lambda region: -region.letters)

    @property
    def has_much_writing(self) -> bool:
        """It is told without OCR."""
        return any(region.kind != "picture" and region.letters > _LOGO for region in self.regions)

    def read(self, languages: Sequence[str]) -> list[Passage]:
        passages = [self._read(region, languages) for region in self.regions[:_MOST_REGIONS]]
        for region in self.regions[_MOST_REGIONS:]:
            if region.kind == "writing":
                box = region.box.scaled(1 / self._page.scale)
                passages.append(Passage(box, Sheet(1, 1, []), "there is too much to read it all"))
        return [passage for passage in passages if passage]

    def _unexplained(self, region: Region) -> Region:
        return replace(region, rows=[row for row in region.rows if not self._is_explained(row)])

    def _is_explained(self, row: LetterRow) -> bool:
        """Also by live words of its own size right over it, of which it is the shadow."""
        box, height = row.box.scaled(1 / self._page.scale), row.height / self._page.scale
        alike = [word for word in self._sheet.words if 0.35 < height / word.size < 1.1]
        return _covered_share(box, self._explained) > 0.5 or _covered_share(box, alike) > 0.75

    def _read(self, region: Region, languages: Sequence[str]) -> Passage | None:
        page, sheet = self._page, self._sheet
        box = region.box.scaled(1 / page.scale)
        height = median(row.height for row in region.rows) / page.scale
        smallest = np.quantile([row.height for row in region.rows], 0.25) / page.scale
        scale = min(_OCR_HEIGHT / height, math.sqrt(_MOST_PIXELS / box.area))
        with page.only(()):
            image = page.render(turn(box.rect, -sheet.quarters, sheet.width, sheet.height), scale)
        image = np.ascontiguousarray(np.rot90(image, -sheet.quarters))
        zoom = min(_DETECTION_HEIGHT / (float(smallest) * scale), 1)
        read = _remembered if image.size < _CACHED_PIXELS else _scan
        is_long = region.kind == "writing" and region.letters >= _FEWEST_TO_DOUBT
        packs = usable_packs(languages)
        scan = read(image.tobytes(), image.shape[1], scale, zoom, packs, only_sure=not is_long)
        if not scan:
            return None
        top, bottom = min(r.box.y0 for r in region.rows), max(r.box.y1 for r in region.rows)
        side = sheet.height * page.scale
        in_margin = bottom < _MARGIN * side or top > (1 - _MARGIN) * side
        is_logo = in_margin and region.letters < _LOGO and not _has_numbers(scan.sheet.words)
        problem = doubt_about(scan, languages) if is_long and not is_logo else ""
        return Passage(box, scan.sheet, problem, is_logo)


def _scan(
    pixels: bytes, width: int, scale: float, zoom: float, packs: tuple[str, ...], *, only_sure: bool
) -> Scan | None:
    """At `scale` pixels to a point, with lines sought at `zoom`. It depends on nothing else."""
    image, lines = read_region(np.frombuffer(pixels, np.uint8).reshape(-1, width), zoom, packs)
    if only_sure:
        lines = [x for x in lines if x.is_sure and not x.has_unread_ink and _WORD.search(x.text)]
    # OCR is also sure of crosses, rings and bars, as ideographs or letters.
    seen = {char for line in lines for char in line.text if char.isalnum()}
    if len(seen) < _FEWEST_CHARACTERS and all(line.is_sure for line in lines):
        return None
    scan = to_scan(image, lines, 1 / scale)
    if not any(UNSPACED.match(char) for char in seen - _BOX_LIKE):
        scan.sheet.words = [word for word in scan.sheet.words if word.text not in _BOX_LIKE]
    return scan


_remembered = lru_cache(maxsize=32)(_scan)  # a logo comes again on every page


def _to_read(region: Region) -> list[Region]:
    """Of a picture, only rows that follow each other like a paragraph's, or one that is long."""
    if region.kind != "picture":
        return [region]
    level = [row for row in region.rows if not row.sideways and row.box.height < 2.5 * row.height]
    paragraphs: list[list[LetterRow]] = []
    for row in sorted(level, key=lambda row: row.box.y):
        above = (rows for rows in paragraphs if _follows(rows[-1], row))
        if rows := next(above, None):
            rows.append(row)
        elif row.letters >= _LINE:
            paragraphs.append([row])
    parts = [Region(_around(rows, level), rows, "picture") for rows in paragraphs]
    return [part for part in parts if part.letters >= _SENTENCE]


def _around(rows: list[LetterRow], others: list[LetterRow]) -> Box:
    """With the rest of their lines, which a wide space may have cut off."""
    box, height = Box.around(row.box for row in rows), rows[0].height
    beside = (x.box for x in others if box.y0 < x.box.y < box.y1)
    near = (other for other in beside if box.x_overlap(other) > -2 * height)
    return Box.around([box, *near]).grown(height, height / 2)


def _follows(above: LetterRow, row: LetterRow) -> bool:
    is_close = row.box.y0 - above.box.y1 < 1.2 * above.box.height
    return is_close and above.box.x_overlap(row.box) > 0 and 0.7 < row.height / above.height < 1.4


def _has_numbers(words: list[Word]) -> bool:
    """A stamp's date or an invoice's number is content, wherever it stands."""
    return sum(char.isdigit() for word in words for char in word.text) > 1


def _covered_share(box: Box, covers: Sequence[Box]) -> float:
    """The share of the box that lies under the others."""
    near = (cover for cover in covers if cover.y0 < box.y1 and cover.y1 > box.y0)
    area = sum(box.shared_area(cover) for cover in near)
    return area / box.area if area else 0


def merge(
    sheet: Sheet, passages: list[Passage], explained: list[Box]
) -> tuple[Sheet, list[Block], list[Block]]:
    """A new sheet with the passages' words, but for those that stand in `explained` places.

    With it come the overlays, which would splice into the page's own words, and the logos.
    """
    live = sheet.words
    turned = {quarters: list(words) for quarters, words in sheet.turned.items()}
    merged, overlays, logos = replace(sheet, words=list(live), turned=turned), [], []
    for passage in passages:
        words = [_moved(word, passage.box.x0, passage.box.y0) for word in passage.sheet.words]
        words = [word for word in words if _covered_share(word, explained) < 0.5]
        if words and passage.is_logo:
            logos.append(Block("margin", _text(words), (sheet.displayed(Box.around(words)),)))
        elif any(_covered_share(word, live) > 0.3 for word in words):
            box = sheet.displayed(Box.around(words))
            overlays.append(Block("paragraph", escape(_text(words)), (box,)))
        elif not passage.is_logo:
            _add(merged, passage, [_matched(word, live) for word in words])
    return merged, overlays, logos


def without_false_headings(
    blocks: list[Block], passages: list[Passage], sheet: Sheet
) -> list[Block]:
    """A pasted picture may be enlarged, so the size of its lines says nothing of their rank."""
    long = [
        sheet.displayed(passage.box)
        for passage in passages
        if len(rows_of(passage.sheet.words)) > _TITLE_LINES
    ]
    return [
        structs.replace(block, kind="paragraph", level=0)
        if block.kind == "heading" and any(box.holds(block.boxes[0]) for box in long)
        else block
        for block in blocks
    ]


def _add(sheet: Sheet, passage: Passage, words: list[Word]) -> None:
    box = passage.box
    order = max((w.order for w in sheet.words if w.y < box.y0 and w.x0 < box.x1), default=0)
    sheet.words += [replace(word, order=order) for word in words]
    for quarters, others in passage.sheet.turned.items():
        left, top, _, _ = turn(box.rect, quarters, sheet.width, sheet.height)
        sheet.turned.setdefault(quarters, []).extend(_moved(word, left, top) for word in others)
    # Letters drawn as outlines had passed for drawings and rules.
    lines = find_lines(words, [])

    def is_letter(mark: Box) -> bool:
        return box.holds(mark) and any(
            line.holds(mark, 1) and mark.height < 2 * line.size and mark.width < line.width + 2
            for line in lines
        )

    sheet.drawings = [drawing for drawing in sheet.drawings if not is_letter(drawing)]
    sheet.rules = [rule for rule in sheet.rules if not is_letter(rule)]
    if _covered_share(box, sheet.images) > 0.3:
        for x0, y0, x1, y1 in (rule.rect for rule in passage.sheet.rules):
            sheet.rules.append(Rule(x0 + box.x0, y0 + box.y0, x1 + box.x0, y1 + box.y0))
        read = [image for image in sheet.images if _covered_share(image, [box]) >= 0.5]
        sheet.images = [image for image in sheet.images if image not in read]
        sheet.unsure_images = sheet.unsure_images + read


def _moved(word: Word, across: float, down: float) -> Word:
    x0, y0, x1, y1 = word.x0 + across, word.y0 + down, word.x1 + across, word.y1 + down
    return replace(word, x0=x0, y0=y0, x1=x1, y1=y1, base=word.base + down)


def _matched(word: Word, live: list[Word]) -> Word:
    """With the size of the nearest live word, and its baseline, where they differ but little."""
    alike = (other for other in live if 1 / _SAME_SIZE < other.size / word.size < _SAME_SIZE)
    nearest = min(alike, key=lambda w: abs(w.x - word.x) + 9 * abs(w.y - word.y), default=None)
    if not nearest:
        return word
    size = nearest.size
    is_beside = abs(nearest.base - word.base) < _SAME_LINE * size
    base = nearest.base if is_beside and -nearest.x_overlap(word) < 2 * size else word.base
    return replace(word, size=size, base=base, y0=base - ASCENT * size, y1=base + DESCENT * size)


def _text(words: list[Word]) -> str:
    return " ".join(line.text for row in rows_of(find_lines(words, [])) for line in row)
