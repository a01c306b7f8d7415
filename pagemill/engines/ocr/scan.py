"""OCR: sets a picture of a page upright, and reads it into placed words and rules."""

import math
from statistics import median

import cv2
import numpy as np
from PIL.Image import Image

from pagemill.engines.ocr.recognizer import Grey, Strip, cut_out, detect, recognize
from pagemill.engines.ocr.words import ReadLine, place_words
from pagemill.pdf.textshapes import Rule, Sheet

_DETECT_PIXELS = 900_000
_MAX_DETECT_PIXELS = 5_000_000
_MAX_PIXELS = 24_000_000
_SMALL_PRINT = 10  # pixels of line height, under which the detector merges and misses lines
_AFFORDABLE = 1300  # the length of all lines, in line heights, past which they are narrowed
_NARROWEST = 0.75
_SURE = 0.9


def read_sheet(image: Image) -> tuple[Sheet, float]:
    """The page's words, and the share of its letters that were read with confidence."""
    shrink = math.ceil(math.sqrt(image.width * image.height / _MAX_PIXELS))
    page: Grey = np.asarray(
        image.convert("L").reduce(max(shrink, math.ceil(max(image.size) / 30_000)))
    )
    strips = _find_strips(page)
    if not strips:
        return Sheet(image.width, image.height, [], scanned=True), 1
    rotation, skew = _orientation(page, strips)
    page, strips = _straighten(page, strips, rotation + skew)
    em = median(strip.height for strip in strips)
    unit = 12 / em  # the layout's tolerances are in points
    total = sum(strip.length / strip.height for strip in strips)
    squeeze = min(max(_AFFORDABLE / total, _NARROWEST), 1)
    read = [_read(page, strip, squeeze) for strip in sorted(strips, key=lambda strip: strip.y)]
    sure = sum(x.strip.length / x.strip.height for x in read if x.confidence > _SURE)
    kept = [x for x in read if x.confidence > (0.5 if len(x.letters) > 3 else 0.75)]
    height, width = page.shape
    words = place_words(kept, width, height, unit)
    sheet = Sheet(width * unit, height * unit, words.pop(0, []), _rules(page, em, unit))
    sheet.turned, sheet.rotation, sheet.scanned = words, rotation, True
    sheet.skew = math.sin(math.radians(skew))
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
    angles = [strip.angle for strip in lines if strip.length > 0.6 * lines[0].length]
    return rotation, median(angles) - 90 * sideways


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
            length, tall, slope = (
                (tall, length, 0) if length < 2 * tall else (length, tall, slope - 180)
            )
        moved.append(Strip(x, y, length, tall, slope if length > 2 * tall else 0))
    return page, moved


def _read(page: Grey, strip: Strip, squeeze: float) -> ReadLine:
    """Most print reads as well when narrowed, which is cheaper; the rest gets a second look."""
    image = cut_out(page, strip)
    if abs(strip.angle) > 45:
        ways = (1, image), (3, image[::-1, ::-1])
        tries = [ReadLine(strip, way, recognize(way), quarters) for quarters, way in ways]
        return max(tries, key=lambda line: line.confidence)
    narrowed = squeeze < 1 and strip.length > 5 * strip.height
    line = ReadLine(strip, image, recognize(image, squeeze if narrowed else 1))
    if narrowed and line.confidence < _SURE:
        return max(line, ReadLine(strip, image, recognize(image)), key=lambda x: x.confidence)
    return line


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
