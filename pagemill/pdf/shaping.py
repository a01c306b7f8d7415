"""Undoes what typesetting does to letters: ligatures, loose accents, and vowels out of order."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from itertools import groupby, pairwise

from pagemill.pdf.glyphs import Glyph, GlyphReader
from pagemill.pdf.objects import Point
from pagemill.pdf.scripts import JOINERS, LEFT_VOWELS, LIGATURE_ENDS, RIGHT_TO_LEFT, SHAPED, VIRAMAS

_ACCENTS = dict(
    zip(
        "`´ˆ^˜~¯˘˙¨˚˝ˇ¸˛",
        "\u0300\u0301\u0302\u0302\u0303\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327\u0328",
        strict=True,
    )
)
_ONE_BY_ONE = re.compile(f"[{re.escape(''.join(_ACCENTS))}\u3000-\u9fff]")
_ALEFS = "اأإآٱ"
_LONGEST_LINE = 90  # glyphs; PDFium may hand a line's accents over before or after all its letters


def read_unshaped(reader: GlyphReader, corrections: Mapping[int, str]) -> list[Glyph]:
    characters = reader.characters + "".join(corrections.values())
    # Accents, joined scripts and ideographs set in columns are worked out glyph by glyph.
    in_runs = not (_ONE_BY_ONE.search(characters) or SHAPED.search(characters))
    glyphs = reader.read(corrections, in_runs=in_runs)
    if not any(glyph.text >= "\u0590" and SHAPED.match(glyph.text) for glyph in glyphs):
        return _set_accents(glyphs)
    glyphs, joiners = _take_joiners(_join_ligatures(glyphs))
    glyphs = _set_left_vowels(_set_marks(_set_accents(_join_lam_alef(_drop_echoes(glyphs)))))
    for joiner, (x, y) in joiners + reader.blank_joiners():
        _add_joiner(glyphs, joiner, x, y)
    return glyphs


def _take_joiners(glyphs: list[Glyph]) -> tuple[list[Glyph], list[tuple[str, Point]]]:
    """Right-to-left letters are sorted by their places, and a joiner has no place of its own."""
    joiners = []
    for last, glyph in pairwise(glyphs):
        if glyph.text in JOINERS and glyph.cluster:  # it is among the blank ones
            glyph.text = ""
        elif glyph.text.startswith(JOINERS) and RIGHT_TO_LEFT.search(last.text + glyph.text):
            joiners.append((glyph.text[0], (glyph.x1 if glyph.text[1:] else glyph.x0, glyph.y)))
            glyph.text = glyph.text[1:]
    return [glyph for glyph in glyphs if glyph.text], joiners


def _add_joiner(glyphs: list[Glyph], joiner: str, x: float, y: float) -> None:
    """To the letter that is read before the place where it is set."""

    def distance(glyph: Glyph) -> float:
        return abs((glyph.x0 if RIGHT_TO_LEFT.match(glyph.text) else glyph.x1) - x)

    row = [glyph for glyph in glyphs if glyph.y0 < y < glyph.y1]
    letter = min((glyph for glyph in row if SHAPED.match(glyph.text)), key=distance, default=None)
    if letter and distance(letter) < 0.3 * letter.style.size:
        letter.text += joiner


def _join_ligatures(glyphs: list[Glyph]) -> list[Glyph]:
    """Makes one glyph of the letters that share one.

    PDFium reverses those of a right-to-left ligature, unless it took a presentation form apart.
    Which it did shows in the ligatures that can be read only one way, such as lam-alef.
    """
    groups = [list(group) for _, group in groupby(glyphs, key=lambda glyph: glyph.rect)]
    in_order: Counter[str] = Counter()
    for group in groups:
        in_order[group[0].style.font] += _evidence_of_order(group)
    joined = []
    for group in groups:
        first = group[0]
        if len(group) > 1 and all(SHAPED.match(x.text) or x.text in JOINERS for x in group):
            texts = [glyph.text for glyph in group]
            evidence = _evidence_of_order(group) or in_order[first.style.font]
            if RIGHT_TO_LEFT.search("".join(texts)) and evidence <= 0:
                texts.reverse()
            first.text, group = "".join(texts), [first]
        joined += group
    return joined


def _drop_echoes(glyphs: list[Glyph]) -> list[Glyph]:
    """A cluster's mark may be drawn apart from it, and carry the whole cluster's text again."""
    echoes = set()
    for at, glyph in enumerate(glyphs):
        if len(glyph.text) < 2 or not SHAPED.match(glyph.text):
            continue
        for other in glyphs[max(at - _LONGEST_LINE // 3, 0) : at]:
            if other.text in (glyph.text, glyph.text[::-1]):
                mark, base = sorted((glyph, other), key=lambda x: x.width)
                if mark.width < 0.8 * base.width and base.holds(mark, 0.25 * base.style.size):
                    echoes.add(mark)
    return [glyph for glyph in glyphs if glyph not in echoes]


def _join_lam_alef(glyphs: list[Glyph]) -> list[Glyph]:
    """Some fonts draw it as two glyphs in one place, so that neither is left of the other."""
    for first, second in pairwise(glyphs):
        lam, alef = (first, second) if first.text == "ل" else (second, first)
        if lam.text == "ل" and alef.text and alef.text in _ALEFS:
            slack = 0.15 * lam.style.size
            if lam.x0 - slack < alef.x0 < lam.x1 - slack and abs(alef.y1 - lam.y1) < 4 * slack:
                lam.text, lam.x0 = lam.text + alef.text, min(lam.x0, alef.x0)
                alef.text = ""
    return [glyph for glyph in glyphs if glyph.text]


def _evidence_of_order(group: list[Glyph]) -> int:
    """1 if a ligature's letters come in reading order, -1 if they are reversed, 0 if unknown."""
    first, last = group[0].text, group[-1].text
    if len(group) < 2 or not RIGHT_TO_LEFT.match(first):
        return 0
    if len(group) > 3:  # of the word Allah, which does begin with alef
        return (first == "ا") - (last == "ا")
    ends = [text in LIGATURE_ENDS or _is_mark(text) for text in (first, last)]
    return ends[1] - ends[0]


def _is_mark(text: str) -> bool:
    return unicodedata.category(text[0]) == "Mn"


def _set_accents(glyphs: list[Glyph]) -> list[Glyph]:
    """Puts accents that were drawn as glyphs of their own, as TeX does, on their letters."""
    for at, accent in enumerate(glyphs):
        mark = _ACCENTS.get(accent.text)
        if accent.text >= "\u0590" and RIGHT_TO_LEFT.match(accent.text) and _is_mark(accent.text):
            mark = accent.text
        if not mark:
            continue
        around = [at + 1, at - 1, at - 2, at + 2, *range(at - 3, at - _LONGEST_LINE, -1)]
        around += range(at + 3, at + _LONGEST_LINE) if mark == accent.text else ()
        near = next((n for n in around if 0 <= n < len(glyphs) and _bears(glyphs[n], accent)), None)
        if near is None:
            continue
        letter = glyphs[near]
        letter.text = unicodedata.normalize("NFC", letter.text.replace("ı", "i") + mark)
        if near == at + 1:
            gap = letter.x0 - glyphs[at - 1].x1
            letter.spaced = accent.spaced and not -0.3 < gap / letter.width < 0.15
        accent.text = ""
    return [glyph for glyph in glyphs if glyph.text]


def _bears(letter: Glyph, accent: Glyph) -> bool:
    in_line = letter.y_overlap(accent) > 0.4 * min(accent.height, letter.height)
    is_under = in_line and letter.x0 < accent.x < letter.x1
    return is_under and letter.text[:1].isalpha() and letter.text not in _ACCENTS


def _set_marks(glyphs: list[Glyph]) -> list[Glyph]:
    """Joins each mark to the glyph under it, which PDFium may have followed with the next."""
    joined: list[Glyph] = []
    for glyph in glyphs:
        is_loose = SHAPED.match(glyph.text) and _is_mark(glyph.text) and not glyph.style.direction
        for base in reversed(joined[-_LONGEST_LINE:]) if is_loose else ():
            in_line = glyph.y0 < base.y1 and base.y0 < glyph.y1
            if in_line and base.x0 < glyph.x < base.x1 + 0.2 * base.style.size:
                base.text, base.x1 = base.text + glyph.text, max(base.x1, glyph.x1)
                break
        else:
            joined.append(glyph)
    return joined


def _set_left_vowels(glyphs: list[Glyph]) -> list[Glyph]:
    """Moves vowel signs behind their consonants, on a page that has them as they are drawn."""
    if not _has_vowels_as_drawn(glyphs):
        return glyphs
    placed: list[Glyph] = []
    vowel = ""
    for glyph in glyphs:
        if vowel and unicodedata.category(glyph.text[0]) == "Lo":
            joined = placed[-1]
            is_whole = glyph.text[-1] not in VIRAMAS
            text = joined.text.removesuffix(vowel) + glyph.text
            joined.text, vowel = text + vowel, "" if is_whole else vowel
            joined.x1 = glyph.x1
        else:
            placed.append(glyph)
            vowel = glyph.text if glyph.text[0] in LEFT_VOWELS else ""
    return placed


def _has_vowels_as_drawn(glyphs: list[Glyph]) -> bool:
    """In reading order, no word begins with a vowel sign."""
    return not any(glyph.cluster for glyph in glyphs) and any(
        glyph.text[0] in LEFT_VOWELS and abs(glyph.x0 - last.x1) > 0.2 * glyph.style.size
        for last, glyph in pairwise(glyphs[-1:] + glyphs)
        if not last.x0 < glyph.x0 < last.x1
    )
