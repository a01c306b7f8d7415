"""Gives the lines that OCR has read the word boxes and font sizes that the layout needs."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import count, groupby
from statistics import fmean, median
from typing import NamedTuple

import cv2
import numpy as np

from pagemill.engines.ocr.recognizer import Grey, Letter, Strip
from pagemill.pdf.textshapes import Word, turn


class ReadLine(NamedTuple):
    strip: Strip
    image: Grey
    letters: list[Letter]
    quarters: int = 0  # how far its text is turned counter-clockwise

    @property
    def confidence(self) -> float:
        return fmean([letter.confidence for letter in self.letters if letter.text != " "] or [0])


def place_words(
    lines: list[ReadLine], width: int, height: int, unit: float
) -> dict[int, list[Word]]:
    """The words by direction, each upright in its own frame, with `unit` points to a pixel."""
    words: dict[int, list[Word]] = defaultdict(list)
    order = count()
    for line, size in zip(lines, _sizes(lines), strict=True):
        x, y, _, _ = turn((line.strip.x, line.strip.y) * 2, line.quarters, width, height)
        left, base, size = x - line.image.shape[1] / 2, (y + 0.29 * size) * unit, size * unit
        for text, start, end in _extents(line):
            box = (left + start) * unit, base - 0.78 * size, (left + end) * unit, base + 0.2 * size
            words[line.quarters].append(Word(*box, text, size, base, next(order), spaced=True))
    return dict(words)


def _sizes(lines: list[ReadLine]) -> list[float]:
    """A line is larger or smaller than the rest only if its height and its pitch both say so."""
    if not lines:
        return []
    heights = [0.85 * line.strip.height for line in lines]
    pitches = [
        line.strip.length / (0.4 + sum(_advance(x.text) for x in line.letters)) for line in lines
    ]
    long = [at for at, line in enumerate(lines) if len(line.letters) > 20] or range(len(lines))
    usual_height, usual_pitch = (median(values[at] for at in long) for values in (heights, pitches))
    sizes = []
    for height, pitch in zip(heights, pitches, strict=True):
        ratio = median([height / usual_height, pitch / usual_pitch, 1])
        sizes.append((usual_height * usual_pitch) ** 0.5 * (1 if 0.92 < ratio < 1.13 else ratio))
    return sizes


def _advance(char: str) -> float:
    """Roughly, in ems."""
    if char in " ijlt.,;:'!|fr()-":
        return 0.29
    return 1 if char >= "\u2e80" else 0.7 if char.isupper() or char in "mw" else 0.5


def _extents(line: ReadLine) -> Iterator[tuple[str, float, float]]:
    """The recognizer says roughly where each letter is; the ink says where each word ends."""
    ink = cv2.threshold(
        np.ascontiguousarray(line.image), 0, 1, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU
    )[1]
    ink = 1 - ink if ink.mean() > 0.5 else ink
    height, width = ink.shape
    inked = np.flatnonzero(ink[height // 4 : height - height // 5].any(axis=0))
    groups = [
        list(group) for gap, group in groupby(line.letters, lambda x: x.text == " ") if not gap
    ]
    spans = [(group[0].at * width, group[-1].at * width) for group in groups]
    for at, (start, end) in enumerate(spans):
        low, high = 0.0, float(width)
        if at:
            low = max(start - 0.45 * height, (spans[at - 1][1] + start) / 2 + 1)
        if at + 1 < len(spans):
            high = min(end + 0.45 * height, (spans[at + 1][0] + end) / 2 - 1)
        own = inked[(inked >= low) & (inked <= high)].tolist() or [start - 1, end]
        yield "".join(letter.text for letter in groups[at]), own[0], own[-1] + 1
