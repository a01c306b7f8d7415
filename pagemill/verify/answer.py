"""Checks a model's answer against its page. It runs in a page process.

Without a text layer, all that can be checked is how much writing the page's image holds.
"""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from pagemill.document import Block, Doubt, Reading
from pagemill.ocr.orientation import PRINT, ScanContrast
from pagemill.pdf.opencv import cv2
from pagemill.verify.audit.visible import VisibleLayer
from pagemill.verify.doubts import settled, with_blocks
from pagemill.verify.locating import locate
from pagemill.verify.repair.mend import mend
from pagemill.verify.repair.redactions import mark_redactions
from pagemill.verify.repair.reference import LayerReference

_FAINT = 20  # a contrast with the paper, of 255
# Lengths are in the pixels of a ScanContrast.
_LETTER_HEIGHT = 5, 40
_WORD_GAP = 13
_LINE_SHAPE = 8  # a line of text is at least so many times as long as it is high
_LETTER_SHAPE = 0.9  # width over height, by which letters that touch are counted
_LEAST_INK = 8  # pixels to a letter, in the smallest print

_UNDERCOUNT = 2  # the factor by which letters that run together may be too few
_LEAST_SHARE = 0.7  # of the letters that stand in lines
_SLACK = 300  # letters: headers, footers and labels, which a model may drop or describe
_TAG = re.compile(r"</?[a-z][^<>]*>")
_SYMBOL = re.compile(r"\\[a-zA-Z]+|&#?\w+;")
_SQUARE = re.compile("[\u3040-\u9fff\uac00-\ud7a3]")


class ImageReference(NamedTuple):
    """What is known of a page without a sound text layer."""

    letters: tuple[int, int]  # the fewest and the most that its image can hold: `count_letters`
    blocks: Sequence[Block] = ()  # as OCR reads them. Needed only if the page may be redacted


def check_answer(reading: Reading, page: VisibleLayer | ImageReference, *, repair: bool) -> Reading:
    """The reading with its repairs, doubts and agreement and, from a text layer, its boxes.

    Without `repair` its text stays as it is, and what would have been mended is a doubt.
    Raises Junk if the answer has little to do with the page.
    """
    if isinstance(page, ImageReference):
        reading, printed = check_length(reading, *page.letters), page.blocks
    else:
        reference = LayerReference(page.layer, page)
        has_boxes = any(block.boxes for block in reading.blocks)
        reading = mend(reading, reference, repair=repair)
        reading = with_blocks(reading, locate(reading.blocks, reference, add_figures=not has_boxes))
        printed = reference.redacted
    return settled(mark_redactions(reading, printed, repair=repair))


def count_letters(scan: ScanContrast) -> tuple[int, int]:
    """The fewest, from the marks that stand in lines of text, and the most, with all other ink."""
    grey, contrast = scan
    _, _, marks, middles = cv2.connectedComponentsWithStats((contrast > PRINT).view(np.uint8))
    upright = _in_lines(marks[1:], middles[1:], grey.shape)
    sideways = _in_lines(marks[1:, [1, 0, 3, 2, 4]], middles[1:, ::-1], grey.shape[::-1])
    letters, their_ink = max(upright, sideways)
    faint = np.clip(np.percentile(contrast[::4, ::4], 99.9) / 4, _FAINT, PRINT)
    other_ink = np.count_nonzero(contrast > faint) - their_ink
    return letters, _UNDERCOUNT * letters + int(other_ink) // _LEAST_INK


def check_length(reading: Reading, fewest: int, most: int) -> Reading:
    """The reading with its agreement, and a doubt if it is far too short or too long."""
    described = sum(_letters(block.text) for block in reading.blocks if block.kind == "figure")
    said = _letters(" ".join([reading.text, *reading.margins]))
    reason = ""
    if said < _LEAST_SHARE * fewest and said < fewest - _SLACK:
        reason = f"the answer has {said:,} letters, and the page shows about {fewest:,}"
    elif said - described > most + _SLACK:
        reason = f"the answer has {said:,} letters, and the page has ink for {most:,} at most"
    agreement = min(said / max(fewest, 1), (most + _SLACK) / max(said - described, 1), 1)
    doubts = [Doubt("length", reason)] if reason else []
    return replace(reading, doubts=reading.doubts + doubts, agreement=round(agreement, 4))


def _letters(markdown: str) -> int:
    """An ideograph or a Korean syllable falls into about two marks."""
    text = _SYMBOL.sub("x", _TAG.sub("", markdown))
    return sum(map(str.isalnum, text)) + len(_SQUARE.findall(text))


def _in_lines(
    marks: NDArray[Any], middles: NDArray[Any], shape: tuple[int, ...]
) -> tuple[int, int]:
    """The letters and the ink in lines. Each mark is its left, top, width, height and ink."""
    _, _, width, height, ink = marks.T
    letter_like = (
        (height >= _LETTER_HEIGHT[0])
        & (height <= _LETTER_HEIGHT[1])
        & (width < _LINE_SHAPE * height)
        & (ink < 0.85 * width * height + 2 * height)  # not a bar, nor a box that is filled in
    )
    if not letter_like.any():
        return 0, 0
    _, _, width, height, ink = marks[letter_like].T
    x, y = (middles[letter_like] // 2).astype(int).T
    # At half the size, a bar through each mark's middle joins it to its neighbours in a line.
    joined = np.zeros((shape[0] // 2 + 1, shape[1] // 2 + 1), np.uint8)
    for column, row, reach in np.column_stack([x, y, (width + _WORD_GAP) // 4]).tolist():
        joined[max(row - 1, 0) : row + 1, max(column - reach, 0) : column + reach + 1] = 1
    _, labels, lines, _ = cv2.connectedComponentsWithStats(joined)
    line = lines[labels[y, x]]
    in_line = (2 * line[:, 2] >= _LINE_SHAPE * height) & (line[:, 2] >= _LINE_SHAPE * line[:, 3])
    letters = np.maximum(width / height / _LETTER_SHAPE, 1)
    return int(letters[in_line].sum()), int(ink[in_line].sum())
