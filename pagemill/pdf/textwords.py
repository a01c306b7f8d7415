"""Reads PDFium's characters, with their places and styles, and gathers them into words."""

import ctypes
import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import pypdfium2.raw as raw

from pagemill.pdf.textshapes import Rect, Word, turn

SLANTED = 4  # a direction besides the four quarter turns
RIGHT_TO_LEFT = re.compile("[\u0590-\u065f\u066e-\u06ef\u06fa-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")

_SEAM = re.compile(r"([^\W\d_]|[,;])[^\W_]|[a-z.][A-Z(]")
_BOLD = re.compile(r"bold|black|heavy|demi|-medi$|-mediital|cmbx|cmb\d|sfbx|[-.]b[di]?\b", re.I)
_ITALIC = re.compile(r"ital|obli|cmti|sfti|[-.](b|bold)?it?\b", re.I)
_MONO = re.compile(r"mono(?!type)|courier|consol|menlo|cmtt|sftt|txtt|typewr|nimbusmon", re.I)
_MATH = re.compile(r"math|cmmi|cmsy|cmex|ms[ab]m|mtmi|mtsy|mtex|[tp]x(mi|sy|ex)|mt-?extra", re.I)
_ACCENTS = dict(
    zip(
        "`´ˆ^˜~¯˘˙¨˚˝ˇ¸˛",
        "\u0300\u0301\u0302\u0302\u0303\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327\u0328",
        strict=True,
    )
)
# TeX's two font encodings put ligatures where Unicode has control characters.
_TEX_LIGATURES = dict(
    zip(
        "\x0b\x0c\x0e\x0f\x1b\x1c\x1d\x1e\x1f",
        ["ff", "fi", "ffi", "ffl", "ff", "fi", "fl", "ffi", "ffl"],
        strict=True,
    )
)


def _bare(function: Any, returns: Any) -> Any:
    """The same C function without argument checks, which cost more than it does."""
    return ctypes.CFUNCTYPE(returns)(ctypes.cast(function, ctypes.c_void_p).value or 0)


_unicode = _bare(raw.FPDFText_GetUnicode, ctypes.c_uint)
_object = _bare(raw.FPDFText_GetTextObject, ctypes.c_void_p)
_loose_box = _bare(raw.FPDFText_GetLooseCharBox, ctypes.c_int)


@dataclass(frozen=True, slots=True, eq=False)
class Style:
    font: str
    size: float
    direction: int
    bold: bool
    italic: bool
    mono: bool
    math: bool
    artifact: bool


@dataclass(slots=True)
class Glyph:
    text: str
    rect: Rect  # from the top left of the page, before any turn
    style: Style
    index: int
    spaced: bool


def read_words(
    textpage: Any, bounds: Rect, corrections: Mapping[int, str]
) -> tuple[dict[int, list[Word]], bool]:
    """The words by direction, each upright in its own frame; and whether they are set in columns,
    as Chinese and Japanese may be."""
    glyphs = _set_accents(_glyphs(textpage, bounds, corrections))
    vertical = _set_vertical(glyphs)
    left, bottom, right, top = bounds
    width, height = right - left, top - bottom
    found: dict[int, list[Word]] = defaultdict(list)
    by_style: dict[Style, list[Word]] = defaultdict(list)
    x, y = ctypes.c_double(), ctypes.c_double()
    word, style, single, touching = None, None, False, False
    for glyph in glyphs:
        direction = glyph.style.direction
        x0, y0, x1, y1 = turn(glyph.rect, direction, width, height) if direction else glyph.rect
        alone = glyph.text >= "\u0590" and bool(RIGHT_TO_LEFT.match(glyph.text))
        if word and glyph.style is style and not (glyph.spaced or alone or single):
            reach = max(word.size, y1 - y0)
            gap = (x0 - word.x1) / style.size if style.size > 0.5 * reach else 0
            # A tight line's spaces are too narrow for PDFium, but stand out among touching letters.
            glyph.spaced = gap > 0.11 and touching and bool(_SEAM.match(word.text[-1] + glyph.text))
            if direction == SLANTED or (
                word.x0 - 0.1 * reach <= x0 < word.x1 + 0.2 * reach
                and abs(y1 - word.y1) < 0.3 * reach
                and not glyph.spaced
            ):
                word.text += glyph.text
                word.x1, touching = max(word.x1, x1), gap < 0.03 and glyph.text < "\u0590"
                continue
        style, single, touching = glyph.style, alone, False
        raw.FPDFText_GetCharOrigin(textpage, glyph.index, x, y)
        origin = (x.value - left, top - y.value) * 2
        base = turn(origin, direction, width, height)[1]
        if vertical and direction == 3:
            base = (y0 + y1) / 2 + 0.3 * style.size
        word = Word(x0, y0, x1, y1, glyph.text, style.size, base, glyph.index, glyph.spaced)
        word.font, word.bold, word.italic = style.font, style.bold, style.italic
        word.math, word.artifact = style.math, style.artifact
        found[direction].append(word)
        by_style[style].append(word)
    fixed = _fixed_pitch(glyphs)
    for style, words in by_style.items():
        _measure(words, mono=style.mono or style.font in fixed)
    return {direction: _distinct(words) for direction, words in found.items()}, vertical


def _glyphs(textpage: Any, bounds: Rect, corrections: Mapping[int, str]) -> list[Glyph]:
    left, bottom, right, top = bounds
    box = (ctypes.c_float * 4)()
    styles = _Styles(textpage)
    glyphs: list[Glyph] = []
    spaced, owner, style = False, None, None
    for index in range(raw.FPDFText_CountChars(textpage)):
        code = _unicode(textpage, index)
        if code in (9, 32, 160):
            spaced = True
            continue
        current = _object(textpage, index)
        if not current or code in (10, 13):
            continue
        if current != owner or style is None:
            owner, style = current, styles.of(index)
        text = chr(code) if 32 < code < 127 else _unusual(code, glyphs)
        if index in corrections:
            text = corrections[index]
        elif code == 2 and raw.FPDFText_IsHyphen(textpage, index):  # at the end of a line
            text = "-"
        elif code < 32 and (ligature := _TEX_LIGATURES.get(chr(code))) and not style.math:
            beside = _unicode(textpage, index - 1), _unicode(textpage, index + 1)
            text = ligature if any(97 <= other <= 122 for other in beside) else ""
        if text.isspace():
            spaced = True
        elif text:
            _loose_box(textpage, index, box)
            x0, y1, x1, y0 = box[:]
            if x1 < left or x0 > right or y1 < bottom or y0 > top:
                continue
            rect = x0 - left, top - y1, x1 - left, top - y0
            if code >= 0x590 and glyphs and _joins(glyphs[-1], text, rect):
                continue
            glyphs.append(Glyph(text, rect, style, index, spaced))
            spaced = False
    return glyphs


def _unusual(code: int, glyphs: list[Glyph]) -> str:
    if code in (0xAD, 0xFFFE):
        return "-"
    if code > 0x10FFFF:
        return ""
    char = chr(code)
    if 0xDC00 <= code <= 0xDFFF and glyphs and "\ud800" <= glyphs[-1].text[-1] <= "\udbff":
        return (glyphs.pop().text[-1] + char).encode("utf-16", "surrogatepass").decode("utf-16")
    return "" if code < 160 or char in "\u200b\u200e\u200f\ufeff\uffff" else char


def _joins(last: Glyph, text: str, rect: Rect) -> bool:
    """Rejoins the letters of a right-to-left ligature, which PDFium hands over backwards."""
    if last.rect == rect and RIGHT_TO_LEFT.match(text) and RIGHT_TO_LEFT.match(last.text):
        last.text = last.text + text if unicodedata.combining(text) else text + last.text
        return True
    return False


class _Styles:
    def __init__(self, textpage: Any) -> None:
        self._textpage = textpage
        self._known: dict[tuple[Any, ...], Style] = {}
        self._matrix = raw.FS_MATRIX()
        self._name = ctypes.create_string_buffer(256)
        self._flags = ctypes.c_int()

    def of(self, index: int) -> Style:
        textpage, m = self._textpage, self._matrix
        raw.FPDFText_GetMatrix(textpage, index, m)
        size = raw.FPDFText_GetFontSize(textpage, index)
        self._name[0] = b"\0"
        raw.FPDFText_GetFontInfo(textpage, index, self._name, 256, self._flags)
        owner = raw.FPDFText_GetTextObject(textpage, index)
        outlined = raw.FPDFTextObj_GetTextRenderMode(owner) == raw.FPDF_TEXTRENDERMODE_FILL_STROKE
        shape = round(m.a, 4), round(m.b, 4), round(m.c, 4), round(m.d, 4)
        key = self._name.value, size, shape, outlined, _is_artifact(owner)
        if key not in self._known:
            font = self._name.value.decode("latin-1").rpartition("+")[2]
            angle = math.degrees(math.atan2(m.b * size, m.a * size))
            quarters = round(angle / 90)
            self._known[key] = Style(
                font=font,
                size=abs(size * (m.a * m.d - m.b * m.c)) / (math.hypot(m.a, m.b) or 1),
                direction=quarters % 4 if abs(angle - 90 * quarters) < 10 else SLANTED,
                bold=outlined or bool(_BOLD.search(font) or self._flags.value & 1 << 18),
                italic=bool(_ITALIC.search(font)),
                mono=bool(_MONO.search(font)),
                math=bool(_MATH.search(font)),
                artifact=key[-1],
            )
        return self._known[key]


def _is_artifact(owner: Any) -> bool:
    for index in range(raw.FPDFPageObj_CountMarks(owner)):
        name, length = (ctypes.c_ushort * 16)(), ctypes.c_ulong()
        raw.FPDFPageObjMark_GetName(raw.FPDFPageObj_GetMark(owner, index), name, 32, length)
        if bytes(name).startswith("Artifact".encode("utf-16-le")):
            return True
    return False


def _set_accents(glyphs: list[Glyph]) -> list[Glyph]:
    """Puts accents that were drawn as glyphs of their own, as TeX does, on their letters."""
    for at, accent in enumerate(glyphs):
        mark = _ACCENTS.get(accent.text)
        if not mark and accent.text >= "\u0590" and unicodedata.combining(accent.text[0]):
            mark = accent.text if RIGHT_TO_LEFT.match(accent.text) else None
        if not mark:
            continue
        x0, y0, x1, y1 = accent.rect
        for near in (at + 1, at - 1, at - 2, at + 2, *range(at - 3, at - 90, -1)):
            letter = glyphs[near] if 0 <= near < len(glyphs) else accent
            left, top, right, bottom = letter.rect
            if (
                letter is not accent
                and left < (x0 + x1) / 2 < right
                and min(y1, bottom) > max(y0, top)
                and letter.text[:1].isalpha()
                and letter.text not in _ACCENTS
            ):
                letter.text = unicodedata.normalize("NFC", letter.text.replace("ı", "i") + mark)
                if near == at + 1:
                    gap = left - glyphs[at - 1].rect[2]
                    letter.spaced = accent.spaced and not -0.3 < gap / (right - left) < 0.15
                accent.text = ""
                break
    return [glyph for glyph in glyphs if glyph.text]


def _set_vertical(glyphs: list[Glyph]) -> bool:
    """Upright ideographs that run down the page read like a page turned clockwise."""
    down = across = 0
    for first, second in pairwise(glyphs):
        if "\u3000" <= second.text < "\ua000" and not second.style.direction:
            dx, dy = second.rect[0] - first.rect[0], second.rect[1] - first.rect[1]
            down += abs(dx) < 0.3 * dy < 0.5 * second.style.size
            across += abs(dy) < 0.3 * dx
    if down <= max(across, 8):
        return False
    turned = {g.style: g.style for g in glyphs if not g.style.direction}
    turned = {style: replace(style, direction=3) for style in turned}
    for at, glyph in enumerate(glyphs):
        others = glyphs[max(at - 1, 0) : at] + glyphs[at + 1 : at + 2]
        if any(
            abs(o.rect[0] - glyph.rect[0]) < 0.6 * abs(o.rect[1] - glyph.rect[1]) for o in others
        ):
            glyph.style = turned.get(glyph.style, glyph.style)
    return True


def _fixed_pitch(glyphs: list[Glyph]) -> set[str]:
    """The fonts whose narrow letters are as wide as the others, whatever their names say."""
    widths: dict[str, dict[str, float]] = defaultdict(dict)
    for glyph in glyphs:
        if glyph.text in "il.taenoAENI" and glyph.style.size and not glyph.style.direction:
            widths[glyph.style.font][glyph.text] = (
                glyph.rect[2] - glyph.rect[0]
            ) / glyph.style.size
    return {
        font
        for font, found in widths.items()
        if font and found.keys() & set("il.tI") and found.keys() & set("aenoAEN")
        if max(found.values()) < 1.08 * min(found.values())
    }


def _measure(words: list[Word], *, mono: bool) -> None:
    """Gives words of one style boxes of one em, since fonts misstate their heights and sizes."""
    letters = sum(len(word.text) for word in words)
    advance = sum(word.width for word in words) / letters
    size = words[0].size
    if advance and not 0.1 * size < advance < 2.5 * size:
        size = 2 * advance
    size = max(size, 0.1)
    for word in words:
        word.mono = mono
        word.size, word.y0, word.y1 = size, word.base - 0.78 * size, word.base + 0.2 * size


def _distinct(words: list[Word]) -> list[Word]:
    """Drops words that are drawn again in place, for a shadow or for boldness."""
    seen: dict[tuple[str, int], list[Word]] = defaultdict(list)
    kept = []
    for word in words:
        twins = seen[word.text, round(word.base / word.size)]
        if word.size > 0.5 and not any(
            abs(twin.x0 - word.x0) < min(0.2 * word.size, 0.5 * word.width)
            and abs(twin.base - word.base) < 0.2 * word.size
            for twin in twins[-60:]
        ):
            twins.append(word)
            kept.append(word)
    return kept
