"""Settles a difference between an answer and a text layer by OCR of the spot where it lies."""

import re
from enum import Enum, auto

from rapidfuzz import fuzz
from rapidfuzz.distance import Levenshtein

from pagemill.document import BoundingBox
from pagemill.layout.lines import rows_of
from pagemill.verify.repair.reference import LayerReference, LayerWord
from pagemill.verify.repair.tokens import fold, visible

_OCR_BUDGET = 1500  # letters a page, at about 3 ms each
_SAMPLE = 5  # tokens of a passage that OCR reads, if its layer is trusted
_LEGIBLE = 80  # percent of a spot that OCR must read as the layer does
_LEGIBLE_UNTRUSTED = 97
_CLEAR_LEAD = 0.6  # of the distance between two readings, by which OCR must be nearer to one
_LOOK_ALIKES = str.maketrans("ilosbzg", "1105826")  # in the lower case that `fold` gives
_NOT_LATIN = re.compile("[\u0370-\U0010ffff]")


class Winner(Enum):
    LAYER = auto()
    ANSWER = auto()
    NEITHER = auto()


class TieBreaker:
    """It owns what OCR has read of the page's words."""

    def __init__(self, reference: LayerReference) -> None:
        self._page, self._reference = reference.page, reference
        self._letters_left = _OCR_BUDGET
        self._read: dict[BoundingBox, str] = {}

    def choose(self, printed: range, said: str, *, left: bool, right: bool) -> Winner:
        """Whether the page shows these tokens of the layer, or `said` in their place.

        The token on the `left` or `right` is read too, since OCR needs a word's neighbours to see
        that nothing stands between them.
        """
        page = self._page
        if printed:
            left = left and not _is_beyond_ocr(page.keys[printed.start - 1])
            right = right and not _is_beyond_ocr(page.keys[printed.stop])
        window = range(printed.start - left, printed.stop + right)
        before, after = range(window.start, printed.start), range(printed.stop, window.stop)
        by_layer = fold(page.text(window))
        opening = page.text(before) + visible(page.trail(window[0])) if left else ""
        gap = visible(page.lead(window[-1])) if right and printed else ""
        by_answer = fold(opening + said + gap + page.text(after))
        words = self.locate(window)
        if not words or not (seen := self._ocr(words)):
            return Winner.NEITHER
        whole = fold(" ".join(word.text for word in words))
        other = whole.replace(by_layer, by_answer) if by_layer in whole else by_answer
        if not all(word.trusted for word in words) and _skeleton(whole) == _skeleton(other):
            return Winner.ANSWER
        lead = Levenshtein.distance(seen, other) - Levenshtein.distance(seen, whole)
        clear = max(_CLEAR_LEAD * Levenshtein.distance(whole, other), 1)
        if -lead >= clear and not _is_beyond_ocr(whole):
            return Winner.ANSWER
        return Winner.LAYER if lead >= clear and self._ocr_agrees(seen, words) else Winner.NEITHER

    def shows(self, printed: range) -> bool:
        """Whether a passage that the answer lacks is on the page as the layer has it."""
        pieces = self._page.pieces(printed)
        doubtful = [piece for piece in pieces if not all(w.trusted for w in self._near(piece))]
        if not all(map(self._is_confirmed, doubtful)):
            return False
        longest = max(pieces, key=len)
        starts = range(longest.start, longest.stop, _SAMPLE)[:3]
        samples = (self.locate(range(at, min(at + _SAMPLE, longest.stop))) for at in starts)
        return any(self._ocr_agrees(self._ocr(words), words) for words in samples if words) or (
            not doubtful and _is_beyond_ocr(self._page.text(printed))
        )

    def locate(self, piece: range) -> list[LayerWord]:
        """The words that spell these tokens, or none if they cannot be found."""
        page, near = self._page, self._near(piece)
        wanted = _letters(page.text(piece))
        block = page.segment_of(piece[0]).block
        start = page.tokens[piece[0]].start
        earlier = _letters(visible(page.masked[block][:start])).count(wanted)
        for words in (near, [word for row in rows_of(near) for word in row]):
            owners = [at for at, word in enumerate(words) for _ in _letters(word.text)]
            spelt = "".join(_letters(word.text) for word in words)
            if wanted and (found := list(re.finditer(re.escape(wanted), spelt))):
                begin, end = found[min(earlier, len(found) - 1)].span()
                return words[owners[begin] : owners[end - 1] + 1]
        return []

    def is_one_line(self, piece: range) -> bool:
        return len(_lines_of(self.locate(piece))) == 1

    def _is_confirmed(self, piece: range) -> bool:
        """OCR reads every line of it that has an untrusted word."""
        lines = _lines_of(self.locate(piece))
        unsure = (line for line in lines if not all(word.trusted for word in line))
        return bool(lines) and all(self._ocr_agrees(self._ocr(line), line) for line in unsure)

    def _ocr_agrees(self, seen: str, words: list[LayerWord]) -> bool:
        """OCR may misread a trusted word a little. An untrusted one must match to the digit.

        Agreement with a layer that the same OCR wrote proves nothing.
        """
        text = fold(" ".join(word.text for word in words))
        if all(word.trusted for word in words):
            return fuzz.ratio(seen, text) >= _LEGIBLE
        same_digits = re.findall(r"-?\d", seen) == re.findall(r"-?\d", text)
        is_same = same_digits and fuzz.ratio(seen, text) >= _LEGIBLE_UNTRUSTED
        return is_same and not self._reference.is_own_ocr

    def _near(self, piece: range) -> list[LayerWord]:
        block = self._page.block_of(piece[0])
        boxes = [box.upright(self._reference.rotation) for box in block.boxes]
        return [word for box in boxes for word in self._reference.words if box.holds(word)]

    def _ocr(self, words: list[LayerWord]) -> str:
        """Empty once the page's budget is spent."""
        texts = []
        for line in _lines_of(words):
            box = BoundingBox.around([word.box for word in line])
            if box not in self._read:
                if self._letters_left <= 0:
                    return ""
                self._letters_left -= sum(len(word.text) + 1 for word in line)
                self._read[box] = self._reference.ocr(box)
            texts.append(self._read[box])
        return fold(" ".join(texts))


def _lines_of(words: list[LayerWord]) -> list[list[LayerWord]]:
    """Runs of words that follow each other closely on one line."""
    lines: list[list[LayerWord]] = []
    for word in words:
        last = lines[-1][-1] if lines else None
        if last and last.y_overlap(word) > 0.3 * min(last.height, word.height) and word.x > last.x:
            lines[-1].append(word)
        else:
            lines.append([word])
    return lines


def _skeleton(folded: str) -> str:
    """The same for texts that differ only in look-alikes, which every OCR mixes up alike."""
    return folded.replace("rn", "m").translate(_LOOK_ALIKES)


def _is_beyond_ocr(text: str) -> bool:
    letters = "".join(filter(str.isalpha, text))
    return 2 * len(_NOT_LATIN.findall(letters)) > len(letters)


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, fold(text)))
