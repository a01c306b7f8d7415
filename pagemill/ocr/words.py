"""Gives the lines that OCR has read their words' boxes and sizes, and their places on the page."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count, groupby
from statistics import fmean, median

import numpy as np

from pagemill.document import Block
from pagemill.document.geometry import Box, Word, turn
from pagemill.document.page import PlacedWord
from pagemill.document.wording import UNSPACED
from pagemill.layout.lines import split_runs
from pagemill.ocr.recognizer import Grey, Letter, Span, Strip
from pagemill.pdf.opencv import cv2
from pagemill.pdf.scripts import RIGHT_TO_LEFT, as_seen
from pagemill.pdf.sheet import Sheet

SURE = 0.9  # a line's confidence
_SURE_OF_WORDS = 0.7  # Tesseract rates whole words, and more sternly
_WEAK = 0.8  # a letter's confidence
# Ink that no letter accounts for, in line heights: much, or some beside weak letters.
_MUCH_UNREAD, _SOME_UNREAD = 1.3, 0.25
_WORD_UNREAD = 0.75  # where no letter at all was read
_OFF_LETTER = 0.24  # line heights from a usual letter's middle, beyond which ink is another's

_DRIFT = 0.4  # of the type's size, between the baselines of one row


@dataclass(frozen=True, eq=False)
class ReadLine:
    strip: Strip
    image: Grey
    letters: list[Letter]
    quarters: int = 0  # how far its text is turned counter-clockwise
    spans: list[Span] = field(default_factory=list)  # if the recognizer gave its words whole

    @property
    def text(self) -> str:
        words = " ".join(span.text for span in self.spans)
        return words or "".join(letter.text for letter in self.letters).strip()

    @property
    def length(self) -> float:
        """In line heights."""
        return self.strip.length / self.strip.height

    @property
    def is_sure(self) -> bool:
        return self.confidence > (_SURE_OF_WORDS if self.spans else SURE)

    @property
    def is_legible(self) -> bool:
        return self.confidence > (0.5 if len(self.letters) > 3 else 0.75)

    @cached_property
    def has_unread_ink(self) -> bool:
        """The model passes over the letters of a script that it lacks, and is sure of the rest."""
        if self.spans:
            return not self.is_sure
        if self._lacks_accented_letter():
            return True
        ink = _middle_ink(self.image)
        height, width = self.image.shape
        smeared = cv2.dilate(ink, np.ones((1, max(height // 6, 1)), np.uint8))
        unread = smeared.sum(axis=0) > 0.22 * height  # taller than dots and dashes
        letters = [letter for letter in self.letters if letter.text != " "]
        for letter in letters:
            middle, reach = letter.at * width, height * (0.4 * _advance(letter.text) + 0.17)
            unread[max(int(middle - reach), 0) : int(middle + reach) + 1] = False
        weak = sum(letter.confidence < _WEAK for letter in letters)
        is_shaky = weak > max(1, len(letters) / 8)
        if not self.is_legible and not is_shaky:
            return bool(unread.sum() > height * _WORD_UNREAD)
        return bool(unread.sum() > height * (_SOME_UNREAD if is_shaky else _MUCH_UNREAD))

    def _lacks_accented_letter(self) -> bool:
        """Such as ạ, ễ or ώ, which leaves too small a gap to show as unread ink."""
        height, width = self.image.shape
        read = [(x.at * width / height, _advance(x.text)) for x in self.letters if x.text != " "]
        if len(read) < 3 or UNSPACED.search(self.text):
            return False
        return any(
            all(abs(middle - at) > _OFF_LETTER * (advance + 0.5) for at, advance in read)
            for middle in _accented_letters(ink_of(self.image))
            if middle > read[0][0]  # an icon may open the line
        )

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
            parts = as_seen(text)  # the layout takes right-to-left letters one by one
            step = (end - start) / len(parts)
            for at, part in enumerate(parts):
                x0, x1 = ((left + (start + n * step)) * unit for n in (at, at + 1))
                word = Word.on_baseline(part, x0, x1, base, size, next(order), spaced=not at)
                words[line.quarters].append(word)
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


def _middle_ink(image: Grey) -> Grey:
    """Without the bands that the neighbouring lines may reach into."""
    return ink_of(image)[len(image) // 4 : len(image) - len(image) // 5]


def ink_of(image: Grey) -> Grey:
    flags = cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU
    ink: Grey = cv2.threshold(np.ascontiguousarray(image), 0, 1, flags)[1]
    return 1 - ink if ink.mean() > 0.5 else ink


def _accented_letters(ink: Grey) -> list[float]:
    """Where letters have a separate mark close over or under them, in line heights."""
    shapes = cv2.connectedComponentsWithStats(ink)[2][1:, :4] / len(ink)
    left, top, across, down = shapes.T
    middle, foot = left + across / 2, top + down
    is_letter = (down > 0.25) & (across < 1.5 * down) & (top < 0.55) & (foot > 0.55)
    is_mark = (down < 0.25) & (across < 0.4) & (across * down > 0.005)
    is_mark &= (top > 0) & (foot < 1)  # or it may be a tip of the next line
    marks, letters = np.ix_(np.flatnonzero(is_mark), np.flatnonzero(is_letter))
    over, under = top[letters] - foot[marks], top[marks] - foot[letters]
    is_i = across[letters] < 0.6 * down[letters]
    is_close = ((over >= 0) & (over < 0.12) & ~is_i) | ((under >= 0) & (under < 0.12))
    is_its = is_close & (abs(middle[marks] - middle[letters]) < 0.35 * across[letters])
    return list(middle[letters[0][is_its.any(axis=0)]])


def _extents(line: ReadLine) -> Iterator[tuple[str, float, float]]:
    """Each word, with its ends in pixels. Where only letters were placed, the ink tells those."""
    height, width = line.image.shape
    if line.spans:
        yield from ((text, start * width, end * width) for text, start, end, _ in line.spans)
        return
    inked = np.flatnonzero(_middle_ink(line.image).any(axis=0))
    groups = [[*group] for gap, group in groupby(line.letters, lambda x: x.text == " ") if not gap]
    spans = [(group[0].at * width, group[-1].at * width) for group in groups]
    for at, (start, end) in enumerate(spans):
        low, high = 0.0, float(width)
        if at:
            low = max(start - 0.45 * height, (spans[at - 1][1] + start) / 2 + 1)
        if at + 1 < len(spans):
            high = min(end + 0.45 * height, (spans[at + 1][0] + end) / 2 - 1)
        own = inked[(inked >= low) & (inked <= high)].tolist() or [start - 1, end]
        yield "".join(letter.text for letter in groups[at]), own[0], own[-1] + 1


def placed_words(sheet: Sheet) -> list[PlacedWord]:
    page_height = sheet.width if sheet.rotation % 180 else sheet.height
    placed = []
    for quarters, words in {0: sheet.words, **sheet.turned}.items():
        for pieces in _by_rows(words):
            first, last = pieces[0], pieces[-1]
            start = sheet.displayed(Box(first.x0, first.base, first.x0, first.base), quarters)
            end = sheet.displayed(Box(last.x1, first.base, last.x1, first.base), quarters)
            text = "".join(piece.text for piece in reversed(pieces)) + " "
            size = round(first.size / page_height, 4)
            placed.append(PlacedWord(text, start.x0, start.y0, end.x0, end.y0, size))
    return placed


def _by_rows(pieces: list[Word]) -> Iterator[list[Word]]:
    """Each word's pieces, of which only a right-to-left one has several, its last letter first.

    OCR finds the cells of a row in no fixed order.
    """
    words = sorted(split_runs(pieces, lambda _, piece: piece.spaced), key=lambda x: x[0].base)
    for row in split_runs(words, lambda row, x: x[0].base - row[0][0].base > _DRIFT * x[0].size):
        rtl = 2 * sum(bool(RIGHT_TO_LEFT.search(word[0].text)) for word in row) > len(row)
        yield from sorted(row, key=lambda word: word[0].x0, reverse=rtl)


def in_reading_order(words: Sequence[PlacedWord], blocks: Sequence[Block]) -> list[PlacedWord]:
    """By the block that holds each. A row of words runs across columns."""
    boxes = [box for block in blocks for box in block.boxes]

    def rank(word: PlacedWord) -> int:
        baseline = Box(word.x0, word.y0, word.x1, word.y1)
        return next((at for at, box in enumerate(boxes) if box.holds(baseline)), len(boxes))

    return sorted(words, key=rank)
