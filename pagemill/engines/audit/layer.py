"""The text layer as far as the page's pixels bear it out."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from pagemill.document import BoundingBox
from pagemill.engines.audit.doubt import Doubt
from pagemill.engines.audit.hidden import find_hidden
from pagemill.layout.lines import Line
from pagemill.layout.reading import displayed_box
from pagemill.pdf.separations import Separations
from pagemill.pdf.textlayer import TextLayer
from pagemill.pdf.textshapes import Sheet, Word, hull

_TOUCHING = 0.13  # ems


class LayerWord(NamedTuple):
    text: str
    box: BoundingBox
    trusted: bool


@dataclass
class AuditedLayer:
    sheet: Sheet  # without hidden glyphs, and with what OCR put right
    doubts: list[Doubt]

    @cached_property
    def words(self) -> list[LayerWord]:
        """In the order of drawing. A raised or lowered figure is a word of its own."""
        return [
            self._word(pieces, quarters)
            for quarters, words in {0: self.sheet.words, **self.sheet.turned}.items()
            for pieces in join_pieces(words)
        ]

    def trusts(self, box: BoundingBox) -> bool:
        """Whether nothing is in doubt there."""
        return not any(
            box.x0 < (x0 + x1) / 2 < box.x1 and box.y0 < (y0 + y1) / 2 < box.y1
            if (x1 - x0) * (y1 - y0) < (box.x1 - box.x0) * (box.y1 - box.y0)
            else x0 < (box.x0 + box.x1) / 2 < x1 and y0 < (box.y0 + box.y1) / 2 < y1
            for _, (x0, y0, x1, y1) in self.doubts
        )

    def _word(self, pieces: list[Word], quarters: int) -> LayerWord:
        text = pieces[0].text if len(pieces) == 1 else Line.of(pieces).text
        box = displayed_box(hull(pieces), self.sheet, quarters)
        return LayerWord(text, box, self.trusts(box))


def audit_layer(layer: TextLayer, *, ocr: bool = True) -> AuditedLayer:
    """Without `ocr` it is cheap, and what OCR would have settled stays in doubt."""
    if layer.is_scan:
        return AuditedLayer(layer.sheet, [Doubt("an earlier OCR's text", BoundingBox(0, 0, 1, 1))])
    glyphs = layer.glyph_table
    hidden = find_hidden(glyphs, Separations(layer.page))
    corrections = dict.fromkeys(glyphs.indices[hidden.inkless | hidden.reprinted].tolist(), "")
    return AuditedLayer(layer.corrected_sheet(corrections) if corrections else layer.sheet, [])


def join_pieces(words: list[Word]) -> Iterator[list[Word]]:
    """A sheet cuts a word wherever its style changes."""
    pieces: list[Word] = []
    for word in words:
        if pieces and not _touch(pieces[-1], word):
            yield pieces
            pieces = []
        pieces.append(word)
    if pieces:
        yield pieces


def _touch(first: Word, second: Word) -> bool:
    reach = _TOUCHING * first.size
    level = abs(first.base - second.base) < reach
    return level and not second.spaced and abs(first.x_overlap(second)) < reach
