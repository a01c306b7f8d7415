"""The part of a text layer that the page shows. No other part of a layer may reach any output."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pagemill.document.geometry import Box
from pagemill.layout.redactions import find_bars, with_redactions
from pagemill.pdf.glyph_table import Mask, Rows
from pagemill.pdf.opencv import cv2
from pagemill.pdf.separations import Separations
from pagemill.pdf.sheet import Annotation, Sheet
from pagemill.pdf.textlayer import TextLayer
from pagemill.verify.audit import transcripts
from pagemill.verify.audit.hidden import PLAIN_INK, count_inside, find_hidden, to_cells
from pagemill.verify.text_layer import distrust

COVERED_OCR = "earlier OCR of words that the page does not show"
_BORDER = 2.5  # points, of an annotation
_LEAST_WRITING = 4  # pixels
_TOUCHING = 0.25  # of a line's height
_NEAR = 6  # times the usual glyph's size


class GlyphVerdicts(NamedTuple):
    hidden: Mask
    reprinted: Mask  # drawn again in place, for boldness or a shadow
    transcripts: list[Rows]  # hidden runs that lie on writing in a picture, and may spell it
    is_misplaced: bool = False  # it cannot be told which of an earlier OCR's words are covered


class VisibleLayer:
    """Owns the page's renderings, and what they say of each glyph and annotation."""

    def __init__(self, layer: TextLayer) -> None:
        self.layer = layer

    @cached_property
    def problem(self) -> str:
        """Why the layer cannot be trusted, or "" if it is sound."""
        if reason := distrust(self.layer):
            return reason
        return COVERED_OCR if self.layer.is_scan and self.glyphs.is_misplaced else ""

    @cached_property
    def page(self) -> Separations:
        return Separations(self.layer.page)

    @cached_property
    def glyphs(self) -> GlyphVerdicts:
        glyphs, page = self.layer.glyph_table, self.page
        if self.layer.is_scan:
            covers = [self.layer.box(x).rect for x in self._printed]
            hidden, is_misplaced = transcripts.unseen_on_scan(glyphs, page, covers)
            return GlyphVerdicts(hidden, np.zeros_like(hidden), [], is_misplaced)
        inkless, reprinted = find_hidden(glyphs, page)
        return GlyphVerdicts(inkless, reprinted, transcripts.over_writing(glyphs, page, inkless))

    @cached_property
    def annotations(self) -> list[Annotation]:
        """Without those that leave no ink, lie under a bar, or may repeat covered text."""
        return [x for x in self.layer.annotations if not (x.text and self._is_hidden(x))]

    @cached_property
    def bars(self) -> list[Box]:
        """Solid, dark shapes, in points on the page before `/Rotate`. Not all are redactions."""
        page = self.page
        found = find_bars(page.backdrop) if page.has_graphics else []
        return [bar.scaled(1 / page.scale) for bar in found]

    @cached_property
    def may_be_redacted(self) -> bool:
        """Whether a bare bar stands among the text. Finding out more takes the page's words."""
        if not self.bars or any(x.text for x in self.layer.annotations):
            return bool(self.bars)
        boxes = self.layer.glyph_table.boxes
        starts, ends = boxes[:, :2], boxes[:, 2:]
        reach = _NEAR * np.median((ends - starts).max(axis=1)) if len(boxes) else 0

        def is_near(bar: Box) -> bool:
            gaps = np.maximum(starts - bar.rect[2:], bar.rect[:2] - ends)
            return bool((gaps < reach).all(axis=1).any())

        return any(map(is_near, self.bars)) and any(map(is_near, self._bare_bars))

    @cached_property
    def sheet(self) -> Sheet:
        return self.corrected_sheet(self.glyphs.hidden | self.glyphs.reprinted, {})

    def corrected_sheet(self, dropped: Mask, corrections: Mapping[int, str]) -> Sheet:
        """Without the `dropped` glyphs, and with other text for those in some rows."""
        indices = self.layer.glyph_table.indices
        by_row = dict.fromkeys(np.flatnonzero(dropped).tolist(), "") | dict(corrections)
        by_index = {int(indices[row]): text for row, text in by_row.items()}
        return self.layer.corrected_sheet(by_index, self.annotations)

    def with_redactions(self, sheet: Sheet) -> Sheet:
        if not self.may_be_redacted:
            return sheet
        page, quarters = self.page, sheet.quarters
        with page.only(()):
            colours = cv2.cvtColor(page.render(colour=True), cv2.COLOR_BGRA2RGB)
        image = np.ascontiguousarray(np.rot90(colours, -quarters), np.uint8)
        covered = [box.turned(quarters, page.width, page.height) for box in self._covered]
        unseen = set(self.layer.annotations) - set(self.annotations)
        covered += [self.layer.box(x, quarters) for x in unseen if x.is_printed]
        return with_redactions(sheet, image, covered)

    @cached_property
    def _printed(self) -> list[Annotation]:
        return [x for x in self.layer.annotations if x.is_printed]

    @cached_property
    def _covered(self) -> list[Box]:
        return [Box(*box) for box in self.layer.glyph_table.boxes[self.glyphs.hidden].tolist()]

    def _is_hidden(self, annotation: Annotation) -> bool:
        box, rect = self.layer.box(annotation), annotation.rect
        printed = [x for x in self._printed if x.rect == rect]
        if any(x.is_drawn for x in printed) and not self._leaves_ink(box):
            return True
        if any(_reaches_into(bar, box) for bar in self._bare_bars):
            return True
        return not printed and any(map(box.holds, self._untranscribed))

    @cached_property
    def _untranscribed(self) -> list[Box]:
        """Hidden glyphs that no picture shows. A comment or a link there may repeat them."""
        hidden = self.glyphs.hidden.copy()
        for run in self.glyphs.transcripts:
            hidden[run] = False
        return [Box(*box) for box in self.layer.glyph_table.boxes[hidden].tolist()]

    @cached_property
    def _bare_bars(self) -> list[Box]:
        """Those that are not the ground of light letters."""
        glyphs, shown = self.layer.glyph_table, ~self.glyphs.hidden
        return [bar for bar in self.bars if not (shown & glyphs.centred_in(bar.rect)).any()]

    def _leaves_ink(self, box: Box) -> bool:
        """Whether an annotation's text shows, as strokes that the page alone does not have."""
        scale, ink = self.page.scale, self._annotated_strokes
        border = min(_BORDER, box.height / 4)
        cells = to_cells(np.array([box.rect]) * scale, ink.shape, grow=-border * scale)
        return bool(count_inside(ink, cells)[0] >= _LEAST_WRITING)

    @cached_property
    def _annotated_strokes(self) -> Mask:
        bare, annotated = (self.page.without_text(annotated=each) for each in (False, True))
        edges = cv2.morphologyEx(annotated, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
        return np.asarray((edges > PLAIN_INK) & (cv2.absdiff(annotated, bare) > PLAIN_INK))


def _reaches_into(bar: Box, box: Box) -> bool:
    return bar.gap(box) < -_TOUCHING * min(bar.height, box.height)
