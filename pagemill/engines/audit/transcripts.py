"""Tells invisible text that transcribes a picture or outlines from text that is merely hidden."""

from collections import defaultdict
from difflib import SequenceMatcher

import cv2
import numpy as np

from pagemill.engines.audit.raster import area_of, count_inside, to_cells
from pagemill.engines.audit.spot import read_rect
from pagemill.engines.ocr.recognizer import knows
from pagemill.pdf.glyph_table import GlyphTable, Mask, Rows
from pagemill.pdf.separations import Separations

_EDGE = 40  # a change of shade between neighbouring pixels
_BUSY = 0.12  # the share of a glyph's box that is edges, where the backdrop may be that glyph
_BUSY_GLYPHS = 0.6
_SAMPLES, _SAMPLE_LENGTH = 3, 24
_AGREEMENT = 0.7


def over_writing(glyphs: GlyphTable, page: Separations, inkless: Mask) -> list[Rows]:
    """The inkless runs that lie where the backdrop has fine detail."""
    if not (page.has_graphics and inkless.any()):
        return []
    edges = cv2.morphologyEx(page.backdrop, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8)) > _EDGE
    cells = to_cells(glyphs.boxes * page.scale, edges.shape, grow=2)
    busy = count_inside(edges, cells) > _BUSY * area_of(cells)
    return [run for run in glyphs.runs(inkless) if busy[run].mean() > _BUSY_GLYPHS]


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


def _is_seen(glyphs: GlyphTable, page: Separations, run: Rows) -> bool:
    """Text in a script that OCR lacks has the benefit of the doubt."""
    text = glyphs.text(run).casefold()
    if 2 * sum(char.isalpha() and not knows(char) for char in text) > len(text):
        return True
    letters = read_rect(page, glyphs.hull(run), glyphs.pose(int(run[0])).quarters or 0)
    read = "".join(letter.text for letter in letters).replace(" ", "").casefold()
    return SequenceMatcher(None, text, read).ratio() > _AGREEMENT
