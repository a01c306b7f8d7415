"""Makes one line of each row of a listing, lest its numbers, indents or comments make columns."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise, takewhile
from statistics import median

from pagemill.document.geometry import Box, Word
from pagemill.layout.lines import Index, Line, rows_of, split_runs
from pagemill.pdf.sheet import Rule

WIDEST_STEP = 3.2  # ems from one row to the next
_MOST_BLANK_STEP = 8  # and across rows that are blank

_CODE_SIGNS = re.compile(r"[{}\\=<>_]|\w\(|;$")
_COMMENT = re.compile(r"(^| )(#|//|/\*|;|--|%) ?[^\W\d]")
_TALL = 6  # rows; fewer may be a table's cell if other text stands beside them
_OFF_GRID = 0.2  # of a character's width

# Numbered listings.
_MOST_DIGITS = 5
_SMALLER = 0.93  # a number's size, as a share of its code's
_DEEPEST_INDENT = 20  # ems
_FIXED_PITCH = 0.7  # of a listing's characters
_LEAST_ROWS = 3  # where the numbers are as large as the code


def is_typewritten(lines: list[Line]) -> bool:
    """Whether fixed pitch is the page's ordinary type, and not that of listings among its prose."""
    typed = (x for x in lines if x.mono and x.prose and not _CODE_SIGNS.search(x.text))
    is_mostly_typed = 2 * sum(len(x.text) for x in typed) > sum(len(x.text) for x in lines)
    return is_mostly_typed and sum(line.prose and not line.mono for line in lines) < 2


def join_listings(lines: list[Line], rules: list[Rule], *, scanned: bool) -> list[Line]:
    """On a scan, the font is an earlier OCR's choice, and says nothing."""
    if scanned or not any(word.mono for line in lines for word in line.words):
        return lines
    lines = _join_numbered(lines)
    return lines if is_typewritten(lines) else _join_preformatted(lines, rules)


def pitch_of(lines: list[Line]) -> float:
    """The width of a character."""
    words = [word for line in lines for word in line.words]
    return max(median(w.width / len(w.text) for w in [w for w in words if w.mono] or words), 0.1)


def _as_listed(row: list[Line]) -> Line:
    line = Line.joining(row)
    line.listed, line.mono, line.prose = True, True, False
    return line


def _join_preformatted(lines: list[Line], rules: list[Rule]) -> list[Line]:
    """Rows in fixed pitch that are drawn one after another, and spaced out with spaces."""
    joined: dict[Line, Line | None] = {}
    index, level = Index(lines), Index(rule for rule in rules if rule.width > rule.height)
    for run in split_runs(sorted(lines, key=lambda line: line.order), _opens_run):
        rows = rows_of(run)
        if len(rows) < 2 or _is_prose(run) or not _is_on_grid(rows):
            continue
        box = Box.around(run)
        may_be_cell = len(rows) < _TALL and len(index.through(box.y0, box.y1)) > len(run)
        if not (may_be_cell or _may_be_table(rows, rules)):
            for row, goes_on in zip(rows, [False, *_go_on(rows, level)], strict=True):
                line = _as_listed(row)
                line.x0, line.goes_on = box.x0, goes_on  # an indent is no gutter
                joined |= {**dict.fromkeys(row), row[0]: line}
    return [kept for line in lines if (kept := joined.get(line, line))]


def _go_on(rows: list[list[Line]], level: Index[Rule]) -> Iterator[bool]:
    """For each row but the first, whether only blank rows, and no frame's edge, come before it."""
    pairs = [(above[0], below[0]) for above, below in pairwise(rows)]
    leading = max(min(below.base - above.base for above, below in pairs), 1)
    for above, below in pairs:
        is_framed = any(rule.x_overlap(below) > 0 for rule in level.between(above.y, below.y))
        yield not is_framed or abs(math.remainder((below.base - above.base) / leading, 1)) < 0.15


def _is_fixed(line: Line, *, opens_row: bool) -> bool:
    """A font of fixed pitch may borrow the characters of other scripts, as for a comment."""
    is_borrowed = all(word.mono or not word.text.isascii() for word in line.words)
    return not line.listed and (
        line.mono or (is_borrowed and (line.words[0].mono or not opens_row))
    )


def _opens_run(run: list[Line], line: Line) -> bool:
    last = run[-1]
    step = (line.base - last.base) / last.size
    opens_row = step > 0.4
    is_next = step < _MOST_BLANK_STEP if opens_row else step > -0.4 and line.x0 > last.x0
    if not is_next or abs(line.size - last.size) > 0.05 * last.size:
        return True
    return not (_is_fixed(run[0], opens_row=True) and _is_fixed(line, opens_row=opens_row))


def _is_prose(lines: list[Line]) -> bool:
    typed = (
        x for x in lines if x.prose and not (_CODE_SIGNS.search(x.text) or _COMMENT.search(x.text))
    )
    return 2 * sum(len(line.text) for line in typed) > sum(len(line.text) for line in lines)


def _is_on_grid(rows: list[list[Line]]) -> bool:
    """Whether the gaps are whole numbers of spaces, as those between a table's cells are not."""
    pitch = pitch_of([line for row in rows for line in row])
    pairs = (pair for row in rows for pair in pairwise(row))
    gaps = [(b.x0 - a.x1) / pitch for a, b in pairs if not _COMMENT.match(b.text)]
    return 5 * sum(abs(gap - round(gap)) > _OFF_GRID for gap in gaps) <= len(gaps)


def _may_be_table(rows: list[list[Line]], rules: list[Rule]) -> bool:
    """Whether rules part its cells, or several rows have cells and no sign of code."""
    parted = [row for row in rows if len(row) > 1]
    gaps = [Box(a.x1, a.y0, b.x0, a.y1) for row in parted for a, b in pairwise(row)]
    walls = [rule for rule in rules if rule.height > rule.width] if gaps else []
    if any(
        gap.x0 < wall.x < gap.x1 and wall.y0 < gap.y < wall.y1 for wall in walls for gap in gaps
    ):
        return True
    plain = [
        row
        for row in parted
        if not any(_COMMENT.match(line.text) or _CODE_SIGNS.search(line.text) for line in row)
    ]
    return len(plain) >= _LEAST_ROWS and 2 * len(plain) > len(parted)


def _join_numbered(lines: list[Line]) -> list[Line]:
    index = Index(lines, lambda line: line.base)

    def row_from(first: Line) -> list[Line]:
        row = index.between(first.base - 0.4 * first.size, first.base + 0.4 * first.size)
        return [first, *sorted((x for x in row if x.x0 > first.x0), key=lambda line: line.x0)]

    joined: dict[Line, Line | None] = {}
    for numbers in _counting_runs(sorted(filter(_opens_with_number, lines), key=lambda x: x.base)):
        rows = [row_from(number) for number in numbers]
        if not _is_listing(rows, lines):
            continue
        for row in map(_code_of, rows):
            if joined.keys().isdisjoint(row):
                joined |= {**dict.fromkeys(row), row[0]: _as_listed(row)}
    return [kept for line in lines if (kept := joined.get(line, line))]


def _opens_with_number(line: Line) -> bool:
    number, *rest = line.words
    is_apart = not rest or rest[0].x0 - number.x1 > 0.15 * number.size
    return number.text.isdecimal() and len(number.text) <= _MOST_DIGITS and is_apart


def _counting_runs(lines: list[Line]) -> list[list[Line]]:
    """Runs of lines whose numbers go up by one, under one another. Prose may come between."""
    runs: list[list[Line]] = []
    awaited: dict[tuple[str, int], list[list[Line]]] = defaultdict(list)
    for line in lines:
        number = line.words[0]
        waiting = awaited[number.font, int(number.text)]
        run = next((run for run in waiting if _are_aligned(run[-1].words[0], number)), None)
        if run:
            waiting.remove(run)
        else:
            runs.append(run := [])
        run.append(line)
        awaited[number.font, int(number.text) + 1].append(run)
    return runs


def _are_aligned(first: Word, second: Word) -> bool:
    return first.x_overlap(second) > 0 and first.size == second.size


def _code_of(row: list[Line]) -> list[Line]:
    """The number and its code, without the text of another column."""
    number = row[0]
    is_bare = len(number.words) == 1 and len(row) > 1
    if is_bare and row[1].x0 - number.x1 > _DEEPEST_INDENT * row[1].size:
        return [number]
    taken = 1 + is_bare
    return [*row[:taken], *takewhile(lambda line: line.mono, row[taken:])]


def _is_listing(rows: list[list[Line]], page: list[Line]) -> bool:
    number = rows[0][0].words[0]
    code = [word for row in rows for word in [w for x in _code_of(row) for w in x.words][1:]]
    fixed = [word for word in code if word.mono]
    if sum(len(w.text) for w in fixed) <= _FIXED_PITCH * sum(len(w.text) for w in code):
        return False
    if not any(abs(row[0].words[0].base - fixed[0].base) < 0.1 * number.size for row in rows):
        return False  # the marks of footnotes
    if number.size < _SMALLER * max(word.size for word in fixed):
        return True
    # A table may also count its rows, and a pleading its typewritten lines.
    has_cells = 2 * sum(len(_code_of(row)) < len(row) for row in rows) > len(rows)
    return len(rows) >= _LEAST_ROWS and not (number.mono or has_cells or is_typewritten(page))
