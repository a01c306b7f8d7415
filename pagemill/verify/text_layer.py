"""Decides whether a page's text layer says what the page shows.

It knows no language: it looks at how the text is drawn, and at what all writing has in common.
"""

import math
import re
import unicodedata
from string import ascii_lowercase

import numpy as np

from pagemill.pdf.glyph_table import SLANTED, font_name
from pagemill.pdf.math_fonts import encoding_of
from pagemill.pdf.scripts import has_broken_clusters
from pagemill.pdf.textlayer import TextLayer

_LIMIT = 12_000  # characters looked at
_STRETCH = 700  # characters judged together, since one font of a page may be bad alone

# Letters in a thousand, from a to z, blended roughly over the languages that use them.
_RATES = (
    95,
    15,
    32,
    40,
    125,
    14,
    18,
    24,
    80,
    7,
    17,
    47,
    30,
    74,
    69,
    24,
    4,
    63,
    64,
    68,
    40,
    15,
    11,
    3,
    13,
    10,
)
_ODDS = [math.log(26 * rate / sum(_RATES)) for rate in _RATES]

_UNKNOWN = "\x00-\x08\x0b\x0c\x0e-\x1a\x80-\x9f\ufffd\ue000-\uf8ff"
_NO_CHARACTER = re.compile(f"[{_UNKNOWN}]")
_HOLE = re.compile(f"(?:[{_UNKNOWN}]|\r(?!\n))(?:(?<=[^\\W\\d_]{{2}}.)|(?=[^\\W\\d_]{{3}}))")
_INNER_HOLE = re.compile(f"(?<=[^\\W\\d_])(?:[{_UNKNOWN}]|\r(?!\n))+(?=[^\\W\\d_])")
_LATIN_1 = re.compile("[\xa1-\xb6\xb8-\xff]")
_TWICE_ENCODED = re.compile("[ÃÐÑ][\x80-\xbf]|â€")
_DINGBAT = re.compile("[\u2700-\u27bf]")  # TeX's bitmap fonts name their glyphs as Zapf's does
_IDEOGRAPH = re.compile("[\u3400-\u9fff]")
_CASELESS = re.compile("[\u0590-\u1cff\u3000-\ud7ff]")
_SOUP = re.compile(r"""[!"#$%&'()*+,/:;<=>?@\[\\\]^`{|}~]""")
_EDGE_MARKS = ".,;:!?()[]{}\"'“”‘’«»„—–-*•|।"
_NUMBER = re.compile(r"[$€£§#±+<>]?\d[\d.,:/%°–-]*[^\W\d_]{0,3}|[A-Z]{1,4}-?\d[\d.-]*[A-Za-z]?")
_JOINERS = re.compile("[-–—'’/\ufffe\xad]|(?<=\\b\\w)\\.")


def distrust(layer: TextLayer) -> str:
    """Why the layer cannot be trusted, or "" if it is sound."""
    text = layer.text[:_LIMIT]
    if not text.strip():
        filled = layer.fields and layer.image_share < 0.25 and layer.outline_count < 100
        return "" if filled else "no text layer"
    wrong = garbled(text)
    unmapped = "" if wrong or layer.is_scan else _unmapped(layer, text)
    if (wrong or unmapped) and (prose := _beside_formulas(layer)):
        wrong, unmapped = garbled(prose), ""
    if reason := wrong or _incomplete(layer, text):
        return reason
    return "bad earlier OCR" if layer.is_scan and is_bad_ocr(text) else unmapped


def _beside_formulas(layer: TextLayer) -> str:
    """The text without TeX's mathematical fonts, if it has any. The layout knows their codes."""
    glyphs = layer.glyph_table
    names = {font: font_name(font).rpartition("+")[2] for font in set(glyphs.fonts.tolist())}
    known = np.isin(glyphs.fonts, [font for font, name in names.items() if encoding_of(name)])
    rows = np.flatnonzero(~known)[:_LIMIT]
    if not known.any() or 2 * sum(map(glyphs.is_unmapped, rows[::20])) > len(rows[::20]):
        return ""
    words = np.split(rows, np.flatnonzero(np.diff(glyphs.word_numbers[rows])) + 1)
    return " ".join(map(glyphs.text, words))


def garbled(text: str) -> str:
    """How the characters themselves betray a wrong encoding, or ""."""
    words = len(text.split())
    holes = len(_HOLE.findall(text))
    # Those that only stand beside words are bullets and brackets, which the audit reads.
    if holes >= 4 and holes > 0.04 * words and len(_INNER_HOLE.findall(text)) > 0.2 * holes:
        return "letters missing from the text layer"
    if has_broken_clusters(text):
        return "wrong letters in joined clusters"
    stretches = [text[at : at + _STRETCH] for at in range(0, len(text), _STRETCH)]
    faults = [fault for stretch in stretches if (fault := _fault(stretch))]
    return faults[0] if 3 * len(faults) >= len(stretches) > 0 else ""


def _fault(text: str) -> str:
    size = len("".join(text.split()))
    if len(_NO_CHARACTER.findall(text)) > max(0.25 * size, 3):
        return "no Unicode map"
    if size < 60:
        return ""
    if not text.isascii():
        if len(_LATIN_1.findall(text)) > 0.55 * size and len(set(text)) > 15:
            return "wrong character encoding"
        if len(dingbats := _DINGBAT.findall(text)) > 0.4 * size and len(set(dingbats)) > 10:
            return "wrong character encoding"
        if len(_TWICE_ENCODED.findall(text)) > 0.02 * size or _has_odd_ideographs(text):
            return "wrong character encoding"
    marks = _SOUP.findall(text)
    if len(marks) > 0.4 * size and len(set(marks) & set("!\"#$%&'*+")) >= 7:
        return "no Unicode map"
    return "shifted letters" if _is_shifted(text, size) else ""


def _is_shifted(text: str, size: int) -> bool:
    """Whether the letters look like no language, yet like one when moved along the alphabet."""
    lower = text.lower()
    counts = [lower.count(letter) for letter in ascii_lowercase]
    total = sum(counts)
    if total < max(50, 0.55 * size) or counts.count(0) > 10:
        return False

    def fit(shift: int) -> float:
        moved = counts[shift:] + counts[:shift]
        return sum(count * odds for count, odds in zip(moved, _ODDS, strict=True)) / total

    plain = fit(0)
    if plain > 0.05:
        return False
    best = max(map(fit, range(1, 26)))
    if best > 0.15 and best - plain > 0.25:
        return True
    # Letters swapped at random have no best shift, but leave long words without vowels.
    words = re.findall(r"\b[a-z]{4,}\b", text)
    mute = sum(not re.search("[aeiouy]", word) for word in words)
    return len(set(words)) >= 20 and plain < -0.15 and mute > 0.2 * len(words)


def _has_odd_ideographs(text: str) -> bool:
    """Real Chinese or Japanese keeps to the characters of one national standard."""
    found = "".join(_IDEOGRAPH.findall(text))
    codecs = "gb2312", "big5", "shift_jis"
    return len(found) > 40 and all(
        len(found.encode(c, "ignore")) < 1.5 * len(found) for c in codecs
    )


def is_bad_ocr(text: str) -> bool:
    """Whether too few of its words are shaped like words."""
    tokens = text.split()
    tokens = tokens[:: len(tokens) // 300 + 1]
    words = [token.strip(_EDGE_MARKS) for token in tokens]
    odd = sum(not _is_well_formed(word) for word in words if word)
    specks = sum(len(word) < 2 and word.isascii() for word in words)
    return odd > 0.09 * len(words) or 3 * odd + specks > 0.28 * len(words)


def _is_well_formed(word: str) -> bool:
    if _NUMBER.fullmatch(word) or word in "&=+×%$§<>/" or _CASELESS.search(word):
        return True
    for part in _JOINERS.split(word):
        if not part.isascii():
            part = "".join(char for char in part if unicodedata.category(char)[0] != "M")
        cased = part[1:] in (part[1:].lower(), part[1:].upper()) or part.startswith(("Mc", "Mac"))
        mute = len(part) > 3 and part.isascii() and not re.search("[aeiouyrl]", part, re.I)
        if part and not part.isdigit() and (not part.isalpha() or not cased or mute):
            return False
    return True


def _unmapped(layer: TextLayer, text: str) -> str:
    """Many fonts without a map happen to use ASCII's codes, so the text must look wrong too."""
    if layer.glyph_count > 1.3 * len(layer.text) + 10:
        return "no Unicode map"
    if 2 * sum(spot.unmapped for spot in layer.samples) > len(layer.samples):
        words = [token.strip(_EDGE_MARKS) for token in text.split()[:300]]
        if 2 * sum(not (word.isascii() and _is_well_formed(word)) for word in words) > len(words):
            return "no Unicode map"
    return ""


def _incomplete(layer: TextLayer, text: str) -> str:
    """A stamp, a watermark or a header may be all the text of a page that shows much more."""
    if len(set(text.splitlines())) > 12:
        return ""
    spots = [spot for spot in layer.samples if spot.on_page]
    if not spots:
        return "no text layer"
    inner = sum(0.1 < spot.y < 0.9 and spot.direction != SLANTED for spot in spots) / len(spots)
    amount = inner * sum(map(len, set(text.splitlines())))
    width, height = layer.page.get_size()
    # A slide often has a few true lines over a picture; an upright page seldom has.
    if layer.image_share > 0.85 and amount < (120 if width > height or layer.is_scan else 300):
        return "only a stamp or watermark over an image"
    if layer.image_share > 0.3 and amount < 15:
        return "only a stamp or watermark over an image"
    if layer.outline_count > 100 and amount < 15:
        return "text drawn as outlines"
    return ""
