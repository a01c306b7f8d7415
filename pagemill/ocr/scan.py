"""Reads a scan, which has no objects: sets it upright, and finds its words, rules and pictures."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import median
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pagemill.common.messages import plural
from pagemill.document import Doubt, Reading
from pagemill.document.geometry import Box
from pagemill.document.wording import opens_figure_caption
from pagemill.layout.reading import to_reading
from pagemill.layout.redactions import with_redactions, without_bars
from pagemill.ocr.lines import advice, legibility, read_lines, usable_packs
from pagemill.ocr.perspective import Floats, Perspective, find_perspective
from pagemill.ocr.recognizer import Grey, Strip, cut_out, detect
from pagemill.ocr.words import ReadLine, in_reading_order, place_words, placed_words
from pagemill.pdf.opencv import cv2
from pagemill.pdf.pixels import Pixels
from pagemill.pdf.separations import Separations
from pagemill.pdf.sheet import Rule, Sheet
from pagemill.pdf.textlayer import TextLayer

if TYPE_CHECKING:
    from PIL.Image import Image

_LEGIBLE = 0.85
_BENT = "the page is curved or creased, so words may be in the wrong rows"

_DETECT_PIXELS = 900_000
_MAX_DETECT_PIXELS = 5_000_000
_MAX_PIXELS = 24_000_000
_LEAST_SKEW = 0.4  # degrees
_SMALL_PRINT = 10  # pixels of line height, under which the detector merges and misses lines

_CELLS = 4  # to an em
_INK = 45  # darker than the paper, of 255
_LEAST_SIDE = 3  # ems
_SOLID = 0.7  # of its box: the ink of a photograph, which no signature, stamp or grid has
_MOST_WORDS = 3  # that OCR may imagine in a photograph


class Scan(NamedTuple):
    sheet: Sheet
    sure_share: float  # of its text, that was read with confidence
    unread: list[Box]  # the lines that have writing which was not read, on the sheet
    is_bent: bool = False  # its lines could not be made level


def read_scan(image: "Image", *, keep_margins: bool, languages: Sequence[str] = ()) -> Reading:
    scan = read_sheet(image, usable_packs(languages))
    words = placed_words(scan.sheet)
    reading = to_reading(scan.sheet, "ocr", keep_margins=keep_margins)
    reading.words = in_reading_order(words, reading.blocks)
    own = doubt_about(scan, languages) or ("" if reading.text else "OCR found no text")
    if own:
        unread = [Doubt("ocr", own, scan.sheet.displayed(box)) for box in scan.unread]
        reading.doubts[:0] = unread or [Doubt("ocr", own)]
    if scan.is_bent:
        reading.doubts.append(Doubt("order", _BENT))
    return reading


def doubt_about(scan: Scan, languages: Sequence[str]) -> str:
    remedy = advice(languages) if scan.unread else ""
    if scan.sure_share < _LEGIBLE:
        return f"OCR was sure of only {scan.sure_share:.0%} of the text{remedy}"
    lines = plural(len(scan.unread), "line")
    return f"OCR could not read all of {lines}{remedy}" if scan.unread else ""


def read_sheet(image: "Image", packs: Sequence[str]) -> Scan:
    """`packs` are Tesseract's, for the scripts that the built-in models lack."""
    shrink = math.ceil(math.sqrt(image.width * image.height / _MAX_PIXELS))
    shrink = max(shrink, math.ceil(max(image.size) / 30_000))
    page: Grey = np.asarray(image.convert("L").reduce(shrink))
    strips = _find_strips(page)
    if not strips:
        return Scan(Sheet(image.width, image.height, [], scanned=True), 1, [])
    rotation, skew = _orientation(page, strips, packs)
    photo = page
    page, strips = _straighten(page, strips, rotation + skew)
    view = find_perspective(page, strips)
    if view.matrix is not None:
        matrix = view.matrix @ _turning(photo, rotation + skew)[0]
        flags, border = cv2.INTER_CUBIC, cv2.BORDER_REPLICATE
        flat = cv2.warpPerspective(photo, matrix, view.size, flags=flags, borderMode=border)
        if found := _find_strips(flat):
            page, strips = _straighten(flat, found, 0)
        else:
            view = Perspective(is_bent=True)
    height = median(strip.height for strip in strips)
    cleared = without_bars(page, height / 2)
    unit = 12 / height  # the layout's tolerances are in points
    scan = to_scan(cleared, read_lines(cleared, strips, packs), unit)
    scan.sheet.rotation, scan.sheet.skew = rotation, math.sin(math.radians(skew))
    if view.matrix is not None:
        upright, (across, down) = _turning(photo, rotation)
        back = np.diag([1 / across, 1 / down, 1]) @ upright @ np.linalg.inv(matrix)
        scan.sheet.perspective = (back @ np.diag([1 / unit, 1 / unit, 1])).tolist()
    sheet = with_redactions(with_pictures(scan.sheet, cleared), page)
    return scan._replace(sheet=sheet, is_bent=view.is_bent)


def read_region(image: Grey, zoom: float, packs: Sequence[str]) -> tuple[Grey, list[ReadLine]]:
    """The image with its skew undone, and its lines, which are looked for at `zoom`."""
    strips = detect(image, zoom)
    slopes = [s.angle for s in strips if s.length > 2.5 * s.height and abs(s.angle) < 45]
    skew = median(slopes or [0])
    image, strips = _straighten(image, strips, skew if abs(skew) > _LEAST_SKEW else 0)
    return image, read_lines(image, strips, packs)


def to_scan(page: Grey, lines: list[ReadLine], unit: float) -> Scan:
    """Places the lines that were read on an upright image, with `unit` points to a pixel."""
    height, width = page.shape
    words = place_words([line for line in lines if line.is_legible], width, height, unit)
    rules = _rules(page, median(line.strip.height for line in lines), unit)
    sheet = Sheet(width * unit, height * unit, words.pop(0, []), rules, turned=words, scanned=True)
    sure = sum(line.length for line in lines if line.is_sure) / sum(x.length for x in lines)
    return Scan(sheet, sure, [x.strip.box.scaled(unit) for x in lines if x.has_unread_ink])


def _find_strips(page: Grey) -> list[Strip]:
    scale = min(math.sqrt(_DETECT_PIXELS / page.size), 2, 8000 / max(page.shape))
    strips = detect(page, scale)
    height = median(strip.height for strip in strips) * scale if strips else _SMALL_PRINT
    if height < _SMALL_PRINT:
        wanted = scale * 1.5 * _SMALL_PRINT / height
        return detect(page, min(wanted, math.sqrt(_MAX_DETECT_PIXELS / page.size)))
    return strips


def _orientation(page: Grey, strips: list[Strip], packs: Sequence[str]) -> tuple[int, float]:
    """The counter-clockwise turn that sets the page upright, and the skew that is left."""
    long = [strip for strip in strips if strip.length > 2.5 * strip.height]
    sideways = sum(strip.length * (1 if strip.angle > 45 else -1) for strip in long) > 0
    lines = sorted((s for s in long if (s.angle > 45) == sideways), key=lambda s: -s.length)[:30]
    if not lines:
        return 0, 0
    sample = [
        cut_out(page, strip._replace(length=min(strip.length, 9 * strip.height)))
        for strip in lines[:: len(lines) // 5 + 1]
    ]
    scores = legibility(sample + [line[::-1, ::-1] for line in sample], packs)
    forwards, backwards = sum(scores[: len(sample)]), sum(scores[len(sample) :])
    rotation = 90 * sideways + 180 * (backwards > (1 if sideways else 1.15) * forwards)
    angles = [strip.angle for strip in lines if strip.length > 0.6 * lines[0].length]
    return rotation, median(angles) - 90 * sideways


def _turning(page: Grey, angle: float) -> tuple[Floats, tuple[int, int]]:
    """The matrix of a counter-clockwise turn, and the size of the page after it."""
    height, width = page.shape
    size = (height, width) if round(angle / 90) % 2 else (width, height)
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), angle, 1)
    matrix[:, 2] += (size[0] - width) / 2, (size[1] - height) / 2
    return np.vstack([matrix, [0, 0, 1]]), size


def _straighten(page: Grey, strips: list[Strip], angle: float) -> tuple[Grey, list[Strip]]:
    turning, size = _turning(page, angle)
    matrix = turning[:2]
    if angle:
        paper = (float(np.median(page[::8, ::8])),)
        page = cv2.warpAffine(page, matrix, size, flags=cv2.INTER_CUBIC, borderValue=paper)
    moved = []
    for strip in strips:
        x, y = (matrix @ (strip.x, strip.y, 1)).tolist()
        length, tall, slope = strip.length, strip.height, (strip.angle - angle + 45) % 180 - 45
        if slope > 45 and length < 2 * tall:  # a narrow letter on its own
            length, tall, slope = tall, length, 0
        elif slope > 45:  # a label that reads upwards
            slope -= 180
        moved.append(Strip(x, y, length, tall, slope if length > 2 * tall else 0))
    return page, moved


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


def with_pictures(sheet: Sheet, image: Pixels) -> Sheet:
    """`image` shows the whole sheet, in grey. Line art is a figure only under a caption."""
    if not sheet.words:
        return sheet
    unit = sheet.width / image.shape[1]
    step = max(round(median(word.size for word in sheet.words) / unit / _CELLS), 1)
    middles = slice(step // 2, None, step)
    darkest = cv2.erode(image, np.ones((step, step), np.uint8))[middles, middles]
    ink = (darkest < np.percentile(darkest, 80) - _INK).view(np.uint8)
    cell = step * unit
    for word in sheet.words:
        x0, y0, x1, y1 = (max(round(edge / cell), 1) for edge in word.rect)
        ink[y0 - 1 : y1 + 1, x0 - 1 : x1 + 1] = 0
    joined = cv2.morphologyEx(ink, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    photographs, drawings = list[Box](), list[Box]()
    for x, y, width, height, area in cv2.connectedComponentsWithStats(joined)[2][1:].tolist():
        is_shadow = 0 in (x, y, ink.shape[1] - x - width, ink.shape[0] - y - height)
        if min(width, height) > _LEAST_SIDE * _CELLS and not is_shadow:
            box = Box(x, y, x + width, y + height).scaled(cell)
            is_solid = area > _SOLID * width * height
            is_bare = sum(map(box.holds, sheet.words)) <= _MOST_WORDS
            (photographs if is_solid and is_bare else drawings).append(box)
    return replace(sheet, images=photographs, unsure_images=drawings)


def with_captioned_pictures(sheet: Sheet, layer: TextLayer, page: Separations) -> Sheet:
    """For the sheet of an earlier OCR. Pictures are sought only if a line may be a caption."""
    if not any(map(opens_figure_caption, layer.text.splitlines())):
        return sheet
    return with_pictures(sheet, np.ascontiguousarray(np.rot90(page.backdrop, -sheet.quarters)))
