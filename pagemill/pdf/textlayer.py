"""Lazy, cached access to what a PDF page holds.

All but `corrected_sheet` come from bulk calls or samples, and are cheap to ask of every page.
"""

import ctypes
import math
import textwrap
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as raw

from pagemill.document import BoundingBox
from pagemill.document.geometry import Box, Rect, Word, turn
from pagemill.pdf.annotations import Annotations, find_annotations
from pagemill.pdf.drawn_signs import decorate, set_check_boxes, set_drawn_bullets
from pagemill.pdf.fonts import MarkedContent, Style, Styles
from pagemill.pdf.glyph_table import SLANTED, GlyphTable, direction_of
from pagemill.pdf.glyphs import GlyphReader
from pagemill.pdf.objects import Objects, Strokes, find_objects, find_strokes
from pagemill.pdf.pixels import Pixels
from pagemill.pdf.sheet import Note, RoundedFrame, Rule, Sheet
from pagemill.pdf.structure import find_tagged_tables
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
        box = self._box((x.value, y.value) * 2, quarters)
        width, height = self._size(quarters)
        mode = raw.FPDFTextObj_GetTextRenderMode(raw.FPDFText_GetTextObject(textpage, index))
        return Spot(
            direction=direction_of(m.a, m.b),
            y=box[1] / height,
            size=abs(raw.FPDFText_GetFontSize(textpage, index)) * math.hypot(m.c, m.d),
            on_page=-1 <= box[0] <= width and 0 <= box[1] <= height + 1,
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
            box = self.box((left.value, bottom.value, right.value, top.value), quarters)
            if box.area and box.gap(page) < 0:
                boxes.append(box)
        return boxes

    def glyph_rows(self, start: int, stop: int) -> slice:
        """The rows of `glyph_table` for a stretch of `text`."""
        to_index = partial(raw.FPDFText_GetCharIndexFromTextIndex, self._textpage.raw)
        ends = to_index(start), to_index(stop - 1) + 1
        return slice(*np.searchsorted(self.glyph_table.indices, ends).tolist())

    def field_box(self, index: int, quarters: int) -> Box:
        """Of one of `fields`."""
        return self.box(self.fields[index][1], quarters)

    def displayed(self, rect: Rect, quarters: int) -> BoundingBox:
        """From points on the page turned so many quarters, to shares of it as it is displayed."""
        width, height = self._size(quarters)
        shares = rect[0] / width, rect[1] / height, rect[2] / width, rect[3] / height
        return BoundingBox.clipped(*turn(shares, self.page.get_rotation() // 90 - quarters, 1, 1))

    @property
    def shapes(self) -> list[list[Box]]:
        """Images, drawings and fills, in PDF coordinates, but for a logo at the head or foot."""
        _, bottom, _, top = self._bounds
        band = _LOGO_BAND * (top - bottom)
        return [
            [Box(*rect) for rect in rects if rect[1] < top - band and rect[3] > bottom + band]
            for rects in (self._objects.images, self._strokes.drawings, self._strokes.fills)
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
    def fields(self) -> list[tuple[str, Rect]]:
        """The values of form fields and typed-on text, which are no part of the text layer."""
        return self.annotations.fields + self.annotations.typed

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
        return self.corrected_sheet({}, Annotations()).rotation

    @cached_property
    def glyph_table(self) -> GlyphTable:
        return GlyphTable(self._textpage.raw, self._bounds)

    def corrected_sheet(self, corrections: Mapping[int, str], annotations: Annotations) -> Sheet:
        """Words and rules, turned so that most of the text is upright.

        `corrections` gives other text for the glyphs at some indices; "" leaves a hidden one out.
        """
        marked = MarkedContent(self._objects)
        reader = GlyphReader(self._textpage.raw, self._bounds, self.glyph_table, marked)
        found, vertical = read_words(reader, self._bounds, corrections)
        slanted = found.pop(SLANTED, [])
        for words in () if self.is_scan else found.values():
            close_false_spaces(words)
            raise_low_quotes(words)
        amounts = {way: sum(len(word.text) for word in words) for way, words in found.items()}
        shown = self.page.get_rotation()
        main = max(amounts, key=amounts.__getitem__, default=shown // 90)
        strokes = self._strokes
        rules = [Rule(*self._box(rect, main)) for rect in strokes.rules]
        rules += [Rule(*self._box(rect, main), shade=True) for rect in strokes.white_rules]
        for rect in strokes.shades:
            x0, y0, x1, y1 = self._box(rect, main)
            edges = (x0, y0, x1, y0), (x0, y1, x1, y1), (x0, y0, x0, y1), (x1, y0, x1, y1)
            rules += [Rule(*edge, shade=True) for edge in edges]
        sheet = Sheet(
            *self._size(main),
            words=found.pop(main, []),
            rules=rules,
            drawings=[
                (RoundedFrame if rect in strokes.frames else Box)(*self._box(rect, main))
                for rect in strokes.drawings
            ],
            images=[self.box(rect, main) for rect in self._objects.images],
            fills=[self.box(rect, main) for rect in strokes.fills],
            tagged_tables=find_tagged_tables(self.page, partial(self.box, quarters=main)),
            turned={(way - main) % 4: others for way, others in found.items()},
            slanted=slanted,
            rotation=(shown - (0 if vertical and main == 3 else 90 * main)) % 360,
            quarters=main,
            scanned=self.is_scan,
        )
        small = [self.box(rect, main) for rect in strokes.small]
        sheet = self._annotated(sheet, annotations)
        sheet = set_check_boxes(sheet, small, lambda box: self._render(box, main))
        return set_drawn_bullets(sheet, small)

    def box(self, rect: Rect, quarters: int = 0) -> Box:
        """From PDF coordinates to the page turned clockwise so many quarters."""
        return Box(*self._box(rect, quarters))

    def _annotated(self, sheet: Sheet, found: Annotations) -> Sheet:
        """With what is struck out, linked, filled in, stamped and noted."""
        quarters = sheet.quarters
        box = partial(self.box, quarters=quarters)

        strike_outs = [box(rect) for rect in found.strike_outs]
        links = [(uri, box(rect)) for uri, rect in found.links]
        words, rules = decorate(sheet.words, sheet.rules, strike_outs, links)
        # What is typed over the page's own words would be spliced into their sentences.
        letters = [word for word in words if word.text.isalpha()] if found.typed else []
        over = [x for x in found.typed if sum(map(box(x[1]).holds, letters)) > 1]
        notes = [Note(*box(rect).rect, "Stamp", text) for text, rect in found.stamps]
        notes += [Note(*box(rect).rect, "Note", text) for text, rect in found.notes + over]
        values = [value for value in found.fields + found.typed if value not in over]
        words += self._field_words(values, quarters, words)
        return replace(sheet, words=words, rules=rules, notes=notes)

    def _render(self, box: Box, quarters: int) -> Pixels:
        """A small part of the sheet, in grey, turned as the page is displayed."""
        turns = self.page.get_rotation() // 90 - quarters
        x0, y0, x1, y1 = turn(box.rect, turns, *self._size(quarters))
        width, height = self.page.get_size()
        crop = x0, height - y1, width - x1, y0
        scale = _CROP_PIXELS / box.width
        return np.array(self.page.render(scale, crop=crop, grayscale=True).to_numpy())

    def _field_words(
        self, values: list[tuple[str, Rect]], quarters: int, printed: list[Word]
    ) -> list[Word]:
        words = []
        for value, rect in values:
            box = self.box(rect, quarters)
            size = min(max(0.8 * box.height, 4), 9)
            nearest = min(
                printed, key=lambda w: abs(w.x1 - box.x0) + 9 * abs(w.y - box.y), default=None
            )
            lines = [" ".join(value.split())]
            if box.height > 3 * size:
                lines = textwrap.wrap(value, max(int(2 * box.width / size), 10))
            step = min(1.2 * size, box.height / len(lines))
            for row, text in enumerate(lines):
                base = box.y + 0.3 * size if box.height <= 3 * size else box.y0 + (row + 1) * step
                if nearest and len(lines) == 1 and abs(nearest.base - base) < 0.7 * size:
                    base = nearest.base
                right = box.x0 + min(max(box.width - 1, 2), 0.5 * size * len(text))
                order = nearest.order if nearest else 0
                words.append(Word.on_baseline(text, box.x0 + 1, right, base, size, order))
        return words

    @cached_property
    def _textpage(self) -> pdfium.PdfTextPage:
        return self.page.get_textpage()

    @cached_property
    def annotations(self) -> Annotations:
        return find_annotations(self.page)

    @cached_property
    def _objects(self) -> Objects:
        return find_objects(self.page)

    @cached_property
    def _styles(self) -> Styles:
        return Styles(self._textpage.raw, MarkedContent(self._objects))

    @cached_property
    def _strokes(self) -> Strokes:
        return find_strokes(self._objects)

    @cached_property
    def _bounds(self) -> Rect:
        left, bottom, right, top = self.page.get_bbox()
        return left, bottom, max(right, left + 1), max(top, bottom + 1)

    def _share(self, rects: list[Rect]) -> float:
        page = Box(0, 0, *self._size(0))
        return min(sum(page.shared_area(self.box(rect)) for rect in set(rects)) / page.area, 1)

    def _size(self, quarters: int) -> tuple[float, float]:
        left, bottom, right, top = self._bounds
        return (top - bottom, right - left) if quarters % 2 else (right - left, top - bottom)

    def _box(self, rect: Rect, quarters: int) -> Rect:
        left, _, _, top = self._bounds
        from_top = rect[0] - left, top - rect[3], rect[2] - left, top - rect[1]
        return turn(from_top, quarters, *self._size(0))
