"""Tells invisible text that transcribes a picture or outlines from text that is merely hidden."""

from collections import defaultdict
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

import numpy as np

from pagemill.document.geometry import Rect
from pagemill.layout.redactions import dark_areas
from pagemill.ocr.recognizer import knows
from pagemill.pdf.glyph_table import GlyphTable, Mask, Rows
from pagemill.pdf.opencv import cv2
from pagemill.pdf.separations import Separations
from pagemill.verify.audit.hidden import area_of, count_inside, find_hidden, to_cells
from pagemill.verify.audit.spot import read_rect

_EDGE = 40  # a change of shade between neighbouring pixels
_BUSY = 0.12  # the share of a glyph's box that is edges, where the backdrop may be that glyph
_BUSY_GLYPHS = 0.6
_SAMPLES, _SAMPLE_LENGTH = 3, 24
_AGREEMENT = 0.7
_FAINTEST, _FAINTER = 12, 0.25  # a stroke's contrast: in shades, and as a share of the page's
_MIDDLE = 0.6  # of a glyph's size: an earlier OCR places it no closer
_WRITTEN = 0.04  # of that middle
_FEW = 2  # letters, by which a word's place may be off
_MOST_CHECKS = 60  # words that OCR reads on a scan. Beyond that, it had better read the page


class Places(NamedTuple):
    """What the backdrop has where each letter of the layer stands."""

    is_letter: Mask
    is_blank: Mask  # solid or empty
    is_barred: Mask  # solid and dark


def over_writing(glyphs: GlyphTable, page: Separations, inkless: Mask) -> list[Rows]:
    """The inkless runs that lie where the backdrop has fine detail, from end to end."""
    if not (page.has_graphics and inkless.any()):
        return []
    edges = cv2.morphologyEx(page.backdrop, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8)) > _EDGE
    cells = to_cells(glyphs.boxes * page.scale, edges.shape, grow=2)
    busy = count_inside(edges, cells) > _BUSY * area_of(cells)
    runs = [run for run in glyphs.runs(inkless) if busy[run].mean() > _BUSY_GLYPHS]
    if not runs:
        return []
    places = _places(glyphs, page)
    return [run for run in runs if not any(_lacks_ink(x, places) for x in _words(glyphs, run))]


def confirmed(glyphs: GlyphTable, page: Separations, runs: list[Rows]) -> list[Rows]:
    """The runs in those fonts of which OCR sees a sample on the backdrop."""
    fonts: dict[int, list[Rows]] = defaultdict(list)
    for run in runs:
        fonts[int(glyphs.fonts[run[0]])].append(run)
    kept = []
    for group in fonts.values():
        samples = sorted(group, key=len, reverse=True)[:_SAMPLES]
        with page.only(()):
            seen = sum(_is_seen(glyphs, page, run[:_SAMPLE_LENGTH]) for run in samples)
        if 2 * seen >= len(samples):
            kept += group
    return kept


def unseen_on_scan(
    glyphs: GlyphTable, page: Separations, covers: Sequence[Rect]
) -> tuple[Mask, bool]:
    """The words of an earlier OCR whose place is solid or empty, or written over by an annotation.

    With them comes whether the layer is too far out of place to tell: a word is only partly
    there, or those beside a missing one are not where the layer has them.
    """
    unseen = np.zeros(len(glyphs), np.bool_)
    if not len(glyphs):
        return unseen, False
    places, words = _places(glyphs, page), _words(glyphs, np.arange(len(glyphs)))
    annotated = np.zeros_like(unseen)
    for cover in covers:
        annotated |= glyphs.centred_in(cover)
    for word in words:
        unseen[word] = _lacks_ink(word, places) or annotated[word].any()
    if not unseen.any():
        return unseen, False
    inkless, _ = find_hidden(glyphs, page, among=unseen)  # a page's number may be stamped on
    unseen &= inkless
    doubted = [at for at, word in enumerate(words) if unseen[word].any()]
    if len(doubted) > _MOST_CHECKS:
        return unseen, True
    is_misplaced, is_written = False, places.is_letter & ~places.is_blank & ~annotated
    with page.only(()):
        for at in doubted:
            word, beside = words[at], words[max(at - 1, 0) : at + 2]
            is_barred = places.is_barred[word].any()
            if _is_beyond_ocr(glyphs.text(word)):  # so a new reading would be no better
                unseen[word] = is_barred or 2 * is_written[word].sum() < len(word)
            elif not is_barred and _is_seen(glyphs, page, word, exactly=True):
                unseen[word] = False
            elif is_written[word].sum() > _FEW:
                is_misplaced = True
            elif places.is_letter[word].sum() > _FEW and not is_misplaced:
                shown = (x for x in beside if not unseen[x].any() and len(x) > _FEW)
                is_misplaced = not all(_is_seen(glyphs, page, x) for x in shown)
    return unseen, is_misplaced


def _words(glyphs: GlyphTable, rows: Rows) -> list[Rows]:
    return np.split(rows, np.flatnonzero(np.diff(glyphs.word_numbers[rows])) + 1)


def _places(glyphs: GlyphTable, page: Separations) -> Places:
    """Writing is strokes: thin, and darker than what is on both sides. The edge of a bar is not."""
    boxes = glyphs.boxes * page.scale
    sizes = (boxes[:, 2:] - boxes[:, :2]).max(axis=1, keepdims=True)
    usual = float(np.median(sizes))
    width = int(np.clip(0.6 * usual, 5, 31)) | 1
    smooth = cv2.blur(page.backdrop, (2, 2))
    contrast = cv2.morphologyEx(smooth, cv2.MORPH_BLACKHAT, np.ones((width, width), np.uint8))
    middles, reach = (boxes[:, :2] + boxes[:, 2:]) / 2, _MIDDLE / 2 * sizes
    cells = to_cells(np.hstack([middles - reach, middles + reach]), contrast.shape, least=3)
    sample = cells[area_of(cells) > 0][:: len(cells) // 200 + 1].tolist()
    strongest = np.median([contrast[y0:y1, x0:x1].max() for x0, y0, x1, y1 in sample] or [0])
    strokes = contrast > max(_FAINTER * float(strongest), _FAINTEST)
    is_letter = np.array([char.isalnum() for char in glyphs.text(np.arange(len(glyphs)))])
    is_blank = is_letter & (count_inside(strokes, cells) <= _WRITTEN * area_of(cells))
    is_dark = 2 * count_inside(dark_areas(page.backdrop), cells) > area_of(cells)
    return Places(is_letter, is_blank, is_blank & is_dark)


def _lacks_ink(word: Rows, places: Places) -> bool:
    blank, letters = places.is_blank[word].sum(), places.is_letter[word].sum()
    return bool(2 * blank > letters or blank > _FEW or places.is_barred[word].any())


def _is_seen(glyphs: GlyphTable, page: Separations, run: Rows, *, exactly: bool = False) -> bool:
    """Text in a script that OCR lacks has the benefit of the doubt."""
    text = glyphs.text(run).casefold()
    if _is_beyond_ocr(text):
        return True
    letters = read_rect(page, glyphs.hull(run), glyphs.pose(int(run[0])).quarters or 0)
    read = "".join(letter.text for letter in letters).replace(" ", "").casefold()
    if exactly:
        return "".join(filter(str.isalnum, text)) in "".join(filter(str.isalnum, read))
    return SequenceMatcher(None, text, read).ratio() > _AGREEMENT


def _is_beyond_ocr(text: str) -> bool:
    return 2 * sum(char.isalpha() and not knows(char) for char in text) > len(text)
