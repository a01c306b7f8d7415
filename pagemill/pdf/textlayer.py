"""Lazy, cached access to what a PDF page holds.

All but `corrected_sheet` come from bulk calls or samples, and are cheap to ask of every page.
"""

import ctypes
import math
from collections.abc import Mapping
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as raw

from pagemill.document import BoundingBox
from pagemill.document.geometry import Box, turn
from pagemill.pdf.annotations import find_annotations, with_annotations
from pagemill.pdf.drawn_signs import decorate, set_check_boxes, set_drawn_bullets
from pagemill.pdf.fonts import Style, Styles
from pagemill.pdf.glyph_table import SLANTED, GlyphTable, direction_of
from pagemill.pdf.glyphs import GlyphReader
from pagemill.pdf.objects import Objects, Strokes, find_objects, find_strokes
from pagemill.pdf.pixels import Pixels
from pagemill.pdf.sheet import Annotation, RoundedFrame, Rule, Sheet
from pagemill.pdf.structure import find_tagged_tables
from pagemill.pdf.symbols import Typeset, may_have_formulas, read_typeset
from pagemill.pdf.words import close_false_spaces, raise_low_quotes, read_words

_SAMPLES = 32
_LOGO_BAND = 0.12  # of the page's height, at its top and at its foot
_CROP_PIXELS = 40  # across a check box


class Spot(NamedTuple):
    """Where and how one character is drawn."""

    direction: int  # counter-clockwise quarter turns, or SLANTED
    y: float  # as a share of the page's height, with the character upright
    size: float
    on_page: bool
    invisible: bool
    unmapped: bool  # its font does not say which character it is


class TextLayer:
    def __init__(self, page: pdfium.PdfPage) -> None:
        self.page = page

    def close(self) -> None:
        """Frees the handles that were opened here. The page stays open."""
        for name in ("_objects", "glyph_table", "_styles"):
            self.__dict__.pop(name, None)
        if textpage := self.__dict__.pop("_textpage", None):
            textpage.close()

    @cached_property
    def text(self) -> str:
        """As drawn. Lines end in CR LF; U+FFFE stands for a hyphen at the end of one."""
        return str(self._textpage.get_text_range()) if self.glyph_count else ""

    @cached_property
    def glyph_count(self) -> int:
        """Includes the glyphs that `text` leaves out, for want of a character."""
        return int(self._textpage.count_chars())

    def spot(self, offset: int) -> Spot:
        """How the character at this UTF-16 offset of `text` is drawn."""
        textpage = self._textpage.raw
        index = raw.FPDFText_GetCharIndexFromTextIndex(textpage, offset)
        x, y, m = ctypes.c_double(), ctypes.c_double(), raw.FS_MATRIX()
        raw.FPDFText_GetCharOrigin(textpage, index, x, y)
        raw.FPDFText_GetMatrix(textpage, index, m)
        quarters = round(math.degrees(math.atan2(m.b, m.a)) / 90)
        box = self.box(Box(x.value, y.value, x.value, y.value), quarters)
        width, height = self._size(quarters)
        mode = raw.FPDFTextObj_GetTextRenderMode(raw.FPDFText_GetTextObject(textpage, index))
        return Spot(
            direction=direction_of(m.a, m.b),
            y=box.y0 / height,
            size=abs(raw.FPDFText_GetFontSize(textpage, index)) * math.hypot(m.c, m.d),
            on_page=-1 <= box.x0 <= width and 0 <= box.y0 <= height + 1,
            invisible=mode == raw.FPDF_TEXTRENDERMODE_INVISIBLE,
            unmapped=raw.FPDFText_HasUnicodeMapError(textpage, index) == 1,
        )

    def style(self, offset: int) -> Style | None:
        """Of the character at this UTF-16 offset of `text`, unless PDFium made it up."""
        index = raw.FPDFText_GetCharIndexFromTextIndex(self._textpage.raw, offset)
        owner = raw.FPDFText_GetTextObject(self._textpage.raw, index)
        address = ctypes.cast(owner, ctypes.c_void_p).value
        return self._styles.of(index, address) if address else None

    def text_boxes(self, start: int, stop: int, quarters: int) -> list[Box]:
        """Around the ink of a stretch of `text`, on the page turned clockwise so many quarters.

        The offsets count UTF-16 units. What lies off the page is left out.
        """
        textpage, page = self._textpage.raw, Box(0, 0, *self._size(quarters))
        first = raw.FPDFText_GetCharIndexFromTextIndex(textpage, start)
        last = raw.FPDFText_GetCharIndexFromTextIndex(textpage, stop - 1)
        left, top, right, bottom = (ctypes.c_double() for _ in range(4))
        boxes = []
        for index in range(raw.FPDFText_CountRects(textpage, first, max(last + 1 - first, 0))):
            raw.FPDFText_GetRect(textpage, index, left, top, right, bottom)
            box = self.box(Box(left.value, bottom.value, right.value, top.value), quarters)
            if box.area and box.gap(page) < 0:
                boxes.append(box)
        return boxes

    def glyph_rows(self, start: int, stop: int) -> slice:
        """The rows of `glyph_table` for a stretch of `text`."""
        to_index = partial(raw.FPDFText_GetCharIndexFromTextIndex, self._textpage.raw)
        ends = to_index(start), to_index(stop - 1) + 1
        return slice(*np.searchsorted(self.glyph_table.indices, ends).tolist())

    def displayed(self, box: Box, quarters: int) -> BoundingBox:
        """From points on the page turned so many quarters, to shares of it as it is displayed."""
        width, height = self._size(quarters)
        shares = box.x0 / width, box.y0 / height, box.x1 / width, box.y1 / height
        return BoundingBox.clipped(*turn(shares, self.page.get_rotation() // 90 - quarters, 1, 1))

    @property
    def shapes(self) -> list[list[Box]]:
        """Images, drawings and fills, in PDF coordinates, but for a logo at the head or foot."""
        page, band = self._bounds, _LOGO_BAND * self._bounds.height
        return [
            [box for box in boxes if box.y0 < page.y1 - band and box.y1 > page.y0 + band]
            for boxes in (self._objects.images, self._strokes.drawings, self._strokes.fills)
        ]

    @cached_property
    def samples(self) -> list[Spot]:
        """Characters from all over the text."""
        text = self.text
        offsets = range(0, len(text), len(text) // _SAMPLES + 1)
        return [self.spot(offset) for offset in offsets if not text[offset].isspace()]

    @cached_property
    def image_share(self) -> float:
        """How much of the page lies under images, from 0 to 1."""
        return self._share(self._objects.images)

    @property
    def path_count(self) -> int:
        return len(self._objects.paths)

    @cached_property
    def outline_count(self) -> int:
        """About how many paths are intricate enough to be letters, judged by a sample."""
        step = self.path_count // _SAMPLES + 1
        paths = self._objects.paths[::step]
        return step * sum(raw.FPDFPath_CountSegments(path) > 16 for path, _ in paths)

    @property
    def fields(self) -> list[Annotation]:
        """The values of form fields and typed-on text, which are no part of the text layer."""
        return [x for x in self.annotations if x.kind in ("field", "typed")]

    @cached_property
    def is_scan(self) -> bool:
        """Whether the text is some earlier OCR's reading of a picture of the page."""
        hidden = sum(spot.invisible for spot in self.samples)
        if 2 * hidden > len(self.samples):
            return self.image_share > 0.2
        images = zip(self._objects.images, self._objects.texts_under, strict=True)
        half = len(self._objects.text_objects) / 2
        return self._share([image for image, texts in images if texts > half]) > 0.9

    @property
    def upright_turn(self) -> int:
        """The counter-clockwise turn, in degrees, that sets most of the displayed text upright."""
        level = self.page.get_rotation() // 90
        if 2 * sum(spot.direction == level for spot in self.samples) > len(self.samples):
            return 0
        return self.corrected_sheet({}, []).rotation

    @cached_property
    def glyph_table(self) -> GlyphTable:
        return GlyphTable(self._textpage.raw, self._bounds)

    def corrected_sheet(
        self, corrections: Mapping[int, str], annotations: list[Annotation]
    ) -> Sheet:
        """Words and rules, turned so that most of the text is upright.

        `corrections` gives other text for the glyphs at some indices; "" leaves a hidden one out.
        """
        reader = GlyphReader(self.glyph_table, self._styles)
        found, vertical = read_words(reader, corrections)
        slanted = found.pop(SLANTED, [])
        for words in () if self.is_scan else found.values():
            close_false_spaces(words)
            raise_low_quotes(words)
        amounts = {way: sum(len(word.text) for word in words) for way, words in found.items()}
        shown = self.page.get_rotation()
        main = max(amounts, key=amounts.__getitem__, default=shown // 90)
        strokes, place = self._strokes, partial(self.box, quarters=main)
        typeset = Typeset([], [], self._objects)
        may_have = partial(may_have_formulas, reader, found.get(main, []))
        if not (self.is_scan or vertical) and may_have(map(place, strokes.rules)):
            typeset = read_typeset(reader, corrections, main, self._objects, place)
            strokes = strokes if typeset.objects is self._objects else find_strokes(typeset.objects)
        rules = [Rule(*place(box).rect) for box in strokes.rules]
        rules += [Rule(*place(box).rect, shade=True) for box in strokes.white_rules]
        for x0, y0, x1, y1 in (place(box).rect for box in strokes.shades):
            edges = (x0, y0, x1, y0), (x0, y1, x1, y1), (x0, y0, x0, y1), (x1, y0, x1, y1)
            rules += [Rule(*edge, shade=True) for edge in edges]
        sheet = Sheet(
            *self._size(main),
            words=found.pop(main, []),
            rules=rules,
            drawings=[
                RoundedFrame(*place(box).rect) if box.rect in strokes.frames else place(box)
                for box in strokes.drawings
            ],
            images=[*map(place, self._objects.images)],
            fills=[*map(place, strokes.fills)],
            tagged_tables=find_tagged_tables(self.page, place),
            turned={(way - main) % 4: others for way, others in found.items()},
            slanted=slanted,
            rotation=(shown - (0 if vertical and main == 3 else 90 * main)) % 360,
            quarters=main,
            scanned=self.is_scan,
        )
        if typeset.symbols:
            level = [rule for rule in rules if rule.height < rule.width and not rule.shade]
            sheet.symbols, sheet.bars = typeset.symbols, level + typeset.bars
        placed = [Annotation(*place(x).rect, x.kind, x.text) for x in annotations]
        sheet = with_annotations(decorate(sheet, placed), placed)
        small = [*map(place, strokes.small)]
        sheet = set_check_boxes(sheet, small, lambda box: self._render(box, main))
        return set_drawn_bullets(sheet, small)

    def box(self, box: Box, quarters: int = 0) -> Box:
        """From PDF coordinates to the page turned clockwise so many quarters."""
        page = self._bounds
        from_top = box.x0 - page.x0, page.y1 - box.y1, box.x1 - page.x0, page.y1 - box.y0
        return Box(*turn(from_top, quarters, page.width, page.height))

    def _render(self, box: Box, quarters: int) -> Pixels:
        """A small part of the sheet, in grey, turned as the page is displayed."""
        turns = self.page.get_rotation() // 90 - quarters
        x0, y0, x1, y1 = turn(box.rect, turns, *self._size(quarters))
        width, height = self.page.get_size()
        crop = x0, height - y1, width - x1, y0
        scale = _CROP_PIXELS / box.width
        return np.array(self.page.render(scale, crop=crop, grayscale=True).to_numpy())

    @cached_property
    def _textpage(self) -> pdfium.PdfTextPage:
        return self.page.get_textpage()

    @cached_property
    def annotations(self) -> list[Annotation]:
        return find_annotations(self.page)

    @cached_property
    def _objects(self) -> Objects:
        return find_objects(self.page)

    @cached_property
    def _styles(self) -> Styles:
        return Styles(self._textpage.raw, self._objects)

    @cached_property
    def _strokes(self) -> Strokes:
        return find_strokes(self._objects)

    @cached_property
    def _bounds(self) -> Box:
        left, bottom, right, top = self.page.get_bbox()
        return Box(left, bottom, max(right, left + 1), max(top, bottom + 1))

    def _share(self, images: list[Box]) -> float:
        page, distinct = Box(0, 0, *self._size(0)), {x.rect: x for x in images}.values()
        return min(sum(page.shared_area(self.box(x)) for x in distinct) / page.area, 1)

    def _size(self, quarters: int) -> tuple[float, float]:
        page = self._bounds
        return (page.height, page.width) if quarters % 2 else (page.width, page.height)
