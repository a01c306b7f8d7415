"""Compares tables row by row, for what a run of tokens cannot show: a value in the wrong cell.

The answer's rows, columns and spans stay. A row is only compared with one of the layer that has
the same label and as many values, so a table that layout got wrong changes nothing.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from pagemill.document import Doubt, Repair, table
from pagemill.verify.doubts import quoted
from pagemill.verify.repair.edits import Splice, escaped
from pagemill.verify.repair.round import RepairRound
from pagemill.verify.repair.tiebreak import Winner
from pagemill.verify.repair.tokens import Row, Segment, Tokenized, is_long_number, is_plain, visible

_COLUMN_ORDER = "the answer has a table's columns in another order than the page"
_REPEATED_ROW = "the answer repeats a row's figures more often than the page"
_TELLING_NUMBERS = 2  # in a row. A single one may be a cell that spans rows


class Record(NamedTuple):
    """A row's label, and its other cells that hold anything."""

    row: Row
    label: str
    cells: list[Segment]
    values: list[str]


def mend_cells(round_: RepairRound) -> None:
    said, printed = _records(round_.answer), _records(round_.page)
    spelt = {(record.label, *record.values) for record in said}
    spare = [r for r in printed if (r.label, *r.values) not in spelt]
    known = {(record.label, *record.values) for record in printed}
    for block, rows in groupby(said, key=lambda record: record.row.block):
        records = list(rows)
        pairs = list(_pairs(records, printed))
        if _is_reordered(pairs):
            round_.add_doubt(Doubt("table", _COLUMN_ORDER, block=block), 0)
            round_.frozen.add(block)
            continue
        for own, other in pairs:
            # A label that spans rows may stand beside any of them.
            settled = _is_intact(round_, own.row) or ("", *own.values) in known
            if other in spare and not settled:
                _mend_row(round_, own, other)


def check_repeated_rows(round_: RepairRound) -> None:
    """Rows that share numbers which the page has less often cannot all be right.

    It happens when labels have slipped by a row. Which row should go, or be emptied, is not clear.
    """
    if round_.reference.is_scan:
        return
    rows: dict[tuple[str, ...], list[Row]] = {}
    for record in _records(round_.answer):
        if sum(map(is_long_number, record.values)) >= _TELLING_NUMBERS:
            rows.setdefault(tuple(record.values), []).append(record.row)
    printed = round_.page.spelling, round_.reference.drawn.spelling
    for values, copies in rows.items():
        most = min(max(text.count(value) for text in printed) for value in values)
        if 0 < most < len(copies):
            reason = f'{_REPEATED_ROW}: "{quoted(round_.answer.text(copies[0].tokens))}"'
            round_.add_doubt(Doubt("table", reason, block=copies[0].block), len(values))


def restore_rows(round_: RepairRound, missing: set[int], whole: set[int]) -> set[int | None]:
    """Puts back the rows of which the answer has nothing, and gives their numbers."""
    answer, page = round_.answer, round_.page
    restored: set[int | None] = set()
    for number, row in enumerate(page.rows):
        printed = row.tokens
        if row.block in whole or not printed or not missing.issuperset(printed):
            continue
        if round_.is_said_elsewhere(printed) or not page.is_literal(printed):
            continue
        host, follows = _host_row(round_, number)
        if not host or table.may_span_rows(answer.blocks[host.block].text):
            continue
        filled = sum(bool(cell.tokens) for cell in row.cells)
        if len(host.cells) == len(row.cells) and filled > 1 and round_.tie_breaker.shows(printed):
            cells = (escaped(_text(page, cell), answer.blocks[host.block]) for cell in row.cells)
            source = table.Row([table.Cell(cell) for cell in cells]).to_html()
            at, source = (host.end, f"\n{source}") if follows else (host.start, f"{source}\n")
            repair = Repair("", page.text(printed))
            round_.edit(Splice(host.block, at, at, source, repair), len(printed), printed)
            restored.add(number)
    return restored


def _host_row(round_: RepairRound, number: int) -> tuple[Row | None, bool]:
    """The answer's row that matches the nearest of the page's above this one, or else below."""
    answer, rows, matches = round_.answer, round_.page.rows, round_.match_of_printed
    for others, follows in ((rows[:number][::-1], True), (rows[number + 1 :], False)):
        for row in (other for other in others if other.block == rows[number].block):
            for at in (at for at in row.tokens if at in matches):
                host = answer.segment_of(matches[at].said_for(at)).row
                return None if host is None else answer.rows[host], follows
    return None, False


def _records(text: Tokenized) -> list[Record]:
    records = []
    for row in text.rows:
        cells = [cell for cell in row.cells if cell.tokens]
        if cells and text.has_keys(row.tokens) and text.is_literal(row.tokens):
            values = [text.spelling_of(cell.tokens) for cell in cells]
            labelled = cells[0] is row.cells[0] and any(map(str.isalpha, values[0]))
            label = values[0] if labelled else ""
            records.append(Record(row, label, cells[labelled:], values[labelled:]))
    return records


def _is_intact(round_: RepairRound, row: Row) -> bool:
    """Whether the page has the answer's row token for token, and nothing between."""
    first, last = (round_.match_of_said.get(row.tokens[end]) for end in (0, -1))
    return bool(first and first is last and first.said.stop > row.tokens.stop)


def _pairs(said: list[Record], printed: list[Record]) -> Iterator[tuple[Record, Record]]:
    """Rows with the same label, in one of the answer's tables and in the page's most like it."""
    words = {word for record in said for word in (record.label, *record.values)}
    tables = [list(rows) for _, rows in groupby(printed, key=lambda record: record.row.block)]
    closest = max(
        tables,
        key=lambda rows: len(words & {word for r in rows for word in (r.label, *r.values)}),
        default=[],
    )
    counts = Counter(record.label for record in (*said, *closest))
    by_label = {record.label: record for record in closest}
    for record in said:
        if record.label and counts[record.label] == 2 and record.label in by_label:
            yield record, by_label[record.label]


def _is_reordered(pairs: list[tuple[Record, Record]]) -> bool:
    """Whether most rows have the page's values, moved about in one and the same way."""
    moves: Counter[tuple[int, int]] = Counter()
    for own, other in pairs:
        if len(own.values) == len(other.values) == len(set(other.values)):
            places = {value: at for at, value in enumerate(other.values)}
            moves.update((at, places[v]) for at, v in enumerate(own.values) if v in places)
    usual = {
        column: place
        for (column, place), count in moves.items()
        if count >= 2 and 2 * count > len(pairs) and column != place
    }
    return bool(usual.keys() & usual.values())


def _mend_row(round_: RepairRound, own: Record, other: Record) -> None:
    answer, page = round_.answer, round_.page

    def differ(said: Segment, printed: Segment) -> bool:
        return answer.spelling_of(said.tokens) != page.spelling_of(printed.tokens)

    if len(own.cells) == len(other.cells):
        pairs = list(zip(own.cells, other.cells, strict=True))
    elif len(own.row.cells) == len(other.row.cells):
        pairs = list(zip(own.row.cells, other.row.cells, strict=True))
        if any(said.tokens and differ(said, printed) for said, printed in pairs):
            return
    else:
        return
    for said, printed in pairs:
        differs = printed.tokens and differ(said, printed)
        if differs and _is_value(answer, said) and _is_value(page, printed):
            _mend_cell(round_, said, printed)


def _mend_cell(round_: RepairRound, said: Segment, printed: Segment) -> None:
    answer, page = round_.answer, round_.page
    if said.tokens:
        if answer.tokens[said.tokens[0]].negative > page.tokens[printed.tokens[0]].negative:
            return  # the comparison of words is more careful with a minus
        place, after = answer.extent(said.tokens), page.text(printed.tokens)
    elif _text(answer, said) or round_.is_said_elsewhere(printed.tokens):
        return
    else:
        place, after = (said.start, said.end), _text(page, printed)
    before = answer.text(said.tokens)
    if round_.tie_breaker.choose(printed.tokens, before, left=False, right=False) is Winner.LAYER:
        source = escaped(after, answer.blocks[said.block])
        splice = Splice(said.block, *place, source, Repair(before, after))
        round_.edit(splice, 2, printed.tokens)


def _is_value(text: Tokenized, cell: Segment) -> bool:
    """Whether the cell holds one number and no word, or nothing."""
    numbers = all(text.tokens[at].is_number for at in cell.tokens)
    return len(cell.tokens) <= 1 and numbers and is_plain(text.core(cell.tokens))


def _text(text: Tokenized, cell: Segment) -> str:
    return visible(text.masked[cell.block][cell.start : cell.end]).strip()
