"""The text layer as far as the page's pixels bear it out."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pagemill.document import BoundingBox
from pagemill.document.geometry import Box, Sheet, Word, hull, turn
from pagemill.layout.reading import displayed_box
from pagemill.pdf.glyph_table import Rows, font_name
from pagemill.pdf.separations import Separations
from pagemill.pdf.textlayer import TextLayer
from pagemill.verify.audit import transcripts
from pagemill.verify.audit.doubt import Doubt, quote
from pagemill.verify.audit.fonts import check_fonts
from pagemill.verify.audit.layer_words import join_pieces, text_of
from pagemill.verify.audit.visible import VisibleLayer

_WRONG_FONT = "a font gives wrong characters"
_EARLIER_OCR = "the text is an earlier OCR's"


class LayerWord(NamedTuple):
    text: str
    box: BoundingBox
    trusted: bool


@dataclass
class AuditedLayer:
    sheet: Sheet  # without hidden glyphs, and with what OCR put right
    doubts: list[Doubt]
    page: Separations | None = None  # None for an earlier OCR's layer, which has no fonts to check
    transcribed: list[Box] = field(default_factory=list)  # where words stand for the backdrop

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
        place = Box(*box)
        return not any(place.holds(doubted) or doubted.holds(place) for doubted in self._doubted)

    @cached_property
    def _doubted(self) -> list[Box]:
        return [Box(*doubt.box) for doubt in self.doubts]

    def _word(self, pieces: list[Word], quarters: int) -> LayerWord:
        box = displayed_box(hull(pieces), self.sheet, quarters)
        return LayerWord(text_of(pieces), box, self.trusts(box))


def audit_layer(
    layer: TextLayer, *, ocr: bool = True, visible: VisibleLayer | None = None
) -> AuditedLayer:
    """Without `ocr` it is cheap, and what OCR would have settled stays in doubt."""
    visible = visible or VisibleLayer(layer)
    if layer.is_scan:
        return AuditedLayer(visible.sheet, [Doubt(_EARLIER_OCR, BoundingBox(0, 0, 1, 1))])
    glyphs, page = layer.glyph_table, visible.page
    inkless, reprinted, invisible, _ = visible.glyphs
    invisible = transcripts.confirmed(glyphs, page, invisible) if ocr else invisible
    fonts = check_fonts(glyphs, page, layer.page.pdf, ~(inkless | reprinted), ocr=ocr)
    hidden = inkless | reprinted
    for run in invisible:
        hidden[run] = False
    is_changed = invisible or fonts.corrections
    sheet = visible.corrected_sheet(hidden, fonts.corrections) if is_changed else visible.sheet

    def displayed(rows: Rows) -> BoundingBox:
        x0, y0, x1, y1 = glyphs.hull(rows)
        shares = x0 / page.width, y0 / page.height, x1 / page.width, y1 / page.height
        return BoundingBox.clipped(*turn(shares, layer.page.get_rotation() // 90, 1, 1))

    doubts = [Doubt(_EARLIER_OCR, displayed(run)) for run in invisible if not ocr]
    doubtful = np.isin(np.arange(len(glyphs)), fonts.doubtful)
    for run in glyphs.runs(doubtful):
        name = font_name(int(glyphs.fonts[run[0]])).rpartition("+")[2]
        reason = f"{_WRONG_FONT}: {quote(name)}" if name else _WRONG_FONT
        doubts.append(Doubt(reason, displayed(run)))
    size = page.width, page.height
    boxes = [Box(*turn(glyphs.hull(run), sheet.quarters, *size)) for run in invisible]
    return AuditedLayer(sheet, doubts, page, boxes)
