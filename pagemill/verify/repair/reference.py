"""What a page with a sound text layer can say about an answer. All of the package's I/O is here."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from msgspec.structs import replace

from pagemill.document import Block, BoundingBox, Doubt, Reading
from pagemill.document.geometry import Box
from pagemill.document.wording import opens_figure_caption
from pagemill.layout.analysis import lay_out, with_formulas
from pagemill.layout.escaping import escape
from pagemill.layout.figures.finder import may_have_figure
from pagemill.layout.reading import FigureBlock, figure_blocks, to_reading
from pagemill.ocr.scan import with_captioned_pictures
from pagemill.pdf.fonts import FONT_NAME
from pagemill.pdf.glyph_table import MATH_FONT, font_name
from pagemill.pdf.sheet import Sheet
from pagemill.pdf.textlayer import Spot, TextLayer
from pagemill.pdf.words import levelled
from pagemill.verify.audit.lettering import find_lettering
from pagemill.verify.audit.output import text_of, whole_words
from pagemill.verify.audit.page import PageAudit
from pagemill.verify.audit.spot import read_rect
from pagemill.verify.audit.visible import VisibleLayer
from pagemill.verify.doubts import one_line
from pagemill.verify.repair.alignment import Alignment
from pagemill.verify.repair.tokens import Tokenized, fold

_UNDERCOUNT = 2  # the factor by which letters that run together may be too few
_LEAST_INK = 20  # pixels to a letter, in the smallest print
_LINE_END = "\r\n"
_DIVIDED = re.compile(r"\b([^\W\d_]+)(?:\ufffe|[-\xad]\r\n)\s*([^\W\d_]+)")
_QUERY = re.compile(r"(?:://|\bwww\.)[^\s?]+\?(?:[^\s=]+ = (?=\w))+(?:\S* & [^\s=]+ = (?=\w))*")
_RULE = r"(?:\\?[.·…_*=~–—-]){3,}"
_RULE_AT_EDGE = re.compile(rf"\A{_RULE}\s+|(?<=\s){_RULE}\Z")


@dataclass(slots=True, eq=False)
class LayerWord(Box):
    """A whole word, in shares of the upright page."""

    text: str
    box: BoundingBox  # on the page as it is displayed
    trusted: bool  # it is no earlier OCR's, and its font is not in doubt


class LayerFormula(NamedTuple):
    box: BoundingBox
    doubt: str  # empty if the parser is sure of it


class UnreadWriting(NamedTuple):
    """Writing that the layer lacks: in images, drawn as outlines, or stamped on."""

    letters: int  # about so many stand in rows
    most: int  # and all the thin ink could make so many


class LayerReference:
    """`lines` is cheap. The rest costs a layout or OCR, and is worked out when first asked for.

    `lines` and `drawn` have hidden text too. They serve to compare, and not to copy from.
    """

    def __init__(self, layer: TextLayer, visible: VisibleLayer | None = None) -> None:
        self.layer, self._visible = layer, visible or VisibleLayer(layer)
        self._audit = PageAudit(layer, visible=self._visible)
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
        return [*drawn, *(field.text for field in self.layer.fields)]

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

    def as_margin(self, line: int) -> Block | None:
        """One of `lines`, if the page shows all of it."""
        layer, text, start = self.layer, self.lines[line], self._line_starts[line]
        if self._visible.glyphs.hidden[layer.glyph_rows(start, start + _units(text))].any():
            return None
        quarters = layer.page.get_rotation() // 90
        rects = layer.text_boxes(start, start + _units(text), quarters)
        boxes = (layer.displayed(Box.around(rects), quarters),) if rects else ()
        return Block("margin", one_line(text), boxes)

    @cached_property
    def _line_starts(self) -> list[int]:
        return list(accumulate((_units(line) + len(_LINE_END) for line in self.lines), initial=0))

    @property
    def is_scan(self) -> bool:
        return self.layer.is_scan

    @cached_property
    def page(self) -> Tokenized:
        """The text that repairs are copied from: the CPU engine's body, and then its margins."""
        reading = self._reading
        margins = (replace(block, text=escape(block.text)) for block in reading.margin_blocks)
        body = (_spelt_out(block) for block in reading.blocks if block.text or block.labels)
        return Tokenized([*map(_tidied, body), *margins])

    @cached_property
    def formulas(self) -> dict[int, LayerFormula]:
        """By their tokens in `page`. Not those that OCR or a bitmap font spells."""
        sheet, page, found = self._typeset, self.page, {}
        parsed = [(x.formula, sheet.displayed(x.formula.box)) for x in sheet.words if x.formula]
        for at, latex in page.latex.items():
            boxes = page.block_of(at).boxes
            near = [(x, box) for x, box in parsed if any(own.gap(box) < 0 for own in boxes)]
            # One that runs on to the next line was parsed in pieces.
            pieces = [(x, box) for x, box in near if x.latex == latex][:1]
            if pieces := pieces or [(x, box) for x, box in near if x.latex in latex]:
                box = BoundingBox.around([box for _, box in pieces])
                fonts = (x.reason for x in self._audit.font_doubts if x.box and x.box.gap(box) < 0)
                doubts = (f"a formula may be wrong: {x.doubt}" for x, _ in pieces if x.doubt)
                found[at] = LayerFormula(box, next(doubts, "") or next(fonts, ""))
        return found

    def doubts_about(self, printed: range) -> list[Doubt]:
        """What the CPU engine would not be sure of, in the tables and formulas of these tokens."""
        page = self.page
        formulas = (self.formulas[at] for at in printed if at in self.formulas)
        doubts = [Doubt("formula", each.doubt, each.box) for each in formulas if each.doubt]
        blocks = (page.blocks[at] for at in page.blocks_of(printed))
        tables = [box for block in blocks if block.kind == "table" for box in block.boxes]
        return doubts + [
            replace(doubt, block=None)
            for doubt in (*self._reading.doubts, *(self._audit.font_doubts if tables else ()))
            if doubt.kind in ("table", "font") and doubt.box
            if any(box.holds(doubt.box) for box in tables)
        ]

    @cached_property
    def may_have_formulas(self) -> bool:
        """By its fonts alone."""
        fonts = set(self.layer.glyph_table.fonts.tolist())
        return any(MATH_FONT.search(font_name(font)) for font in fonts)

    @cached_property
    def _reading(self) -> Reading:
        return to_reading(self._typeset, "text", keep_margins=False)

    @cached_property
    def _typeset(self) -> Sheet:
        return with_formulas(self._sheet)

    @property
    def redacted(self) -> list[Block]:
        """The page's blocks with a mark for each redaction, or none if it has no redaction."""
        visible = self._visible
        if not visible.may_be_redacted:
            return []
        if (sheet := visible.with_redactions(visible.sheet)) is visible.sheet:
            return []
        sheet = levelled(sheet) if self.is_scan else sheet
        return to_reading(sheet, "text", keep_margins=False).blocks

    @cached_property
    def is_own_ocr(self) -> bool:
        """Whether the layer is that of a searchable PDF which Pagemill wrote."""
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

    @cached_property
    def words(self) -> list[LayerWord]:
        """In the order of drawing."""
        sheet, words = self._audit.sheet, []
        doubted = [doubt.box for doubt in self._audit.font_doubts if doubt.box]
        for pieces, quarters in whole_words(sheet):
            box = sheet.displayed(Box.around(pieces), quarters)
            is_doubted = self.is_scan or any(x.holds(box) or box.holds(x) for x in doubted)
            upright = box.upright(sheet.rotation)
            words.append(LayerWord(*upright.rect, text_of(pieces), box, not is_doubted))
        return words

    @property
    def rotation(self) -> int:
        """The counter-clockwise turn, in degrees, that sets the displayed page upright."""
        return self._audit.sheet.rotation

    @cached_property
    def graphics(self) -> list[BoundingBox]:
        """Images and drawings, which an answer may describe."""
        sheet = self._sheet
        return [sheet.displayed(box) for box in (*sheet.images, *sheet.drawings)]

    @cached_property
    def unread(self) -> UnreadWriting:
        """It is looked for on the page without its text."""
        page = self._visible.page
        if not page.has_graphics:
            return UnreadWriting(0, 0)
        rows, strokes = find_lettering(page.backdrop)
        letters = int(sum(row.letters for row in rows))
        return UnreadWriting(letters, _UNDERCOUNT * letters + int(strokes.sum()) // _LEAST_INK)

    def ocr(self, box: BoundingBox) -> str:
        """What OCR sees in a box that holds one line."""
        page, shown = self._visible.page, self.layer.page.get_rotation()
        x0, y0, x1, y1 = box.upright(shown).rect
        rect = x0 * page.width, y0 * page.height, x1 * page.width, y1 * page.height
        letters = read_rect(page, rect, (shown - self.rotation) // 90)
        return "".join(letter.text for letter in letters).strip()

    @cached_property
    def _sheet(self) -> Sheet:
        return levelled(self._audit.sheet) if self.is_scan else self._audit.sheet


def _spelt_out(block: Block) -> Block:
    """A figure's labels are on the page, so an answer may have them as text."""
    if not block.labels:
        return block
    return replace(block, kind="paragraph", text=escape(" ".join(block.labels)))


def _tidied(block: Block) -> Block:
    """Without the space that is set around a URL's signs, or a typed rule that layout joined on."""
    if block.kind in ("code", "formula"):
        return block
    text = _QUERY.sub(lambda query: query[0].replace(" ", ""), block.text)
    return replace(block, text=_RULE_AT_EDGE.sub("", text).rstrip())


def _units(text: str) -> int:
    return len(text.encode("utf-16-le", "replace")) // 2
