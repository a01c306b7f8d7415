"""Finds rows of letter-like marks in an image, at a fiftieth of the cost of OCR's own detector."""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from pagemill.document.geometry import Box
from pagemill.pdf.png import Pixels

# Lengths are in pixels, of which there are about two to a point.
_WIDEST_STROKE = 15
_CONTRAST, _UNEVEN = 50, 35  # differences in shade, of 255
_LEAST_HEIGHT, _MOST_HEIGHT = 5, 110
_LEVEL_RULE, _PLUMB_RULE = 61, 91
_WORD_GAP, _LETTER_GAP = 1.3, 0.3  # in the heights of letters
_MOST_MARKS = 12_000
_LEAST_LETTERS = 3
_LEAST_INK = 40


class LetterRow(NamedTuple):
    box: Box
    height: float  # of its usual mark
    letters: float  # about how many
    ink: int  # pixels
    sideways: bool


class Lettering(NamedTuple):
    rows: list[LetterRow]
    strokes: NDArray[np.uint8]  # 1 where there is any thin mark, letter or not, but for rules


def find_lettering(image: Pixels) -> Lettering:
    kernel = np.ones((_WIDEST_STROKE, _WIDEST_STROKE), np.uint8)
    level: list[LetterRow] = []
    sideways: list[LetterRow] = []
    thin = [cv2.morphologyEx(image, cv2.MORPH_BLACKHAT, kernel) > _CONTRAST]
    # The gaps between dark letters are light marks too, so light ones need a dark ground.
    ground = cv2.blur(image, (31, 31)) < 150
    if ground.any():
        light = cv2.morphologyEx(image, cv2.MORPH_TOPHAT, kernel) > _CONTRAST
        thin.append(light & ground)
    strokes = [_without_rules(mask) for mask in thin]
    for with_rules, mask in zip(thin, strokes, strict=True):
        if cv2.countNonZero(mask) >= _LEAST_INK:
            count, labels, stats, _ = cv2.connectedComponentsWithStats(mask)
            rules = cv2.dilate(with_rules.view(np.uint8) - mask, np.ones((3, 3), np.uint8))
            on_rule = np.isin(np.arange(count), labels[rules > 0])
            marks = np.column_stack([stats, on_rule])[1:]
            level += _rows(marks, sideways=False)
            sideways += _rows(marks[:, [1, 0, 3, 2, 4, 5]], sideways=True)
    # Letters of neighbouring lines also make rows the other way.
    rows = max(level, sideways, key=lambda rows: sum(row.letters for row in rows))
    inked = cv2.dilate(np.maximum.reduce(thin).view(np.uint8), np.ones((3, 3), np.uint8))
    rows = [row for row in _best(rows) if _has_plain_ground(row.box, image, inked)]
    return Lettering(rows, np.maximum.reduce(strokes))


def _has_plain_ground(box: Box, image: Pixels, inked: NDArray[Any]) -> bool:
    """Print has paper between its letters, which the shapes in a photograph have not."""
    place = slice(int(box.y0), int(box.y1)), slice(int(box.x0), int(box.x1))
    ground = np.sort(image[place][inked[place] == 0])
    if len(ground) < 0.15 * box.width * box.height:  # small print, which leaves little to see
        return True
    return bool(ground[3 * len(ground) // 4] - ground[len(ground) // 4] < _UNEVEN)


def _without_rules(marks: NDArray[Any]) -> NDArray[np.uint8]:
    mask: NDArray[Any] = marks.view(np.uint8)
    level, plumb = (
        cv2.morphologyEx(mask, cv2.MORPH_OPEN, np.ones(shape, np.uint8), borderValue=0)
        for shape in ((1, _LEVEL_RULE), (_PLUMB_RULE, 1))
    )
    return np.asarray(mask > np.maximum(level, plumb)).view(np.uint8)


def _rows(marks: NDArray[Any], *, sideways: bool) -> list[LetterRow]:
    """A mark is a letter or, at a low resolution, a word.

    Each has its left, top, width, height and ink, and whether it touches a rule.
    """
    _, _, width, height, ink, _ = marks.T
    letter_like = (
        (height >= _LEAST_HEIGHT)
        & (height <= _MOST_HEIGHT)
        & (width < 8 * height)
        & (ink > 0.12 * width * height)
    )
    marks = marks[letter_like][:_MOST_MARKS]
    if len(marks) < 2:
        return []
    marks = marks[np.argsort(marks[:, 0], kind="stable")]
    lefts, tops, widths, heights = (marks[:, at].astype(np.int32) for at in range(4))
    rights, bottoms = lefts + widths, tops + heights
    reach = np.searchsorted(
        lefts, rights + (_LETTER_GAP if sideways else _WORD_GAP) * heights
    ).tolist()
    chains = list(range(len(marks)))
    for at, end in enumerate(reach):
        after = slice(at + 1, end)
        shared = np.minimum(bottoms[after], bottoms[at]) - np.maximum(tops[after], tops[at])
        abreast = shared > 0.45 * np.maximum(heights[after], heights[at])
        if abreast.any():
            chains[at + 1 + int(abreast.argmax())] = chains[at]
    members: dict[int, list[int]] = {}
    for at, chain in enumerate(chains):
        members.setdefault(chain, []).append(at)
    rows = (_row(marks[chain], sideways) for chain in members.values() if len(chain) > 1)
    return [row for row in rows if row]


def _row(marks: NDArray[Any], sideways: bool) -> LetterRow | None:
    lefts, tops, widths, heights, ink, on_rule = marks.T
    height = float(np.median(heights))
    letters = float(np.maximum(widths / height / 0.9, 1).sum())
    x0, y0 = int(lefts.min()), int(tops.min())
    x1, y1 = int((lefts + widths).max()), int((tops + heights).max())
    solid = ink.sum() > 0.8 * (widths * heights).sum()  # bars, dashes and dots
    # A pattern, or a diagram's row of pins, repeats one mark.
    like_usual = np.abs(marks[:, 2:5] - np.median(marks[:, 2:5], axis=0)) <= (
        1,
        1,
        0.12 * ink.max(),
    )
    uniform = like_usual.all(axis=1).mean() > (0.99 if len(marks) < 6 else 0.75)
    wired = on_rule.mean() > 0.6 and (sideways or len(marks) < 7)  # but for underlined words
    if letters < _LEAST_LETTERS or solid or uniform or wired or x1 - x0 < 1.6 * height:
        return None
    box = Box(y0, x0, y1, x1) if sideways else Box(x0, y0, x1, y1)
    return LetterRow(box, height, letters, int(ink.sum()), sideways)


def _best(rows: list[LetterRow]) -> list[LetterRow]:
    """Of rows in one place, such as letters and the gaps between them, the longest stays."""
    rows = sorted(rows, key=lambda row: -row.letters)
    if not rows:
        return []
    edges = np.array([row.box.rect for row in rows], np.intp)
    taken = np.zeros(edges[:, [3, 2]].max(axis=0), np.bool_)
    kept = []
    for row, (x0, y0, x1, y1) in zip(rows, edges.tolist(), strict=True):
        if taken[y0:y1, x0:x1].mean() < 0.25:
            taken[y0:y1, x0:x1] = True
            kept.append(row)
    return kept
