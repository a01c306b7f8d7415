"""Cuts a document into chunks that keep to its sections, its sentences and its tables' rows."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

from pagemill.document.inline import formula_spans
from pagemill.document.parts import Part, Place
from pagemill.document.table import Table

if TYPE_CHECKING:
    from pagemill.document.document import Document

DEFAULT_CHUNK_SIZE, LEAST_CHUNK_SIZE = 2000, 50
_GAP = "\n\n"
_PAGE = attrgetter("page")
_LEAST_ROOM = 0.25  # of a chunk: headings that leave less make a chunk of their own
_LOOK_AHEAD = 20  # what follows a full stop tells whether it ends a sentence
_CLOSERS = r"""["'”’»)\]*_」』）]*"""
_ABBREVIATIONS = ("Dr", "Mr", "Mrs", "Ms", "Prof", "St", "No", "Fig", "Eq", "al", "cf", "vs", "pp")
_NO_ABBREVIATION = "".join(rf"(?<!\b{word})" for word in (r"[^\W\d]", *_ABBREVIATIONS))
_SENTENCE_END = re.compile(
    rf"(?:{_NO_ABBREVIATION}\.|[!?…؟۔।]){_CLOSERS}\s+(?![\sa-z])|[。！？]{_CLOSERS}\s*|\n\s*\n"
)
_LONGEST_FORMULA = 2000  # characters, of one in a sentence
_LINE_END, _SPACE = re.compile(r"\n+"), re.compile(r"\s+")


class Chunk(NamedTuple):
    text: str  # Markdown
    section: tuple[str, ...]  # it includes the headings that the chunk begins with
    pages: tuple[int, ...]
    places: tuple[Place, ...]
    start: int  # of the passage in the document's text
    end: int


class _Piece(NamedTuple):
    part: Part
    text: str
    start: int  # in the part's text
    end: int


def split_into_chunks(document: "Document", size: int) -> Iterator[Chunk]:
    """Of at most `size` characters, unless a formula, or a table's row and header, has more."""
    page_starts = [start for start, _ in document.spans]
    numbers = [page.number for page in document.pages]
    for section, parts in _sections(document.parts):
        for pieces in _pack(parts, size):
            if chunk := _chunk(section, pieces, page_starts, numbers):
                yield chunk


def _sections(parts: Sequence[Part]) -> Iterator[tuple[tuple[str, ...], list[Part]]]:
    """A heading that has only a subsection under it begins that subsection."""
    section: tuple[str, ...] = ()
    own: list[Part] = []
    for part in parts:
        if part.kind == "margin" or not (_is_written(part) or part.kind == "figure"):
            continue
        if part.kind == "heading":
            if own and not (own[-1].kind == "heading" and own[-1].level < part.level):
                yield section, own
                own = []
            section = (*part.section, part.title)
        own.append(part)
    if own:
        yield section, own


def _is_written(part: Part) -> bool:
    return part.start is not None and bool(part.text.strip())


def _pack(parts: Sequence[Part], size: int) -> Iterator[list[_Piece]]:
    pieces: list[_Piece] = []
    for part in parts:
        text = _marker(part) + part.text if _is_written(part) else ""
        whole = _Piece(part, text, 0, len(part.text))
        if not text or len(_text([*pieces, whole])) <= size:
            pieces.append(whole)
            continue
        cut = _lead_in(pieces, part)
        room = size - len(_text([*pieces[cut:], whole])) + len(text)
        if room < _LEAST_ROOM * size:
            cut, room = len(pieces), size
        yield pieces[:cut]
        first, *others = [whole] if len(text) <= room else _split(part, room, size)
        *full, pieces = [[*pieces[cut:], first], *([piece] for piece in others)]
        yield from full
    yield pieces


def _lead_in(pieces: Sequence[_Piece], part: Part) -> int:
    """Where those last pieces begin that must stay with the part: headings, or its caption."""

    def leads_in(piece: _Piece) -> bool:
        is_caption = piece.part.kind == "caption" and piece.part.text == part.caption
        return is_caption or piece.part.kind == "heading" or not piece.text

    cut = len(pieces)
    while cut and leads_in(pieces[cut - 1]):
        cut -= 1
    return cut


def _marker(part: Part) -> str:
    return "#" * part.level + " " if part.kind == "heading" else part.marker


def _text(pieces: Sequence[_Piece]) -> str:
    written = [piece for piece in pieces if piece.text]
    gaps = (
        "\n" if before.part.kind == after.part.kind == "list_item" else _GAP
        for before, after in pairwise(written)
    )
    return "".join(gap + piece.text for gap, piece in zip(["", *gaps], written, strict=False))


def _split(part: Part, room: int, size: int) -> Iterator[_Piece]:
    """The first piece has `room`, and the others `size`."""
    if (table := part.table) and table.cells:
        return _split_table(part, table, room, size)
    if part.kind == "formula":
        return iter([_Piece(part, part.text, 0, len(part.text))])
    return _split_text(part, room, size)


def _split_text(part: Part, room: int, size: int) -> Iterator[_Piece]:
    text, marker, start = part.text, _marker(part), 0
    boundaries = (_LINE_END, _SPACE) if part.kind == "code" else (_SENTENCE_END, _LINE_END, _SPACE)
    while start < len(text):
        end = _cut(text, start, max(room - len(marker), 1), boundaries)
        if piece := text[start:end].rstrip():
            yield _Piece(part, marker + piece, start, start + len(piece))
            marker, room = "", size
        start = end


def _cut(text: str, start: int, room: int, boundaries: Sequence[re.Pattern[str]]) -> int:
    """The last boundary that fits, of the first kind that has one. None lies inside a formula."""
    limit = start + room
    if limit >= len(text):
        return len(text)
    formulas = formula_spans(text[start : limit + _LONGEST_FORMULA])
    for boundary in boundaries:
        found = boundary.finditer(text, start, limit + _LOOK_AHEAD)
        found = (each for each in found if not any(each.start() - start in x for x in formulas))
        if ends := [each.end() for each in found if each.start() + len(each[0].rstrip()) <= limit]:
            return ends[-1]
    return next((start + x.stop for x in formulas if room in x), limit)


def _split_table(part: Part, table: Table, room: int, size: int) -> Iterator[_Piece]:
    # Where no row is marked as the header, or all are, the first stands for it.
    height = table.height
    first = table.header_rows if 0 < table.header_rows < height else 1
    header = range(first)
    starts = [0] * (first + 1) + [*(row.start for row in table.rows[first + 1 :]), len(part.text)]

    def html_until(stop: int) -> str:
        return table.excerpt(header, range(first, stop)).to_html()

    while True:
        reach = 1  # doubled, so that no try is much longer than the piece
        while first + reach < height and len(html_until(first + reach)) <= room:
            reach *= 2
        stops = range(first + 1, min(height, first + reach) + 1)
        fitting = bisect_right(stops, room, key=lambda stop: len(html_until(stop)))
        stop = min(first + max(fitting, 1), height)
        yield _Piece(part, html_until(stop), starts[first], starts[-1 if stop == height else stop])
        if stop == height:
            return
        first, room = stop, size


def _chunk(
    section: tuple[str, ...], pieces: list[_Piece], page_starts: list[int], numbers: list[int]
) -> Chunk | None:
    """A figure that adds no text gives its box to the chunk that it stands in."""
    extents: list[int] = []
    pages: dict[int, None] = {}
    places: dict[Place, None] = {}
    for part, text, start, end in pieces:
        first, last = part.pages[0], part.pages[-1]
        if text and part.start is not None:
            extents += part.start + start, part.start + end
            first = numbers[bisect_right(page_starts, extents[-2]) - 1]
            last = numbers[bisect_right(page_starts, extents[-1] - 1) - 1]
        # By bisection, as each piece of a long table would otherwise go through all of its pages.
        low, high = (bisect_left(part.pages, page) for page in (first, last + 1))
        pages |= dict.fromkeys(part.pages[low:high])
        low, high = (bisect_left(part.places, page, key=_PAGE) for page in (first, last + 1))
        places |= dict.fromkeys(part.places[low:high])
    if not extents:
        return None
    return Chunk(
        _text(pieces), section, tuple(sorted(pages)), (*places,), min(extents), max(extents)
    )
