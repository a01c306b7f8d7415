"""Evens out the text layer of a scan, which follows the skew of the paper and guesses at sizes."""

from dataclasses import replace
from itertools import pairwise
from statistics import median

from pagemill.document.geometry import Sheet


def levelled(sheet: Sheet) -> Sheet:
    slopes = [
        (right.base - left.base) / (right.x0 - left.x0)
        for left, right in pairwise(sheet.words)
        if right.x0 > left.x0 + left.size and abs(right.base - left.base) < 0.4 * left.size
    ]
    if len(slopes) < 10:
        return sheet
    slope, usual = median(slopes), median(word.size for word in sheet.words)
    words = []
    for word in sheet.words:
        across = slope * (word.y - sheet.height / 2)
        base = word.base - slope * (word.x0 - sheet.width / 2)
        size = usual if 0.88 < word.size / usual < 1.17 else word.size
        level = replace(word, size=size, base=base, y0=base - 0.78 * size, y1=base + 0.2 * size)
        level.x0, level.x1 = word.x0 + across, word.x1 + across
        words.append(level)
    return replace(sheet, words=words, skew=slope)
