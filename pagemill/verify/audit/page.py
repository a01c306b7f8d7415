"""Reads a page from its text layer, and checks that text with the other modules of this folder."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from pagemill.document import BoundingBox, Doubt, Reading
from pagemill.document.geometry import Box, turn
from pagemill.layout.analysis import with_formulas
from pagemill.layout.escaping import escape
from pagemill.layout.reading import to_reading
from pagemill.ocr.scan import with_captioned_pictures
from pagemill.pdf.glyph_table import Rows, font_name
from pagemill.pdf.sheet import Sheet
from pagemill.pdf.textlayer import TextLayer
from pagemill.pdf.words import levelled
from pagemill.verify.audit import transcripts
from pagemill.verify.audit.fonts import FontFindings, check_fonts
from pagemill.verify.audit.output import check_output, insert, quote
from pagemill.verify.audit.visible import VisibleLayer
from pagemill.verify.audit.writing import Backdrop, Passage, merge, without_false_headings
from pagemill.verify.doubts import settled

_WRONG_FONT = "a font gives wrong characters"


def read_layer(
    visible: VisibleLayer, languages: Sequence[str], *, keep_margins: bool, only_plain: bool = False
) -> Reading | None:
    """None if the page needs a model and is to be read `only_plain`, or if it shows no text."""
    audit = PageAudit(visible.layer, languages, visible)
    if only_plain and needs_model(audit):
        return None
    reading = audit.reading(keep_margins=keep_margins)
    # If all of its text was hidden, its pixels say whether it is blank.
    return reading if reading.blocks or reading.margin_blocks else None


class PageAudit:
    """Owns what the checks found on one page. Each runs when it is first needed, and once.

    An earlier OCR's layer has no fonts to check, and all of its page is a picture of writing.
    """

    def __init__(
        self, layer: TextLayer, languages: Sequence[str] = (), visible: VisibleLayer | None = None
    ) -> None:
        self.layer, self._languages = layer, languages
        self._visible = visible or VisibleLayer(layer)

    def reading(self, *, keep_margins: bool) -> Reading:
        visible = self._visible
        if self.layer.is_scan:
            sheet = with_captioned_pictures(self.sheet, self.layer, visible.page)
            return settled(_laid_out(levelled(visible.with_redactions(sheet)), keep_margins))
        sheet, overlays, logos = merge(self.sheet, self._passages, self._explained)
        sheet = visible.with_redactions(sheet)
        reading = _laid_out(sheet, keep_margins)
        blocks = without_false_headings(reading.blocks, self._passages, sheet)
        if keep_margins:
            overlays += [replace(logo, text=escape(logo.text)) for logo in logos]
        for block in overlays:
            blocks = insert(blocks, block, sheet.rotation)
        doubts = list(self.font_doubts)
        for passage in self._passages:
            if passage.problem:
                reason = f"in writing that the text layer lacks, {passage.problem}"
                doubts.append(Doubt("ocr", reason, sheet.displayed(passage.box)))
        return settled(reading.rearranged(blocks, logos).with_doubts(doubts))

    @cached_property
    def sheet(self) -> Sheet:
        """Without hidden glyphs, and with what OCR put right."""
        visible = self._visible
        if not (self._transcripts or self._fonts.corrections):
            return visible.sheet
        dropped = visible.glyphs.hidden | visible.glyphs.reprinted
        for run in self._transcripts:
            dropped[run] = False
        sheet = visible.corrected_sheet(dropped, self._fonts.corrections)
        indices = self.layer.glyph_table.indices
        transcribed = {index for run in self._transcripts for index in indices[run].tolist()}
        for word in sheet.words:  # a font that an earlier OCR chose does not make them code
            word.mono &= word.order not in transcribed
        return sheet

    @cached_property
    def font_doubts(self) -> list[Doubt]:
        """One for each run of glyphs whose characters are wrong, and that OCR could not read."""
        glyphs, page, doubts = self.layer.glyph_table, self._visible.page, []
        for run in glyphs.runs(np.isin(np.arange(len(glyphs)), self._fonts.doubtful)):
            name = font_name(int(glyphs.fonts[run[0]])).rpartition("+")[2]
            x0, y0, x1, y1 = glyphs.hull(run)
            shares = x0 / page.width, y0 / page.height, x1 / page.width, y1 / page.height
            box = BoundingBox.clipped(*turn(shares, self.layer.page.get_rotation() // 90, 1, 1))
            reason = f"{_WRONG_FONT}: {quote(name)}" if name else _WRONG_FONT
            doubts.append(Doubt("font", reason, box))
        return doubts

    @property
    def has_unexplained_writing(self) -> bool:
        """Whether the page shows writing, other than a logo, that its layer lacks."""
        return self._backdrop.has_much_writing or any(not x.is_logo for x in self._passages)

    @cached_property
    def _transcripts(self) -> list[Rows]:
        """The hidden runs of glyphs that spell writing in a picture."""
        candidates = self._visible.glyphs.transcripts
        return transcripts.confirmed(self.layer.glyph_table, self._visible.page, candidates)

    @cached_property
    def _fonts(self) -> FontFindings:
        layer, visible = self.layer, self._visible
        if layer.is_scan:
            return FontFindings({}, [])
        shown = ~(visible.glyphs.hidden | visible.glyphs.reprinted)
        return check_fonts(layer.glyph_table, visible.page, layer.page.pdf, shown)

    @cached_property
    def _explained(self) -> list[Box]:
        """Where the layer has words for what the backdrop shows."""
        layer, page, quarters = self.layer, self._visible.page, self.sheet.quarters
        runs = (Box(*layer.glyph_table.hull(run)) for run in self._transcripts)
        transcribed = [box.turned(quarters, page.width, page.height) for box in runs]
        return transcribed + [
            layer.box(x, quarters) for x in self._visible.annotations if x.is_printed
        ]

    @cached_property
    def _backdrop(self) -> Backdrop:
        return Backdrop(self._visible.page, self.sheet, self._explained)

    @cached_property
    def _passages(self) -> list[Passage]:
        return self._backdrop.read(self._languages)


def _laid_out(sheet: Sheet, keep_margins: bool) -> Reading:
    sheet = with_formulas(sheet)
    return check_output(to_reading(sheet, "text", keep_margins=keep_margins), sheet)


def needs_model(audit: PageAudit) -> str:
    """Why the CPU engine would fall short on this page, or "" if the page is plain."""
    layer = audit.layer
    if layer.is_scan:
        return "a scan"
    if layer.image_share > 0.3 and len(layer.text) < 2500 * layer.image_share:
        return "much of the content is in images"
    if layer.path_count > 5000:
        return "a complex drawing"
    sheet = audit.sheet
    if len(sheet.drawings) > 150 and len(layer.text) < 1500:
        return "a complex drawing"
    if doubts := audit.font_doubts:
        return doubts[0].reason
    return "writing that the text layer lacks" if audit.has_unexplained_writing else ""
