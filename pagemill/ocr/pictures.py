"""Finds the artwork on a scan, which has no objects to tell it by, from the ink that is no word."""

from dataclasses import replace
from statistics import median

import numpy as np

from pagemill.document.geometry import Box
from pagemill.document.wording import opens_figure_caption
from pagemill.pdf.opencv import cv2
from pagemill.pdf.pixels import Pixels
from pagemill.pdf.separations import Separations
from pagemill.pdf.sheet import Sheet
from pagemill.pdf.textlayer import TextLayer

_CELLS = 4  # to an em
_INK = 45  # darker than the paper, of 255
_LEAST_SIDE = 3  # ems
_SOLID = 0.7  # of its box: the ink of a photograph, which no signature, stamp or grid has
_MOST_WORDS = 3  # that OCR may imagine in a photograph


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
