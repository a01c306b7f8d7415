"""Cuts a document into chunks that keep to its sections, its sentences and its tables' rows."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

from pagemill.common.tokenizer import length_in
from pagemill.document.inline import formula_spans
from pagemill.document.parts import Part, Place
from pagemill.document.table import Table, to_pipes
from pagemill.errors import UsageError

if TYPE_CHECKING:
    from pagemill.document.document import Document

DEFAULT_CHUNK_SIZE, DEFAULT_CHUNK_TOKENS, LEAST_CHUNK_SIZE = 2000, 256, 50
_GAP = "\n\n"
_PAGE = attrgetter("page")
_LEAST_ROOM = 0.25  # of a chunk: headings that leave less do not go with their text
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


_Packed = tuple[tuple[str, ...], list[_Piece]]  # a chunk's section and its pieces


class ChunkSize(NamedTuple):
    most: int
    length: Callable[[str], int] = len

    @classmethod
    def of(cls, size: int | None, tokenizer: str | None = None) -> "ChunkSize":
        if size is not None and size < LEAST_CHUNK_SIZE:
            raise UsageError(f"A chunk's size must be {LEAST_CHUNK_SIZE} or more.")
        length = length_in(tokenizer)
        return cls(size or (DEFAULT_CHUNK_SIZE if length is len else DEFAULT_CHUNK_TOKENS), length)

    def holds(self, pieces: Sequence[_Piece]) -> bool:
        return self.length(_text(pieces)) <= self.most


def split_into_chunks(document: "Document", size: ChunkSize) -> Iterator[Chunk]:
    """None is larger, unless a formula, or a table's row with its header, is."""
    page_starts = [start for start, _ in document.spans]
    numbers = [page.number for page in document.pages]
    packed = [(name, x) for name, parts in _sections(document.parts) for x in _pack(parts, size)]
    for section, pieces in _without_lone_headings([each for each in packed if each[1]], size):
        if chunk := _chunk(section, pieces, page_starts, numbers):
            yield chunk


def _without_lone_headings(packed: list[_Packed], size: ChunkSize) -> list[_Packed]:
    """Those that fit with none of their text are in its `section`, or else end the chunk before."""
    kept: list[_Packed] = []
    for (section, pieces), (following, _) in pairwise([*packed, ((), [])]):
        written = [piece.part for piece in pieces if piece.text]
        if written and all(part.kind == "heading" for part in written):
            if all(part.title in following for part in written):
                continue
            if kept and size.holds([*kept[-1][1], *pieces]):
                kept[-1][1].extend(pieces)
                continue
        kept.append((section, pieces))
    return kept


def _sections(parts: Sequence[Part]) -> Iterator[tuple[tuple[str, ...], list[Part]]]:
    """A heading that has no text of its own begins the next section."""
    section: tuple[str, ...] = ()
    own: list[Part] = []
    for part in parts:
        if part.kind == "margin" or not (_is_written(part) or part.kind == "figure"):
            continue
        if part.kind == "heading":
            if any(each.kind != "heading" and _is_written(each) for each in own):
                yield section, own
                own = []
            section = (*part.section, part.title)
        own.append(part)
    if own:
        yield section, own


def _is_written(part: Part) -> bool:
    return part.start is not None and bool(part.text.strip())


def _pack(parts: Sequence[Part], size: ChunkSize) -> Iterator[list[_Piece]]:
    pieces: list[_Piece] = []
    for part in parts:
        whole = _Piece(part, _whole_text(part), 0, len(part.text))
        if not whole.text or size.holds([*pieces, whole]):
            pieces.append(whole)
            continue
        cut = _lead_in(pieces, part)
        split = list(_split(whole, size, pieces[cut:]))
        is_crowded = size.length(_text(pieces[cut:])) > (1 - _LEAST_ROOM) * size.most
        if pieces[cut:] and (is_crowded or not size.holds([*pieces[cut:], split[0]])):
            cut, split = len(pieces), list(_split(whole, size, []))
        yield pieces[:cut]
        *full, pieces = [[*pieces[cut:], split[0]], *([piece] for piece in split[1:])]
        yield from full
    yield pieces


def _whole_text(part: Part) -> str:
    if not _is_written(part):
        return ""
    return to_pipes(table) if (table := part.table) and table.cells else _marker(part) + part.text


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


def _split(whole: _Piece, size: ChunkSize, lead: list[_Piece]) -> Iterator[_Piece]:
    """The first piece follows `lead` in its chunk."""
    if whole.part.kind == "formula" or size.holds([*lead, whole]):
        return iter([whole])
    if (table := whole.part.table) and table.cells:
        return _split_table(whole.part, table, size, lead)
    return _split_text(whole.part, size, lead)


def _farthest(start: int, end: int, fits: Callable[[int], bool]) -> int:
    """The last stop that fits, or `start`. No try is much longer than that."""
    reach = 1
    while start + reach < end and fits(start + reach):
        reach *= 2
    stops = range(start + reach // 2 + 1, min(end, start + reach) + 1)
    return stops.start - 1 + bisect_left(stops, True, key=lambda stop: not fits(stop))


def _split_text(part: Part, size: ChunkSize, lead: list[_Piece]) -> Iterator[_Piece]:
    text, marker, start = part.text, _marker(part), 0
    boundaries = (_LINE_END, _SPACE) if part.kind == "code" else (_SENTENCE_END, _LINE_END, _SPACE)

    def until(stop: int) -> _Piece:
        piece = text[start:stop].rstrip()
        return _Piece(part, marker + piece, start, start + len(piece))

    def fits(stop: int) -> bool:
        return size.holds([*lead, until(stop)])

    while start < len(text):
        limit = _farthest(start, len(text), fits)
        end = _cut(text, start, max(limit, start + 1), boundaries)
        if text[start:end].strip():
            yield until(end)
            marker, lead = "", []
        start = end


def _cut(text: str, start: int, limit: int, boundaries: Sequence[re.Pattern[str]]) -> int:
    """The last boundary that fits, of the first kind that has one. None lies inside a formula."""
    if limit >= len(text):
        return len(text)
    formulas = formula_spans(text[start : limit + _LONGEST_FORMULA])
    for boundary in boundaries:
        found = boundary.finditer(text, start, limit + _LOOK_AHEAD)
        found = (each for each in found if not any(each.start() - start in x for x in formulas))
        if ends := [each.end() for each in found if each.start() + len(each[0].rstrip()) <= limit]:
            return ends[-1]
    return next((start + x.stop for x in formulas if limit - start in x), limit)


def _split_table(part: Part, table: Table, size: ChunkSize, lead: list[_Piece]) -> Iterator[_Piece]:
    # Where no row is marked as the header, or all are, the first stands for it.
    height = table.height
    first = table.header_rows if 0 < table.header_rows < height else 1
    header = range(first)
    starts = [0] * (first + 1) + [*(row.start for row in table.rows[first + 1 :]), len(part.text)]

    def until(stop: int) -> _Piece:
        text = to_pipes(table.excerpt(header, range(first, stop)))
        return _Piece(part, text, starts[first], starts[-1 if stop == height else stop])

    def fits(stop: int) -> bool:
        return size.holds([*lead, until(stop)])

    while True:
        stop = _farthest(first, height, fits)
        stop = min(max(stop, first + 1), height)
        yield until(stop)
        if stop == height:
            return
        first, lead = stop, []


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
