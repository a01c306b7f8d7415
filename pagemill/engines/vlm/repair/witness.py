"""What a page with a sound text layer can say about an answer. All of the package's I/O is here."""

from __future__ import annotations

import re
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple

from pagemill.document import Block, BoundingBox, Reading
from pagemill.engines.vlm.repair.tokens import Tokenized, fold
from pagemill.layout.levelling import levelled
from pagemill.layout.reading import displayed_box, to_reading
from pagemill.pdf.textlayer import Spot, TextLayer
from pagemill.pdf.textshapes import Sheet

if TYPE_CHECKING:
    from pagemill.engines.audit import AuditedLayer, LayerWord

_UNDERCOUNT = 2  # the factor by which letters that run together may be too few
_LEAST_INK = 20  # pixels to a letter, in the smallest print
_LINE_END = "\r\n"
_DIVIDED = re.compile(r"\b([^\W\d_]+)(?:\ufffe|[-\xad]\r\n)\s*([^\W\d_]+)")


class Unread(NamedTuple):
    """Writing that the layer lacks: in images, drawn as outlines, or stamped on."""

    letters: int  # about so many stand in rows
    most: int  # and all the thin ink could make so many


class Witness:
    """`lines` is cheap. The rest costs a layout or OCR, and is worked out when first asked for."""

    def __init__(self, layer: TextLayer) -> None:
        self._layer = layer

    @cached_property
    def lines(self) -> list[str]:
        """The layer's plain text, in the order of drawing, and then the values of form fields."""
        drawn = self._layer.text.split(_LINE_END)
        return [*drawn, *(value for value, _ in self._layer.fields)]

    @cached_property
    def drawn(self) -> Tokenized:
        """A block for each of `lines`, in which nothing is markup."""
        return Tokenized([Block("code", line.replace("\ufffe", "")) for line in self.lines])

    @cached_property
    def divided_words(self) -> set[tuple[str, str]]:
        """The two pieces, folded, of each word that is hyphenated at a line's end."""
        return {(fold(head), fold(tail)) for head, tail in _DIVIDED.findall(self._layer.text)}

    @cached_property
    def line_spots(self) -> dict[int, Spot]:
        """How each line of drawn text begins."""
        drawn = self._layer.text.split(_LINE_END)
        lengths = (len(line.encode("utf-16-le", "replace")) // 2 + len(_LINE_END) for line in drawn)
        starts = zip(drawn, accumulate(lengths, initial=0), strict=False)
        return {
            index: self._layer.spot(start + len(line) - len(line.lstrip()))
            for index, (line, start) in enumerate(starts)
            if line.strip()
        }

    @property
    def is_scan(self) -> bool:
        return self._layer.is_scan

    @cached_property
    def reading(self) -> Reading:
        """The page as the CPU engine lays it out."""
        return to_reading(self._sheet, "text", keep_margins=False)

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
        from pagemill.engines.audit.lettering import find_lettering
        from pagemill.pdf.separations import Separations

        page = Separations(self._layer.page)
        if not page.has_graphics:
            return Unread(0, 0)
        rows, strokes = find_lettering(page.backdrop)
        letters = int(sum(row.letters for row in rows))
        return Unread(letters, _UNDERCOUNT * letters + int(strokes.sum()) // _LEAST_INK)

    def ocr(self, box: BoundingBox) -> str:
        from pagemill.engines.audit import read_spot

        return read_spot(self._layer, box, self._sheet.rotation).text

    @cached_property
    def _audited(self) -> AuditedLayer:
        from pagemill.engines.audit import audit_layer

        return audit_layer(self._layer)

    @cached_property
    def _sheet(self) -> Sheet:
        return levelled(self._audited.sheet) if self.is_scan else self._audited.sheet
