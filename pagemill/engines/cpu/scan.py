"""OCR: sets a picture of a page upright, and reads it into placed words and rules."""

import math
from itertools import groupby
from statistics import fmean, median

import cv2
import numpy as np
from PIL.Image import Image

from pagemill.engines.cpu.recognizer import Grey, Letter, Strip, cut_out, detect, recognize
from pagemill.pdf.textshapes import Rule, Sheet, Word

_DETECT_PIXELS = 900_000
_MAX_DETECT_PIXELS = 5_000_000
_MAX_PIXELS = 24_000_000
_SMALL_PRINT = 10  # pixels of line height, under which the detector merges and misses lines
_SQUEEZE = 0.7
_SURE = 0.93


def read_sheet(image: Image) -> tuple[Sheet, float]:
    """The page's words, and the share of its letters that were read with confidence."""
    shrink = math.ceil(math.sqrt(image.width * image.height / _MAX_PIXELS))
    page: Grey = np.asarray(image.convert("L").reduce(max(shrink, math.ceil(max(image.size) / 30_000))))
    strips = _find_strips(page)
    if not strips:
        return Sheet(image.width, image.height, [], scanned=True), 1
    rotation, skew = _orientation(page, strips)
    page, strips = _straighten(page, strips, rotation + skew)
    em = median(strip.height for strip in strips)
    unit = 12 / em  # the layout's tolerances are in points
    words: list[Word] = []
    sure = total = 0.0
    for strip in sorted(strips, key=lambda strip: strip.y):
        line = cut_out(page, strip)
        letters = _read(line)
        confidence = _confidence(letters)
        weight = strip.length / strip.height
        total += weight
        sure += weight * (confidence > 0.88)
        if confidence > (0.5 if len(letters) > 3 else 0.75):
            words += _words(letters, line, strip, unit, len(words))
    _even_sizes(words)
    height, width = page.shape
    sheet = Sheet(width * unit, height * unit, words, _rules(page, em, unit), scanned=True)
    sheet.rotation = rotation
    return sheet, sure / total


def _find_strips(page: Grey) -> list[Strip]:
    scale = min(math.sqrt(_DETECT_PIXELS / page.size), 2, 8000 / max(page.shape))
    strips = detect(page, scale)
    height = median(strip.height for strip in strips) * scale if strips else _SMALL_PRINT
    if height < _SMALL_PRINT:
        wanted = scale * 1.5 * _SMALL_PRINT / height
        return detect(page, min(wanted, math.sqrt(_MAX_DETECT_PIXELS / page.size)))
    return strips


def _orientation(page: Grey, strips: list[Strip]) -> tuple[int, float]:
    """The counter-clockwise turn that sets the page upright, and the skew that is left."""
    long = [strip for strip in strips if strip.length > 2.5 * strip.height]
    sideways = sum(strip.length * (1 if strip.angle > 45 else -1) for strip in long) > 0
    lines = sorted((s for s in long if (s.angle > 45) == sideways), key=lambda s: -s.length)[:30]
    if not lines:
        return 0, 0
    forwards = backwards = 0.0
    for strip in lines[:: len(lines) // 5 + 1]:
        line = cut_out(page, strip._replace(length=min(strip.length, 9 * strip.height)))
        forwards += sum(letter.confidence**4 for letter in recognize(line))
        backwards += sum(letter.confidence**4 for letter in recognize(line[::-1, ::-1]))
    rotation = 90 * sideways + 180 * (backwards > (1 if sideways else 1.15) * forwards)
    return rotation, median(strip.angle for strip in lines) - 90 * sideways


def _straighten(page: Grey, strips: list[Strip], angle: float) -> tuple[Grey, list[Strip]]:
    height, width = page.shape
    size = (height, width) if round(angle / 90) % 2 else (width, height)
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), angle, 1)
    matrix[:, 2] += (size[0] - width) / 2, (size[1] - height) / 2
    if angle:
        paper = (float(np.median(page[::8, ::8])),)
        page = cv2.warpAffine(page, matrix, size, flags=cv2.INTER_CUBIC, borderValue=paper)
    moved = []
    for strip in strips:
        x, y = (matrix @ (strip.x, strip.y, 1)).tolist()
        length, tall, slope = strip.length, strip.height, (strip.angle - angle + 45) % 180 - 45
        if slope > 45:  # a narrow letter on its own, or a label that reads upwards
            length, tall, slope = (tall, length, 0) if length < 2 * tall else (length, tall, slope - 180)
        moved.append(Strip(x, y, length, tall, slope if length > 2 * tall else 0))
    return page, moved


def _read(line: Grey) -> list[Letter]:
    """Most print reads as well when narrowed, which is cheaper; the rest gets a second look."""
    if line.shape[1] < 5 * line.shape[0]:
        return recognize(line)
    letters = recognize(line, _SQUEEZE)
    if _confidence(letters) < _SURE:
        return max(letters, recognize(line), key=_confidence)
    return letters


def _confidence(letters: list[Letter]) -> float:
    return fmean([letter.confidence for letter in letters if letter.text != " "] or [0])


def _words(letters: list[Letter], line: Grey, strip: Strip, unit: float, order: int) -> list[Word]:
    """The recognizer says roughly where each letter is; the ink says where each word ends."""
    ink = cv2.threshold(line, 0, 1, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)[1]
    ink = 1 - ink if ink.mean() > 0.5 else ink
    height, width = ink.shape
    inked = np.flatnonzero(ink[height // 4 : height - height // 5].any(axis=0))
    groups = [list(group) for space, group in groupby(letters, lambda x: x.text == " ") if not space]
    size, base = _size(ink, letters)
    size, base = size * unit, (strip.y - height / 2 + base) * unit
    words = []
    for at, group in enumerate(groups):
        start, end = group[0].at * width, group[-1].at * width
        low = max(start - 0.45 * height, (groups[at - 1][-1].at * width + start) / 2 + 1) if at else 0
        high = width
        if at + 1 < len(groups):
            high = min(end + 0.45 * height, (groups[at + 1][0].at * width + end) / 2 - 1)
        own = inked[(inked >= low) & (inked <= high)]
        x0, x1 = (int(own[0]), int(own[-1]) + 1) if len(own) else (start - 1, end + 1)
        if abs(strip.angle) > 45:
            x0, x1 = width / 2 + at * height / len(groups), width / 2 + (at + 0.9) * height / len(groups)
        left = strip.x - width / 2
        box = (left + x0) * unit, base - 0.78 * size, (left + x1) * unit, base + 0.2 * size
        text = "".join(letter.text for letter in group)
        words.append(Word(*box, text, size, base, order + at, spaced=True))
    return words


def _size(ink: Grey, letters: list[Letter]) -> tuple[float, float]:
    """The line's font size and baseline, in pixels, from the band in which its ink is densest."""
    rows = ink.sum(axis=1)
    dense = rows >= 0.4 * rows.max()
    bands = [[at for at, _ in group] for on, group in groupby(enumerate(dense), lambda x: x[1]) if on]
    band = max(bands, key=len)
    text = "".join(letter.text for letter in letters).replace(" ", "")
    small = sum(char.islower() for char in text) > 0.5 * len(text)
    size = len(band) / (0.49 if small else 0.7 if text.isascii() else 0.85)
    if len(text) < 8 or not 0.55 * len(rows) < size < 1.3 * len(rows):
        return 0.8 * len(rows), 0.75 * len(rows)
    return size, band[-1] + 1


def _even_sizes(words: list[Word]) -> None:
    """Sizes near the usual one differ from it only by the error of measuring them."""
    usual = median([word.size for word in words] or [1])
    for word in words:
        if 0.84 * usual < word.size < 1.25 * usual:
            word.size = usual
            word.y0, word.y1 = word.base - 0.78 * usual, word.base + 0.2 * usual


def _rules(page: Grey, em: float, unit: float) -> list[Rule]:
    ink = cv2.adaptiveThreshold(page, 1, cv2.ADAPTIVE_THRESH_MEAN_C, cv2.THRESH_BINARY_INV, 31, 25)
    rules = []
    for shape in ((1, int(3 * em) | 1), (int(1.6 * em) | 1, 1)):
        level = shape[0] == 1
        thickened = cv2.dilate(ink, np.ones((3, 1) if level else (1, 3), np.uint8))
        found = cv2.morphologyEx(thickened, cv2.MORPH_OPEN, np.ones(shape, np.uint8))
        for x, y, width, height, area in cv2.connectedComponentsWithStats(found)[2][1:].tolist():
            if area / max(width, height) < 0.3 * em and min(width, height) < 0.7 * em:
                rules.append(Rule(x * unit, y * unit, (x + width) * unit, (y + height) * unit))
    return rules
