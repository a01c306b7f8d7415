"""Holds the answer's tables against the layer's, cell by cell. A table is mended whole, or stays.

A misread word in a table that otherwise agrees is left to `substitutions`. Where the two contradict
each other, the layer's table replaces the model's if the layout is sure of it, and else the page is
in doubt.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain

from rapidfuzz import fuzz

from pagemill.document import Block, BoundingBox, Doubt, Repair
from pagemill.document.inline import plain_text
from pagemill.document.table import read_table
from pagemill.verify.repair.edits import TABLE_DIFFERS, Replacement
from pagemill.verify.repair.grids import Entry, Verdict, fuses, judge
from pagemill.verify.repair.notation import glyphs, outline
from pagemill.verify.repair.pairing import Pair, Unit, pair_up
from pagemill.verify.repair.round import RepairRound
from pagemill.verify.repair.tokens import Segment, Tokenized, fold
from pagemill.verify.tally import Tally

_AS_TEXT = "the answer has as text what may be a table"

_WORD = re.compile(r"\d+(?:\.\d+)?|[^\W\d_]+")
_MARKS = dict.fromkeys("✓✔☑√●■•·", "✓") | dict.fromkeys("✗✘✕✖×☒", "x")
_MOSTLY = 0.5
_SAME_PLACE = 0.3  # likeness
_MOST_LOST = 0.1  # of an unsure table's words, past which even that is better than the answer's
_STRAY_WORDS = 2
_SAME_TITLE = 80  # percent


def mend_tables(round_: RepairRound) -> None:
    answer, page = round_.answer, round_.page
    if round_.reference.is_scan or not any(block.kind == "table" for block in page.blocks):
        return
    prose = [x for x in _matched(round_) if not (answer.in_cell(x[0]) or page.in_cell(x[1]))]
    said = list(_units(answer, {at for at, _ in prose}, "said"))
    printed = list(_units(page, {at for _, at in prose}, "printed"))
    seeds = [unit for unit in printed if page.block_of(unit.tokens[0]).kind == "table"]
    nearness = partial(_nearness, round_)

    def accept(pair: Pair) -> bool:
        if not any(map(answer.in_cell, pair.said)):
            return pair.shared >= _MOSTLY * max(pair.own.total(), pair.other.total())
        return pair.shared >= _MOSTLY * pair.own.total() or bool(nearness(pair))

    for pair in pair_up(said, printed, seeds, nearness=nearness, accept=accept):
        _compare(round_, pair)


def _matched(round_: RepairRound) -> Iterator[tuple[int, int]]:
    return (pair for match in round_.alignment.matches for pair in zip(*match, strict=False))


def _units(text: Tokenized, in_prose: set[int], side: str) -> Iterator[Unit]:
    """Each block. Its words that are prose on both sides count, but match nothing."""
    for index, tokens in text.block_tokens.items():
        if text.blocks[index].kind not in ("figure", "margin"):
            words = (side if at in in_prose else w for at in tokens for w in _words(text, at))
            yield Unit(tokens, Counter(words))


def _words(text: Tokenized, token: int) -> list[str]:
    if token in text.latex:
        return _WORD.findall(_folded(glyphs(outline(text.latex[token]))))
    return _WORD.findall(text.keys[token])


def _folded(text: str) -> str:
    return " ".join(map(fold, re.findall(r"[\w.,]+", text))).replace(",", "")


def _nearness(round_: RepairRound, pair: Pair) -> float:
    own, other = round_.answer.block_of(pair.said[0]), round_.page.block_of(pair.printed[0])
    if own.kind != "table" or not (own.box and other.box):
        return 0
    shared = own.box.shared_area(other.box)
    return _SAME_PLACE * (shared > _MOSTLY * max(own.box.area, other.box.area))


def _compare(round_: RepairRound, pair: Pair) -> None:
    answer, page = round_.answer, round_.page
    own, other = answer.blocks_of(pair.said), page.blocks_of(pair.printed)
    said = _entries(_rows(answer, own), _outside_cells(page, pair.printed))
    printed = _entries(_rows(page, other), _outside_cells(answer, pair.said))
    blocks = [page.blocks[at] for at in other]
    tables = sum(block.kind == "table" for block in blocks)
    round_.tally.tables += tables
    if not said and all(x.table.width <= 2 for x in blocks if x.table):  # it reads as well as text
        return
    if (verdict := judge(said, printed)) is Verdict.AGREES:
        return
    box = BoundingBox.around([box for block in blocks for box in block.boxes])
    doubts = round_.reference.doubts_about(pair.printed)
    if not doubts and fuses(said, printed):
        doubts = [Doubt("table", TABLE_DIFFERS, box)]
    lost = max((pair.other - pair.own).total(), (pair.own - pair.other).total())
    is_far_off = bool(said) and lost > _MOST_LOST * pair.other.total()
    is_better = verdict is Verdict.CONTRADICTS and (is_far_off or not doubts)
    size = len(pair.said) + len(pair.printed)
    if is_better and _can_replace(round_, pair, box):
        before = _as_text([answer.blocks[at] for at in own])
        round_.edit(
            Replacement(own, blocks, Repair(before, _as_text(blocks), "table")), size, box=box
        )
        round_.settle(pair.said, pair.printed)
        round_.carry(doubts)
        round_.tally.wrong_tables += tables
    else:
        round_.tally += Tally(tables=-tables, unsure=tables)
        round_.add_doubt(
            Doubt("table", TABLE_DIFFERS if said else _AS_TEXT, box, own[0]), size // 4
        )


def _can_replace(round_: RepairRound, pair: Pair, box: BoundingBox) -> bool:
    """Whether the page shows the layer's table, and nothing would be lost or come twice."""
    pictures = (
        x for x in round_.reference.graphics if box.holds(x) and x.area < _MOSTLY * box.area
    )
    if _is_extent_disputed(round_, pair) or (pair.own - pair.other and any(pictures)):
        return False
    return round_.page.is_literal(pair.printed) and round_.tie_breaker.shows(pair.printed)


def _is_extent_disputed(round_: RepairRound, pair: Pair) -> bool:
    """Whether one side's table has cells that the other has elsewhere.

    The layout may have ended a table too soon, or taken two for one.
    """
    answer, page = round_.answer, round_.page
    in_tables = Counter(w for at in pair.printed if page.in_cell(at) for w in _words(page, at))
    beyond, lacking = pair.own - in_tables, pair.other - pair.own
    cut_off = doubled = 0
    for said, printed in _matched(round_):
        if (row := answer.segment_of(said).row) is None:
            continue
        is_inside = printed in pair.printed and page.in_cell(printed)
        if said in pair.said and not is_inside:
            is_body = sum(bool(cell.tokens) for cell in answer.rows[row].cells) > 1
            cut_off += is_body and not beyond.keys().isdisjoint(_words(answer, said))
        elif is_inside and said not in pair.said:
            doubled += not lacking.keys().isdisjoint(_words(page, printed))
    return cut_off >= _STRAY_WORDS or doubled > _MOSTLY * lacking.total()


def _rows(text: Tokenized, blocks: range) -> Iterator[list[list[Entry]]]:
    """Those of each table."""
    for index in blocks:
        segments = {s.start: s for row in text.rows if row.block == index for s in row.cells}
        rows: list[list[Entry]] = []
        for row in read_table(text.blocks[index].markdown).rows if segments else ():
            rows.append([])
            for cell in (cell for cell in row.cells if cell.start in segments):
                if words := _cell_words(text, segments[cell.start]):
                    down = range(cell.row, cell.row + cell.rows)
                    across = range(cell.column, cell.column + cell.columns)
                    rows[-1].append(Entry("".join(words), index, (down, across)))
        yield rows


def _entries(tables: Iterable[list[list[Entry]]], others: str) -> list[Entry]:
    """Less a table's title or note that the other side has outside its cells, in `others`."""
    entries: list[Entry] = []
    for rows in tables:
        body = [
            at for at, row in enumerate(rows) if row and (row[1:] or not _is_in(row[0], others))
        ]
        entries += chain(*rows[body[0] : body[-1] + 1]) if body else ()
    return entries


def _is_in(entry: Entry, text: str) -> bool:
    return len(text) > _MOSTLY * len(entry.spelling) and (
        fuzz.partial_ratio(entry.spelling, text) >= _SAME_TITLE
    )


def _outside_cells(text: Tokenized, tokens: range) -> str:
    return "".join(word for at in tokens if not text.in_cell(at) for word in _words(text, at))


def _cell_words(text: Tokenized, cell: Segment) -> list[str]:
    """A tick or a cross counts as one. A dash or a currency's sign does not."""
    if words := [word for at in cell.tokens for word in _words(text, at)]:
        return words
    signs = text.outline(cell.tokens) or text.masked[cell.block][cell.start : cell.end]
    return [_MARKS[sign] for sign in signs if sign in _MARKS]


def _as_text(blocks: Sequence[Block]) -> str:
    """A line for each row, with bars between its cells."""
    return "\n".join(
        "\n".join(" | ".join(cell.text for cell in row.cells) for row in table.rows)
        if (table := block.table)
        else plain_text(block.text)
        for block in blocks
    )
