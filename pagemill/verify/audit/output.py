"""Output against layer: finds the words that the layout dropped, fused or split.

Words are compared by their letters and digits alone, so markup, hyphens and raised numbers make
no difference.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from msgspec.structs import replace

from pagemill.document import Block, BoundingBox, Doubt, Reading
from pagemill.document.geometry import Box, Word
from pagemill.document.inline import plain_text, without_formulas
from pagemill.document.wording import UNSPACED
from pagemill.layout.escaping import escape
from pagemill.layout.lines import Line
from pagemill.pdf.sheet import Sheet
from pagemill.verify.doubts import block_at, quoted

_NOT_ALPHANUMERIC = re.compile(r"[^\w\s]|_")
_BULLETS = "o"
_LONGEST_QUOTE = 40  # characters
_SPACE = 0.2  # ems: a wider gap is surely a space
_OVERLAP = 0.6  # ems

_TOUCHING = 0.13  # ems


class _Token(NamedTuple):
    text: str
    key: str
    box: Box
    size: float
    is_one_size: bool  # the layout may part a whole number from its small fraction
    quarters: int


def check_output(reading: Reading, sheet: Sheet) -> Reading:
    """The reading with what could be put back, and the doubts about the rest."""
    margins = _keys(" ".join(reading.margins))
    body = [_visible(block) for block in reading.blocks if block.kind != "margin"]
    written = Counter(_keys(" ".join(body)) + margins)
    tokens = _tokens(sheet)
    drawn = Counter(token.key for token in tokens)
    lacking, extra = drawn - written, written - drawn
    for key in margins:  # a watermark is given once, however often it is drawn
        del lacking[key]
    doubts = _overprinted(tokens, sheet)
    if not lacking:
        return reading.with_doubts(doubts)
    unmatched = [token for token in tokens if token.key in lacking]
    blocks = _respace(reading.blocks, unmatched, extra, sheet)
    for run in _dropped(unmatched, lacking, extra, reading, sheet):
        text = " ".join(token.text for token in run)
        box = sheet.displayed(Box.around(token.box for token in run), run[0].quarters)
        if block_at(box, reading.blocks) is not None:
            reason = f"words are out of their place: {quote(text)}"
            doubts.append(Doubt("order", reason, box, seen=text))
        blocks = insert(blocks, Block("paragraph", escape(text), (box,)), sheet.rotation)
    return replace(reading, blocks=blocks).with_doubts(doubts)


def insert(blocks: Sequence[Block], new: Block, rotation: int) -> list[Block]:
    """After the nearest block above it, by preference in its own column."""
    place = new.boxes[0].upright(rotation)
    above = [
        (box.x_overlap(place) > 0, box.y0, at)
        for at, block in enumerate(blocks)
        for box in (each.upright(rotation) for each in block.boxes)
        if box.y0 < place.y
    ]
    at = max(above)[2] + 1 if above else 0
    rest = [replace(block, gap="\n\n") for block in blocks[at : at + 1]]
    return [*blocks[:at], new, *rest, *blocks[at + 1 :]]


def quote(text: str) -> str:
    return f'"{quoted(text, _LONGEST_QUOTE)}"'


def _visible(block: Block) -> str:
    text = block.text if block.kind == "code" else plain_text(without_formulas(block.text))
    return " ".join([block.marker + text, *block.labels])


def _keys(text: str) -> list[str]:
    return _NOT_ALPHANUMERIC.sub("", unicodedata.normalize("NFKD", text).casefold()).split()


@lru_cache(maxsize=4096)
def _key(word: str) -> str:
    return "".join(_keys(word))


def _tokens(sheet: Sheet) -> list[_Token]:
    tokens = []
    for pieces, quarters in whole_words(sheet):
        text, box = text_of(pieces), Box.around(pieces) if pieces[1:] else pieces[0]
        if (key := _key(text)) and text not in _BULLETS:
            size = pieces[0].size
            is_one_size = len(pieces) == 1 or all(piece.size == size for piece in pieces)
            tokens.append(_Token(text, key, box, size, is_one_size, quarters))
    return tokens


def _respace(
    blocks: list[Block], unmatched: list[_Token], extra: Counter[str], sheet: Sheet
) -> list[Block]:
    """Parts the words that were fused across a gap, and joins those that were cut in two."""
    faults: list[tuple[str, str, list[_Token]]] = []  # the wrong text, the right one, and where
    for first, second in pairwise(unmatched):
        if first.key + second.key in extra and _stand_apart(first, second):
            fused = first.text + second.text
            faults.append((fused, f"{first.text} {second.text}", [first, second]))
    for token in unmatched:
        if not token.is_one_size or UNSPACED.search(token.text):
            continue
        for head, tail in ((token.text[:at], token.text[at:]) for at in range(1, len(token.text))):
            if _key(head) in extra and _key(tail) in extra:
                faults.append((f"{head} {tail}", token.text, [token]))
    written = "\n".join(block.text for block in blocks)
    for wrong, right, where in faults:
        if wrong not in written:
            continue
        box = sheet.displayed(Box.around(token.box for token in where), where[0].quarters)
        blocks = [_mended(block, wrong, right, box) for block in blocks]
    return blocks


def _overprinted(tokens: list[_Token], sheet: Sheet) -> list[Doubt]:
    """Two numbers that show in one place would be read as one, or as two that both hold."""
    numbers = [token for token in tokens if token.key.isdigit() and not token.quarters]
    numbers.sort(key=lambda token: (round(token.box.y1), token.box.x0))
    return [
        Doubt(
            "overprint",
            f"numbers are printed over each other: {quote(first.text)} and {quote(second.text)}",
            sheet.displayed(Box.around([first.box, second.box])),
            seen=f"{first.text} {second.text}",
        )
        for first, second in pairwise(numbers)
        if _are_level(first, second) and first.box.x_overlap(second.box) > _OVERLAP * first.size
    ]


def _are_level(first: _Token, second: _Token) -> bool:
    return abs(first.box.y1 - second.box.y1) < 0.1 * first.size


def _stand_apart(first: _Token, second: _Token) -> bool:
    """Letter-spaced words and ideographs are joined on purpose, and so are raised numbers."""
    texts = first.text + second.text
    is_spaced_out = len(texts) == 2 and texts.isalpha()
    overlap = first.box.x_overlap(second.box) / first.size
    is_apart = _are_level(first, second) and not -_SPACE < overlap < _OVERLAP
    return is_apart and not is_spaced_out and not UNSPACED.search(texts)


def _mended(block: Block, wrong: str, right: str, place: BoundingBox) -> Block:
    if wrong not in block.text or not any(box.holds(place) for box in block.boxes):
        return block
    mended = re.sub(rf"(?<!\w){re.escape(wrong)}(?!\w)", lambda _: right, block.text, count=1)
    return replace(block, text=mended)


def _dropped(
    unmatched: list[_Token],
    lacking: Counter[str],
    extra: Counter[str],
    reading: Reading,
    sheet: Sheet,
) -> list[list[_Token]]:
    """The words whose very letters the output lacks, in runs that stand together."""
    spare = " ".join(extra.elements())
    deficit = Counter("".join(lacking.elements())) - Counter(spare)
    if not deficit:
        return []
    lost: Counter[str] = Counter()
    for key in sorted(lacking.elements(), key=len, reverse=True):
        if key in spare:
            spare = spare.replace(key, " ", 1)
        elif Counter(key) <= deficit:
            deficit -= Counter(key)
            lost[key] += 1

    def is_covered(token: _Token) -> bool:
        return block_at(sheet.displayed(token.box, token.quarters), reading.blocks) is not None

    # Of a word that the page has several times, the one that no block covers is the lost one.
    chosen = set()
    for token in sorted((token for token in unmatched if token.key in lost), key=is_covered):
        if lost[token.key]:
            lost[token.key] -= 1
            chosen.add(token)
    runs: list[list[_Token]] = []
    for token in filter(chosen.__contains__, unmatched):
        if runs and _are_close(runs[-1][-1], token):
            runs[-1].append(token)
        else:
            runs.append([token])
    return runs


def _are_close(first: _Token, second: _Token) -> bool:
    return first.quarters == second.quarters and first.box.y_overlap(second.box) > -first.size


def whole_words(sheet: Sheet) -> Iterator[tuple[list[Word], int]]:
    """The pieces of each word, which a sheet cuts wherever its style changes, and its turn.

    They come in the order of drawing. A raised or lowered number stays a word of its own.
    Formulas are left out.
    """
    for quarters, words in {0: sheet.words, **sheet.turned}.items():
        pieces: list[Word] = []
        for word in (word for word in words if not word.formula):
            if pieces and not _touch(pieces[-1], word):
                yield pieces, quarters
                pieces = []
            pieces.append(word)
        if pieces:
            yield pieces, quarters


def text_of(pieces: list[Word]) -> str:
    text = "".join([piece.text for piece in pieces])
    return text if text.isascii() else Line.of(pieces).text


def _touch(first: Word, second: Word) -> bool:
    reach = _TOUCHING * first.size
    level = abs(first.base - second.base) < reach
    return level and not second.spaced and abs(first.x_overlap(second)) < reach
