"""OCR of one spot on a page: a word, a short line, or a glyph among its neighbours."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from pagemill.document.geometry import Box, Rect, turn
from pagemill.ocr.recognizer import Letter, recognize
from pagemill.pdf.glyph_table import GlyphTable, Mask, Rows
from pagemill.pdf.separations import Separations

_TEXT_HEIGHT = 38  # pixels, which with the margins make the height that the model takes
_MARGIN = 0.14  # of the text's height
_LONGEST = 4000  # pixels

_NEIGHBOURS = 4  # glyphs on each side
_WIDEST_GAP = 0.8  # ems
_TRIES = 3  # places for each kind of glyph
_MOST_SPOTS = 120  # on a page


def joined(letters: list[Letter], at: float) -> Letter:
    """What OCR read in one glyph, which may be no letter or several."""
    confidence = min((letter.confidence for letter in letters), default=0)
    return Letter("".join(letter.text for letter in letters), at, confidence)


def read_rect(page: Separations, rect: Rect, quarters: int) -> list[Letter]:
    """Reads a line that so many clockwise quarter turns set upright, at about 3 ms a letter."""
    x0, y0, x1, y1 = rect
    length, height = (y1 - y0, x1 - x0) if quarters % 2 else (x1 - x0, y1 - y0)
    height = max(height, 1)
    margin = _MARGIN * height
    scale = min(_TEXT_HEIGHT / height, _LONGEST / max(length, 1))
    image = page.render((x0 - margin, y0 - margin, x1 + margin, y1 + margin), scale)
    return recognize(np.ascontiguousarray(np.rot90(image, -quarters)))


class Rereader:
    """Reads single glyphs where they stand, since their neighbours tell "o" from "0".

    It owns one page's readings so far. Each spot that it reads settles several glyphs.
    """

    def __init__(self, glyphs: GlyphTable, page: Separations, visible: Mask) -> None:
        self._glyphs, self._page = glyphs, page
        self._usable = np.flatnonzero(visible & glyphs.is_drawn & ~glyphs.continues)
        self._read: dict[int, Letter] = {}  # by row
        self._spots = 0

    def readings(self, rows: Rows) -> Iterator[Letter]:
        """What OCR sees at a few of these rows, starting with those that cost nothing."""
        spread = rows[:: len(rows) // _TRIES + 1].tolist()
        done = [row for row in rows.tolist() if row in self._read]
        for row in list(dict.fromkeys(done[: _TRIES - 1] + spread))[:_TRIES]:
            if row not in self._read and self._spots < _MOST_SPOTS:
                self._spots += 1
                self._read = self._read_around(row) | self._read
            if row in self._read:
                yield self._read[row]

    def _read_around(self, row: int) -> dict[int, Letter]:
        pose, page = self._glyphs.pose(row), self._page
        if (quarters := pose.quarters) is None:
            return {}
        size = page.width, page.height
        at = int(np.searchsorted(self._usable, row))
        near = self._usable[max(at - _NEIGHBOURS, 0) : at + _NEIGHBOURS + 1].tolist()
        boxes = {n: Box(*self._glyphs.boxes[n]).turned(quarters, *size) for n in near}
        tallest = max(box.height for box in boxes.values())
        em = pose.size if 0.1 < tallest / (pose.size or 1) < 2 else 1.4 * tallest
        base = turn((pose.x, pose.y) * 2, quarters, *size)[1]
        line = Box(boxes[row].x0, base - 0.78 * em, boxes[row].x1, base + 0.22 * em)
        chosen = [row]
        for side in (reversed(near[: near.index(row)]), near[near.index(row) + 1 :]):
            for other in side:
                box = boxes[other]
                if not line.y0 < box.y < line.y1 or -line.x_overlap(box) > _WIDEST_GAP * em:
                    break
                line.x0, line.x1 = min(line.x0, box.x0), max(line.x1, box.x1)
                chosen.append(other)
        line.y0, line.y1 = min(line.y0, boxes[row].y0), max(line.y1, boxes[row].y1)
        rect = turn(line.rect, -quarters, *(size[::-1] if quarters % 2 else size))
        letters = [letter for letter in read_rect(page, rect, quarters) if letter.text != " "]
        margin = _MARGIN * line.height
        chosen.sort(key=lambda other: boxes[other].x)
        places = [(boxes[n].x - line.x0 + margin) / (line.width + 2 * margin) for n in chosen]
        return dict(zip(chosen, _share_out(letters, places), strict=True))


def _share_out(letters: list[Letter], places: list[float]) -> list[Letter]:
    """The letters of each glyph, which may be none or several."""
    if len(letters) == len(places):
        return letters
    found: dict[float, list[Letter]] = defaultdict(list)
    for letter in letters:
        found[min(places, key=lambda place: abs(place - letter.at))].append(letter)
    return [joined(found[place], place) for place in places]
