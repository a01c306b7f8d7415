"""Where on the displayed page OCR found each word."""

from collections.abc import Iterator, Sequence

from pagemill.document import Block
from pagemill.document.geometry import Sheet, Word
from pagemill.document.page import PlacedWord
from pagemill.layout.reading import displayed_box
from pagemill.pdf.scripts import RIGHT_TO_LEFT

_ROW_DRIFT = 0.4  # of the type's size


def placed_words(sheet: Sheet) -> list[PlacedWord]:
    page_height = sheet.width if sheet.rotation % 180 else sheet.height
    placed = []
    for quarters, words in {0: sheet.words, **sheet.turned}.items():
        for pieces in _by_rows([*_whole_words(words)]):
            first, last = pieces[0], pieces[-1]
            start = displayed_box((first.x0, first.base) * 2, sheet, quarters)
            end = displayed_box((last.x1, first.base) * 2, sheet, quarters)
            text = "".join(piece.text for piece in reversed(pieces)) + " "
            size = round(first.size / page_height, 4)
            placed.append(PlacedWord(text, start.x0, start.y0, end.x0, end.y0, size))
    return placed


def _whole_words(words: Sequence[Word]) -> Iterator[Sequence[Word]]:
    """Only a right-to-left word comes in pieces, with its last letter first."""
    starts = [at for at, word in enumerate(words) if word.spaced or not at]
    for start, end in zip(starts, [*starts[1:], len(words)], strict=False):
        yield words[start:end]


def _by_rows(words: Sequence[Sequence[Word]]) -> Iterator[Sequence[Word]]:
    """OCR finds the cells of a row in no fixed order."""
    rows: list[list[Sequence[Word]]] = []
    for word in sorted(words, key=lambda pieces: pieces[0].base):
        if not rows or word[0].base - rows[-1][0][0].base > _ROW_DRIFT * word[0].size:
            rows.append([])
        rows[-1].append(word)
    for row in rows:
        backwards = 2 * sum(bool(RIGHT_TO_LEFT.search(word[0].text)) for word in row) > len(row)
        yield from sorted(row, key=lambda pieces: pieces[0].x0, reverse=backwards)


def in_reading_order(words: Sequence[PlacedWord], blocks: Sequence[Block]) -> list[PlacedWord]:
    """By the block that holds each. A row of words runs across columns."""
    boxes = [box for block in blocks for box in block.boxes]

    def rank(word: PlacedWord) -> int:
        x, y = (word.x0 + word.x1) / 2, (word.y0 + word.y1) / 2
        holding = (at for at, b in enumerate(boxes) if b.x0 <= x <= b.x1 and b.y0 <= y <= b.y1)
        return next(holding, len(boxes))

    return sorted(words, key=rank)
