"""The parts of a formula: a glyph, or what the grammar has made of several."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from pagemill.document.geometry import AXIS, Box
from pagemill.layout.formulas.vocabulary import (
    ACCENTS,
    BINARY,
    DELIMITERS,
    LARGE,
    QUANTITIES,
    RELATIONS,
    SYNONYMS,
)
from pagemill.pdf.fonts import Style
from pagemill.pdf.math_fonts import in_symbol_font
from pagemill.pdf.sheet import Symbol

SMALLER = 0.87  # a script's size, as a share of its host's
ITALIC = ""  # the alphabet of plain variables
EMPTY = "{}"  # the host of a script that has none
TEXT_ALPHABETS = frozenset(["mathrm", "mathit", "mathbf", "mathsf", "mathtt", "boldtext"])

_MARKS, _SIGNS = frozenset("•†‡§¶{}⟨⟩"), frozenset("∂∇√∈∀∃").union(LARGE)
_TALL = 1.07  # ems, for a delimiter
_ASCENDER, _TRIPLE = 0.58, 1.25  # ems
_BY_FONT = [
    (re.compile(fonts, re.I), alphabet)
    for fonts, alphabet in (
        (r"msbm|bbm|bbold|dsrom|blackboard|sy[bm]\b|SymbolA|katex_ams|mathbb", "mathbb"),
        (r"euf[mb]|frak|[tp]xb?mia|Kp--M-Regular", "mathfrak"),
        (r"rsfs|script", "mathscr"),
        (r"cmb?sy|symbol|xb?sy|-Sy-|eus[mb]|call?ig|mt2?sy", "mathcal"),
        (r"cmmib|xbmi|eurb|bold.*ital|ital.*bold|MediumItalic", "boldsymbol"),
        (r"mi\d*$|ital|eurm|mt2?mi", ITALIC),
    )
]
_BY_NAME = [
    ("DOUBLE-STRUCK", "mathbb"),
    ("FRAKTUR", "mathfrak"),
    ("BLACK-LETTER", "mathfrak"),
    ("SCRIPT", "mathcal"),
    ("SANS-SERIF", "mathsf"),
    ("MONOSPACE", "mathtt"),
    ("BOLD ITALIC", "boldsymbol"),
    ("BOLD", "mathbf"),
    ("ITALIC", ITALIC),
]
_TEX_ROMAN = re.compile(r"(cmr|cmbx|lmroman)\d", re.I)
_GREEK_TEXT = re.compile("[ά-ίοό-ώἀ-ῼ]")  # no formula has these
_LIBERTINE = re.compile(r"Lin(?:Libertine|Biolinum)[TO]?([BZ]?)(I?)\d*$")
_SANS = re.compile(r"cmss|sans|^sf-|sanl|helv|arial|biolinum", re.I)
_STIX_CALLIGRAPHIC = 0xE22D  # its A, among the private code points


@dataclass(slots=True, eq=False)
class Node(Box):
    """It is as wide as it is set, and as tall as its ink."""

    text: str  # a glyph's character or a word's letters; empty for anything else
    size: float
    axis: float
    order: int  # its first glyph's place in the order of drawing
    symbols: list[Symbol]
    alphabet: str = ITALIC  # LaTeX's command for it
    is_math: bool = False  # its font or its build shows that it belongs to a formula
    floats: bool = False  # it is centred on its row's axis, and its size tells little
    latex: str = ""  # of all but a glyph or a word, without its scripts
    sub: list["Node"] = field(default_factory=list)
    sup: list["Node"] = field(default_factory=list)
    bars: list[Box] = field(default_factory=list)
    parts: tuple[list["Node"], ...] = ()  # a fraction's two
    doubt: str = ""

    @property
    def base(self) -> float:
        return self.axis + AXIS * self.size

    @property
    def style(self) -> Style:
        return self.symbols[0].style

    @property
    def is_operator(self) -> bool:
        """Whether it stands between two operands."""
        return self.text in RELATIONS or self.text in BINARY

    @property
    def is_text(self) -> bool:
        """Whether it is letters such as running text has."""
        return self.alphabet in TEXT_ALPHABETS and self.text[:1].isalpha()

    def absorb(self, others: Iterable["Node"]) -> "Node":
        """Grows by their boxes, glyphs, bars and doubts."""
        for other in others:
            self.x0, self.x1 = min(self.x0, other.x0), max(self.x1, other.x1)
            self.y0, self.y1 = min(self.y0, other.y0), max(self.y1, other.y1)
            self.order = min(self.order, other.order)
            self.symbols = self.symbols + other.symbols
            self.bars = self.bars + other.bars if other.bars else self.bars
            self.doubt = self.doubt or other.doubt
        return self


def compound(latex: str, parts: Sequence[Node], like: Node, bars: Sequence[Box] = ()) -> Node:
    """A new node around the parts, on the level of `like`."""
    ends = [bar.grown(-bar.height / 2, 0) for bar in bars]  # a stroke's bounds overstate it
    node = Node(*Box.around([*parts, *ends]).rect, "", like.size, like.axis, parts[0].order, [])
    node.latex, node.is_math, node.floats, node.bars = latex, True, like.floats, list(bars)
    return node.absorb(parts)


def main_of(row: Sequence[Node]) -> Node:
    """The node that shows the row's size and level best."""
    firm = [node for node in row if not node.floats] or row
    least = max(node.size for node in firm) - 0.05
    return next(node for node in firm if node.size >= least)


def has_signs(symbols: Sequence[Symbol]) -> bool:
    """Whether any is mathematics. TeX takes bullets, daggers and braces from such a font too."""
    kinds = {(x.text, x.style) for x in symbols if x.text not in _MARKS}
    return any(text in _SIGNS or _identity(text, style)[2] for text, style in kinds)


def nodes_of(symbols: Sequence[Symbol]) -> list[Node]:
    nodes: list[Node] = []
    borrowed = _borrowed_fonts(symbols)
    greek = {x.style.font for x in symbols if not x.style.math and _GREEK_TEXT.match(x.text)}
    for order, symbol in enumerate(symbols):
        size = symbol.size
        text, alphabet, is_math = _identity(symbol.text, symbol.style)
        if symbol.style.font in greek and text in QUANTITIES and not is_math:
            alphabet = _text_alphabet(symbol.style)
        axis = symbol.base - AXIS * size
        node = Node(
            symbol.start, symbol.y0, symbol.end, symbol.y1, text, size, axis, order, [symbol]
        )
        node.alphabet, node.is_math = alphabet, is_math or symbol.style.font in borrowed
        if not (text.isascii() and text.isalpha()):
            _refine(node, symbol)
        # Word maps each mathematical letter to two of it. A variation selector says nothing.
        is_echo = is_math and nodes and nodes[-1].symbols[0].rect == symbol.rect
        is_twice = symbol.text > "\u2100" and nodes and nodes[-1].text == text
        if is_echo and (is_twice or "\ufe00" <= text <= "\ufe0f"):
            nodes[-1].symbols.append(symbol)
        else:
            nodes.append(node)
    return nodes


def _borrowed_fonts(symbols: Sequence[Symbol]) -> set[str]:
    """TeX's own roman, where the text is set in another. Only the formulas then have it."""
    fonts = Counter(symbol.style.font for symbol in symbols if symbol.text.isalpha())
    if 4 * sum(count for font, count in fonts.items() if _TEX_ROMAN.match(font)) > fonts.total():
        return set()
    styles = {symbol.style for symbol in symbols}
    has_math = any(style.math for style in styles)
    return {style.font for style in styles if has_math and _TEX_ROMAN.match(style.font)}


def _refine(node: Node, symbol: Symbol) -> None:
    """By what only the glyph's shape tells."""
    text = node.text
    is_hung = node.y > symbol.base  # as TeX's larger sizes are
    is_tall = (is_hung or node.height > _TALL * node.size) and (
        node.is_math or not symbol.style.font
    )
    if text in LARGE or (is_tall and (text in DELIMITERS or text in "/\\")):
        node.floats, node.is_math, node.axis = True, True, node.y
    elif text in ACCENTS or text == "\u0338" or node.width <= 0:
        node.x0, node.x1 = symbol.x0, symbol.x1
    elif text == "∅" and _math_alphabet(symbol.style) == "mathbb":
        node.text = "⌀"
    elif text in ("≪", "≫") and node.width > _TRIPLE * node.size:  # the AMS's have these names
        node.text = "⋘" if text == "≪" else "⋙"
    elif text in ("φ", "ϕ"):  # fonts disagree on which is which
        node.text = "ϕ" if symbol.base - symbol.y0 > _ASCENDER * node.size else "φ"


@lru_cache(maxsize=4096)
def _identity(text: str, style: Style) -> tuple[str, str, bool]:
    """A glyph's plain character, its alphabet, and whether only mathematics has such a glyph."""
    if "\udc00" <= text <= "\udfff":  # PDFium drops the first half of a letter that is drawn twice
        text = chr(ord(text[0]) - 0xDC00 + 0x1D400)
    text, is_sign = in_symbol_font(text, style.font)
    text = SYNONYMS.get(text, text)
    is_math = style.math or is_sign or (style.font == "OpenSymbol" and text != "•")
    if len(text) > 1:
        return text, _text_alphabet(style), is_math
    if text == "𝑕":
        return "h", ITALIC, True
    if 0 <= ord(text) - _STIX_CALLIGRAPHIC < 26 and "Calligraphy" in style.font:
        return chr(ord(text) - _STIX_CALLIGRAPHIC + ord("A")), "mathcal", True
    if text not in QUANTITIES and unicodedata.decomposition(text).startswith("<font>"):
        plain, name = chr(int(unicodedata.decomposition(text)[7:], 16)), unicodedata.name(text)
        alphabet = next((alphabet for word, alphabet in _BY_NAME if word in name), ITALIC)
        if plain == "l" and alphabet == "mathcal":
            return "ℓ", ITALIC, True
        return SYNONYMS.get(plain, plain), alphabet, True
    if text in QUANTITIES:
        is_bold = style.bold or _math_alphabet(style) == "boldsymbol"
        return text, "boldsymbol" if is_bold else ITALIC, is_math
    if text.isalpha():
        return text, _math_alphabet(style) if style.math else _text_alphabet(style), is_math
    if text.isdecimal() and (style.bold or _math_alphabet(style) == "mathbb"):
        return text, "mathbf" if style.bold else "mathbb", is_math
    return text, ITALIC, is_math


def _math_alphabet(style: Style) -> str:
    found = (alphabet for fonts, alphabet in _BY_FONT if style.math and fonts.search(style.font))
    return next(found, _text_alphabet(style))


def _text_alphabet(style: Style) -> str:
    if style.mono:
        return "mathtt"
    face = _LIBERTINE.match(style.font)
    is_italic = style.italic or bool(face and face[2])
    if style.bold or (face and face[1]):
        return "boldtext" if is_italic else "mathbf"
    return "mathit" if is_italic else "mathsf" if _SANS.search(style.font) else "mathrm"
