"""Which way up a scan is, from a few of its lines, at a small part of the cost of reading it."""

from typing import NamedTuple

import numpy as np

from pagemill.ocr.recognizer import Grey, recognize, resized
from pagemill.pdf.opencv import cv2
from pagemill.pdf.pixels import Pixels

_SIDE = 1288  # the longest side, in pixels, that all lengths here are meant for
_WIDEST_STROKE = 15
PRINT = 60  # the least contrast of print, of 255
_LETTER_GAP = 7
_LINE_HEIGHT = 6, 45
_SAMPLE = 7  # the length of a line that is read, in its heights
_LINES = 4
_LEAST_LETTERS = 5  # to a line, read with confidence, for a page to be turned
_PLAINLY_UPRIGHT = 11  # such letters in one line, which spares the other lines
_CLEARLY = 1.25
_IDEOGRAPHS = "\u3040", "\ud7a3"


class ScanContrast(NamedTuple):
    """A scan at one size, and how far its thin marks stand out from the paper."""

    grey: Grey
    contrast: Grey

    @classmethod
    def of(cls, pixels: Pixels) -> "ScanContrast":
        grey = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        if (scale := _SIDE / max(grey.shape)) != 1:
            grey = resized(grey, scale)
        kernel = np.ones((_WIDEST_STROKE, _WIDEST_STROKE), np.uint8)
        return cls(grey, cv2.morphologyEx(grey, cv2.MORPH_BLACKHAT, kernel))


def find_turn(scan: ScanContrast) -> int:
    """The counter-clockwise turn that sets the page upright. In doubt, it is 0."""
    grey, ink = scan.grey, (scan.contrast > PRINT).view(np.uint8)
    level, plumb = _lines(grey, ink), _lines(np.rot90(grey), np.rot90(ink))
    sideways = len(plumb) > 2 * len(level)
    lines = plumb if sideways else level
    lines = lines[:: len(lines) // _LINES + 1]
    if not sideways and len(_legible(lines[:1])) >= _PLAINLY_UPRIGHT:
        return 0
    forwards = _legible(lines)
    backwards = _legible([line[::-1, ::-1] for line in lines])
    flipped = len(backwards) > _CLEARLY * len(forwards)
    text = backwards if flipped else forwards
    # Chinese, Japanese and Korean are also written downwards, which OCR reads just as well.
    downwards = 2 * sum(_IDEOGRAPHS[0] <= letter <= _IDEOGRAPHS[1] for letter in text) > len(text)
    if len(text) <= _LEAST_LETTERS * len(lines) or (sideways and downwards):
        return 0
    return 90 * sideways + 180 * flipped


def _lines(grey: Grey, ink: Grey) -> list[Grey]:
    """The start of each run of marks that has the shape of a level line of text."""
    gap = np.ones((1, _LETTER_GAP), np.uint8)
    joined = cv2.morphologyEx(np.ascontiguousarray(ink), cv2.MORPH_CLOSE, gap)
    lines = []
    for x, y, width, height, area in cv2.connectedComponentsWithStats(joined)[2][1:].tolist():
        is_line = _LINE_HEIGHT[0] <= height <= _LINE_HEIGHT[1] and width >= _SAMPLE * height
        if is_line and area > width * height / 3:
            pad = height // 4 + 1
            lines.append(grey[max(y - pad, 0) : y + height + pad, x : x + _SAMPLE * height])
    return lines


def _legible(lines: list[Grey]) -> str:
    letters = (letter for line in lines for letter in recognize(np.ascontiguousarray(line)))
    return "".join(letter.text for letter in letters if letter.confidence > 0.9).replace(" ", "")
