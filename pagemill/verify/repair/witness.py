"""What a page with a sound text layer can say about an answer. All of the package's I/O is here."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from pagemill.document import Block, BoundingBox, Reading
from pagemill.document.geometry import Sheet, hull
from pagemill.layout.analysis import lay_out
from pagemill.layout.figure_order import FigureBlock
from pagemill.layout.figure_signs import may_have_figure
from pagemill.layout.figure_text import opens_figure_caption
from pagemill.layout.levelling import levelled
from pagemill.layout.reading import displayed_box, figure_blocks, to_reading
from pagemill.ocr.pictures import with_captioned_pictures
from pagemill.pdf.glyph_table import font_name
from pagemill.pdf.textlayer import Spot, TextLayer
from pagemill.verify.audit import AuditedLayer, LayerWord, audit_layer, read_spot
from pagemill.verify.audit.lettering import find_lettering
from pagemill.verify.audit.visible import VisibleLayer
from pagemill.verify.repair.alignment import Alignment
from pagemill.verify.repair.tokens import Tokenized, fold

_UNDERCOUNT = 2  # the factor by which letters that run together may be too few
_LEAST_INK = 20  # pixels to a letter, in the smallest print
_LINE_END = "\r\n"
_DIVIDED = re.compile(r"\b([^\W\d_]+)(?:\ufffe|[-\xad]\r\n)\s*([^\W\d_]+)")


class Unread(NamedTuple):
    """Writing that the layer lacks: in images, drawn as outlines, or stamped on."""

    letters: int  # about so many stand in rows
    most: int  # and all the thin ink could make so many


class Witness:
    """`lines` is cheap. The rest costs a layout or OCR, and is worked out when first asked for.

    `lines` and `drawn` have hidden text too. They serve to compare, and not to copy from.
    """

    def __init__(self, layer: TextLayer, visible: VisibleLayer | None = None) -> None:
        self.layer, self._visible = layer, visible or VisibleLayer(layer)
        self._aligned: tuple[Sequence[Block], Alignment] | None = None

    def align(self, blocks: Sequence[Block]) -> Alignment:
        """The passages that these blocks share with `drawn`. The last result is kept."""
        if not self._aligned or self._aligned[0] != blocks:
            self._aligned = blocks, Alignment(Tokenized(blocks), self.drawn, moves=False)
        return self._aligned[1]

    @cached_property
    def lines(self) -> list[str]:
        """The layer's plain text, in the order of drawing, and then the values of form fields."""
        drawn = self.layer.text.split(_LINE_END)
        return [*drawn, *(value for value, _ in self.layer.fields)]

    @cached_property
    def drawn(self) -> Tokenized:
        """A block for each of `lines`, in which nothing is markup."""
        return Tokenized([Block("code", line.replace("\ufffe", "")) for line in self.lines])

    @cached_property
    def divided_words(self) -> set[tuple[str, str]]:
        """The two pieces, folded, of each word that is hyphenated at a line's end."""
        return {(fold(head), fold(tail)) for head, tail in _DIVIDED.findall(self.layer.text)}

    @cached_property
    def line_spots(self) -> dict[int, Spot]:
        """How each line of drawn text begins."""
        return {
            index: self.layer.spot(self.offset(index, len(line) - len(line.lstrip())))
            for index, line in enumerate(self.lines[: self.drawn_lines])
            if line.strip()
        }

    @property
    def drawn_lines(self) -> int:
        """How many of `lines` are no form's values."""
        return len(self.lines) - len(self.layer.fields)

    def offset(self, line: int, column: int) -> int:
        """From a place in a block of `drawn` to the layer's text, in UTF-16 units."""
        text = self.lines[line]
        for hyphen in re.finditer("\ufffe", text):
            column += hyphen.start() <= column
        return self._line_starts[line] + _units(text[:column])

    def shown_line(self, line: int) -> str | None:
        """One of `lines`, if the page shows all of it."""
        start = self._line_starts[line]
        rows = self.layer.glyph_rows(start, start + _units(self.lines[line]))
        return None if self._visible.glyphs.hidden[rows].any() else self.lines[line]

    def line_boxes(self, line: int) -> tuple[BoundingBox, ...]:
        start = self._line_starts[line]
        quarters = self.layer.page.get_rotation() // 90
        rects = self.layer.text_boxes(start, start + _units(self.lines[line]), quarters)
        return (self.layer.displayed(hull(rects), quarters),) if rects else ()

    @cached_property
    def _line_starts(self) -> list[int]:
        return list(accumulate((_units(line) + len(_LINE_END) for line in self.lines), initial=0))

    @property
    def is_scan(self) -> bool:
        return self.layer.is_scan

    @cached_property
    def reading(self) -> Reading:
        """The page as the CPU engine lays it out."""
        return to_reading(self._sheet, "text", keep_margins=False)

    @property
    def redacted(self) -> list[Block]:
        """The page's blocks with a mark for each redaction, or none if it has no redaction."""
        visible = self._visible
        if not visible.may_be_redacted:
            return []
        if (sheet := visible.with_redactions(visible.sheet)) is visible.sheet:
            return []
        return to_reading(
            levelled(sheet) if self.is_scan else sheet, "text", keep_margins=False
        ).blocks

    @cached_property
    def is_own_ocr(self) -> bool:
        """Whether the layer is that of a searchable PDF which Pagemill wrote."""
        from pagemill.pdf.invisible_text import FONT_NAME

        fonts = set(self.layer.glyph_table.fonts.tolist())
        return FONT_NAME.removeprefix("/") in map(font_name, fonts)

    @property
    def figures(self) -> list[FigureBlock]:
        """They take a layout, but no check of the fonts."""
        visible = self._visible
        if self.is_scan and any(map(opens_figure_caption, self.lines)):
            sheet = levelled(with_captioned_pictures(visible.sheet, self.layer, visible.page))
        elif not self.is_scan and may_have_figure(self.layer):
            sheet = visible.sheet
        else:
            return []
        return figure_blocks(lay_out(sheet), sheet)

    @property
    def words(self) -> list[LayerWord]:
        return self._audited.words

    @cached_property
    def graphics(self) -> list[BoundingBox]:
        """Images and drawings, which an answer may describe."""
        sheet = self._sheet
        return [displayed_box(box.rect, sheet) for box in (*sheet.images, *sheet.drawings)]

    @cached_property
    def unread(self) -> Unread:
        """It is looked for on the page without its text."""
        page = self._visible.page
        if not page.has_graphics:
            return Unread(0, 0)
        rows, strokes = find_lettering(page.backdrop)
        letters = int(sum(row.letters for row in rows))
        return Unread(letters, _UNDERCOUNT * letters + int(strokes.sum()) // _LEAST_INK)

    def ocr(self, box: BoundingBox) -> str:
        return read_spot(self.layer, box, self._sheet.rotation).text

    @cached_property
    def _audited(self) -> AuditedLayer:
        return audit_layer(self.layer, visible=self._visible)

    @cached_property
    def _sheet(self) -> Sheet:
        return levelled(self._audited.sheet) if self.is_scan else self._audited.sheet


def _units(text: str) -> int:
    return len(text.encode("utf-16-le", "replace")) // 2
