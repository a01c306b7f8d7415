"""Reads the tables whose cells the file states: by a grid of rules or shading, or by its tags.

It also mends those whose stated rows are not the true ones: one for several, or a title inside.
"""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate, count, pairwise, takewhile

from pagemill.document.geometry import Box, Word
from pagemill.document.wording import CAPTION, MARKER
from pagemill.layout.lines import Line, rows_of, split_runs
from pagemill.layout.tables.aligned import table_of
from pagemill.layout.tables.bands import grow
from pagemill.layout.tables.table import (
    CURRENCY,
    SUFFIXES,
    CellRegion,
    TableRegion,
    deal_out,
    is_number,
)
from pagemill.pdf.sheet import Rule, TaggedTable

_SNAP = 2.5  # points within which two rules are one
_NO_SPACE = 0.15  # ems
_MAX_RULES = 2500  # the longest page has room for about 2,000 rows

_NOTE = re.compile(r"(notes?|sources?|quelle|fuente)\b ?[:.]|[*†‡¹⁽]", re.I)
_BLANK_LINE = 1.7  # ems from baseline to baseline, beyond which lines are not of one entry

_MOST_PLACES = 20_000
_MOST_PROSE_LINES = 12  # in one cell; more, and the table only lays out the page


def join_rules(pieces: list[Rule]) -> list[Rule]:
    """Whole rules from the pieces, often one a cell, that they are drawn in."""
    rules = []
    for shade in (False, True):
        alike = [piece for piece in pieces if piece.shade == shade]
        level = _join([(p.y, p.x0, p.x1) for p in alike if p.width >= p.height])
        plumb = _join([(p.x, p.y0, p.y1) for p in alike if p.width < p.height])
        rules += [Rule(start, at, end, at, shade) for at, start, end in level]
        rules += [Rule(at, start, at, end, shade) for at, start, end in plumb]
    return sorted(rules, key=lambda rule: -rule.width - rule.height)[:_MAX_RULES]


def _join(pieces: list[tuple[float, float, float]]) -> Iterator[tuple[float, float, float]]:
    for track in split_runs(sorted(pieces), lambda track, piece: piece[0] - track[0][0] > 1.2):
        track.sort(key=lambda piece: piece[1])
        at, start, end = track[0]
        for next_at, next_start, next_end in [*track[1:], (0, float("inf"), 0)]:
            if next_start > end + _SNAP:
                if end - start > 5:
                    yield at, start, end
                at, start, end = next_at, next_start, next_end
            end = max(end, next_end)


def grid_table(mesh: list[Rule], lines: list[Line], rules: list[Rule]) -> TableRegion | None:
    """The table that a mesh of rules holds, if it holds one."""
    box = Box.around(mesh)
    inside = [line for line in lines if box.holds(line)]
    if len(inside) < 3 or _is_inline(box, lines):
        return None
    table = _lattice(box, mesh, inside)
    is_striped = all(rule.shade for rule in mesh if rule.width)
    if table and is_striped and (grown := grow(box, lines)).rect != box.rect:
        return table_of([x for x in lines if grown.holds(x)], rules, frame=grown) or table
    return table


def _is_inline(box: Box, lines: list[Line]) -> bool:
    """Boxes around words of running text may touch, and make a mesh."""
    beside = [line for line in lines if box.y0 < line.y < box.y1 and not box.holds(line)]
    touching = sum(box.x_overlap(line) > -0.45 * line.size for line in beside)
    return touching > 1 or (touching == 1 and box.height < 4 * beside[0].size)


def find_meshes(rules: list[Rule]) -> list[list[Rule]]:
    """From the smallest up, so that a table comes before a frame around it."""
    return sorted(_meshes(rules), key=lambda mesh: Box.around(mesh).area)


def _meshes(rules: list[Rule]) -> Iterator[list[Rule]]:
    """Sets of rules that touch. Shading counts only where no drawn rule does its work."""
    level = [rule for rule in rules if rule.width]
    plumb = [rule for rule in rules if rule.height]
    touching: dict[Rule, list[Rule]] = defaultdict(list)
    for a in level:
        for b in plumb:
            if a.x0 - _SNAP < b.x0 < a.x1 + _SNAP and b.y0 - _SNAP < a.y0 < b.y1 + _SNAP:
                touching[a].append(b)
                touching[b].append(a)
    seen: set[Rule] = set()
    for first in touching:
        if first not in seen:
            mesh = [first]
            seen.add(first)
            for rule in mesh:
                fresh = [other for other in touching[rule] if other not in seen]
                seen.update(fresh)
                mesh += fresh
            drawn = [rule for rule in mesh if not rule.shade]
            walls = {round(rule.x0 / 6) for rule in drawn if rule.height}
            floors = {round(rule.y0 / 6) for rule in drawn if rule.width}
            if len(mesh) > 3:
                yield drawn if len(walls) > 2 and len(floors) > 2 else mesh


def _stops(values: list[float]) -> list[float]:
    runs = split_runs(sorted(values), lambda run, value: value - run[0] > 2 * _SNAP - 1)
    return [run[0] for run in runs]


def _lattice(box: Box, mesh: list[Rule], lines: list[Line]) -> TableRegion | None:
    xs = _stops([box.x0, box.x1, *(rule.x0 for rule in mesh if rule.height)])
    ys = _stops([box.y0, box.y1, *(rule.y0 for rule in mesh if rule.width)])
    if len(xs) < 3 or len(ys) < 3:
        return None
    cells = _cells(xs, ys, mesh)
    severed = 0
    for line in lines:
        row = min(max(bisect_right(ys, line.y) - 1, 0), len(ys) - 2)
        places = [
            cells[row, min(max(bisect_right(xs, word.x) - 1, 0), len(xs) - 2)]
            for word in ([line] if line.apart else line.words)
        ]
        for at, (left, right) in enumerate(pairwise([] if line.apart else line.words)):
            if _is_one_word(left, right):
                places[at + 1] = places[at]
        severed += line.prose and len(set(places)) > 1
        deal_out(line, places)
    distinct = list(dict.fromkeys(cells.values()))
    filled = [cell for cell in distinct if cell.lines]
    if severed > 2 + len(lines) / 20 or len(filled) < 3 or len(filled) < 0.12 * len(distinct):
        return None
    kept = _without_title_and_notes(_part_unruled_labels(distinct, ys))
    lines = [line for cell in kept for line in cell.lines]
    if not lines:
        return None
    top, bottom = ys[min(c.row for c in kept)], ys[max(c.row + c.rows for c in kept)]
    table = TableRegion.of(Box(box.x0, top, box.x1, bottom), kept, ruled=True)
    if min(table.shape) < 2:
        return None
    if _hides_structure(table):
        return table_of(lines, mesh, frame=table) or (table if len(filled) > 8 else None)
    longest = max(sum(line.prose for line in cell.lines) for cell in filled)
    if longest > 12 and (len(filled) < 6 or 2 * longest > len(lines)):
        return None  # a frame around running text
    return _part_shared_rows(table)


def _is_one_word(left: Word, right: Word) -> bool:
    """A link or loose spacing may have cut it where it runs over a rule."""
    is_seam = left.text[-1].isalpha() and right.text[0].islower()
    return is_seam and abs(right.x0 - left.x1) < _NO_SPACE * right.size


def _cells(xs: list[float], ys: list[float], mesh: list[Rule]) -> dict[tuple[int, int], CellRegion]:
    """The cell at each place of the grid. A cell spans the places that no rule parts."""
    walls: set[tuple[int, int]] = set()
    floors: set[tuple[int, int]] = set()
    for rule in mesh:
        if rule.height:
            column = bisect_right(xs, rule.x0) - 1
            rows = (at for at, (a, b) in enumerate(pairwise(ys)) if rule.y0 < (a + b) / 2 < rule.y1)
            walls.update((row, column) for row in rows)
        else:
            row = bisect_right(ys, rule.y0) - 1
            spans = enumerate(pairwise(xs))
            floors.update((row, at) for at, (a, b) in spans if rule.x0 < (a + b) / 2 < rule.x1)
    cells: dict[tuple[int, int], CellRegion] = {}
    height, width = len(ys) - 1, len(xs) - 1
    for row in range(height):
        for column in range(width):
            if (row, column) in cells:
                continue
            right, bottom = column + 1, row + 1
            while right < width and (row, right) not in walls and (row, right) not in cells:
                right += 1
            while bottom < height and not any(
                (bottom, at) in floors or (at > column and (bottom, at) in walls)
                for at in range(column, right)
            ):
                bottom += 1
            cell = CellRegion(row, column, bottom - row, right - column)
            cells.update(dict.fromkeys(cell.places, cell))
    return cells


def _hides_structure(table: TableRegion) -> bool:
    """Whether cells hold several rows or columns of numbers, with only white between them."""
    stacked: dict[int, list[int]] = defaultdict(list)
    parted, height = 0, table.shape[0]
    for cell in table.cells:
        rows = rows_of(cell.lines)
        numbers = sum(all(is_number(line.text) for line in row) for row in rows)
        if cell.row and numbers > 1 and numbers > 0.6 * len(rows):
            stacked[cell.row].append(numbers)
        elif cell.row and len(rows) > 5 and height < 4 and not any(x.prose for x in cell.lines):
            stacked[cell.row].append(len(rows))
        parted += sum(
            sum(is_number(line.text) and not MARKER.fullmatch(line.text) for line in row) > 1
            for row in rows
        )
    deep = sum(max(counts) for counts in stacked.values() if len(counts) > 1 or counts[0] > 3)
    tall = any(max(counts) > 2 for counts in stacked.values())
    return (tall and deep > 0.6 * height) or parted > max(2, 0.5 * height)


def _without_title_and_notes(cells: list[CellRegion]) -> list[CellRegion]:
    """A frame often takes in the caption above the table and the notes below."""
    filled = sorted((cell for cell in cells if cell.lines), key=lambda cell: cell.row)
    width = max(cell.column + cell.columns for cell in filled) - min(c.column for c in filled)
    outside: set[int] = set()
    for ordered, opening in ((filled, CAPTION), (filled[::-1], _NOTE)):
        for cell in ordered:
            is_passage = sum(line.prose for line in cell.lines) > 1 + (opening is CAPTION)
            if cell.columns < width or not (opening.match(cell.text()) or is_passage):
                break
            outside.add(cell.row)
    return [cell for cell in cells if cell.row not in outside]


def _part_unruled_labels(cells: list[CellRegion], floors: list[float]) -> list[CellRegion]:
    """Where rules part only the numbers' rows, gives each row the label that stands beside it."""
    parted = []
    for cell in cells:
        rows: dict[int, list[Line]] = {}
        for line in cell.lines:
            rows.setdefault(bisect_right(floors, line.y) - 1, []).append(line)
        if cell.rows > 2 and len(rows) > max(2, 0.7 * cell.rows) and _are_entries(rows, cells):
            places = range(cell.row, cell.row + cell.rows)
            parted += [replace(cell, row=at, rows=1, lines=rows.get(at, [])) for at in places]
        else:
            parted.append(cell)
    return parted


def _are_entries(rows: dict[int, list[Line]], cells: list[CellRegion]) -> bool:
    """Each begins anew, level with its row, as the lines of one tall cell do not."""
    bases = {(c.row, round(x.base)) for c in cells if c.rows == 1 for x in c.lines}
    entries = sum(
        not lines[0].text[0].islower()
        and any((at, round(x.base) + off) in bases for x in lines for off in (-1, 0, 1))
        for at, lines in rows.items()
    )
    return entries > 0.8 * len(rows)


def _part_shared_rows(table: TableRegion) -> TableRegion:
    """Parts each ruled row that holds several rows: lines of numbers, or entries that wrap."""
    by_row: list[list[CellRegion]] = [[] for _ in range(table.shape[0])]
    for cell in sorted(table.cells, key=lambda cell: cell.column):
        by_row[cell.row].append(cell)
    cuts: list[list[float]] = []
    for row, own in enumerate(by_row):
        stacks = [rows_of(cell.lines) for cell in own if cell.lines and cell.rows == 1]
        is_shared = row >= table.header_rows and len(stacks) > 1
        cuts.append(_number_cuts(stacks) or _entry_cuts(stacks) if is_shared else [])
    starts = [0, *accumulate(len(row) + 1 for row in cuts)]
    parted = []
    for cell in table.cells:
        top, bottom = starts[cell.row], starts[cell.row + cell.rows]
        pieces = _pieces(cell, cuts[cell.row])
        if len(pieces) > 1:
            parted += [replace(cell, row=at, lines=x) for at, x in enumerate(pieces, top)]
        else:
            parted.append(replace(cell, row=top, rows=bottom - top))
    return replace(table, cells=parted)


def _pieces(cell: CellRegion, cuts: list[float]) -> list[list[Line]]:
    """The cell's lines between the cuts, or all as one if they are one passage."""
    pieces: list[list[Line]] = [[] for _ in range(len(cuts) + 1)]
    for line in cell.lines:
        pieces[bisect_right(cuts, line.y)].append(line)
    later = [piece[0] for piece in pieces if piece][1:]
    reads_on = all(line.text[0].islower() for line in later) and not cell.text()[:1].islower()
    return [cell.lines] if cell.rows > 1 or not later or reads_on else pieces


def _number_cuts(stacks: list[list[list[Line]]]) -> list[float]:
    """The tops of the further rows, if most cells are stacks of as many numbers."""
    numbers = [rows for rows in stacks if len(rows) > 1 and all(_is_value(r[0].text) for r in rows)]
    deepest = max(numbers, key=len, default=[])
    alike = sum(len(rows) == len(deepest) for rows in numbers)
    if alike < 2 or 2 * alike < len(stacks):
        return []
    return [row[0].y0 for row in deepest[1:]]


def _is_value(text: str) -> bool:
    """Not the error that goes with the number above, nor the start of a range."""
    return is_number(text) and text[0] not in "([±" and text[-1] not in ",-"


def _entry_cuts(stacks: list[list[list[Line]]]) -> list[float]:
    """Where the first cell begins a new entry after a blank line, and so do those beside it."""
    cuts = []
    for above, (label, *_) in pairwise(stacks[0]):
        if label.base - above[0].base < _BLANK_LINE * label.size or not _opens(label):
            continue
        going_on = [rows for rows in stacks[1:] if rows[-1][0].y > label.y0]
        firsts = [next(r[0] for r in rows if r[0].y > label.y0) for rows in going_on]
        level = (abs(x.base - label.base) < 0.3 * label.size and _opens(x) for x in firsts)
        had_entries = any(rows[0][0].y < label.y0 for rows in going_on)
        if had_entries and all(level):
            cuts.append(label.y0)
    return cuts


def _opens(line: Line) -> bool:
    is_item = MARKER.fullmatch(line.text.split()[0]) and not line.text[0].isalnum()
    return not (line.text[0].islower() or line.text[0] in "([" or is_item)


def tagged_table(declared: TaggedTable, lines: list[Line]) -> TableRegion | None:
    """The table as a tagged PDF declares it, if the page bears that out."""
    boxes = _placed(declared)
    everything = [box for own in boxes.values() for box in own]
    if not everything:
        return None
    extent = Box.around(everything)
    if not _fill(boxes, [line for line in lines if extent.holds(line)]):
        return None
    filled = [cell for cell in boxes if cell.lines]
    if len(filled) < 4 or not _is_sound(filled):
        return None
    cells = _without_title_and_notes(list(boxes))
    if not any(cell.lines for cell in cells):
        return None
    headings = takewhile(lambda row: all(c.is_header for c in row if c.boxes), declared)
    header_rows = sum(any(cell.boxes for cell in row) for row in headings)
    is_usable = header_rows < len(declared) and len(cells) == len(boxes)
    extent = Box.around(line for cell in cells for line in cell.lines)
    table = TableRegion.of(extent, cells, header_rows if is_usable else 0, ruled=True)
    table = _part_shared_rows(table)
    return table if min(table.shape) > 1 else None


def _placed(declared: TaggedTable) -> dict[CellRegion, list[Box]]:
    """Each cell at its place in the grid, as in HTML. Empty if the rows differ in width."""
    if sum(cell.rows * cell.columns for row in declared for cell in row) > _MOST_PLACES:
        return {}
    cells: dict[CellRegion, list[Box]] = {}
    taken: set[tuple[int, int]] = set()
    for row, members in enumerate(declared):
        for cell in members:
            column = next(at for at in count() if (row, at) not in taken)
            rows = min(cell.rows, len(declared) - row)
            cells[placed := CellRegion(row, column, rows, cell.columns)] = cell.boxes
            taken.update(placed.places)
    widths = Counter(row for row, _ in taken)
    return cells if len(set(widths.values())) == 1 else {}


def _fill(boxes: dict[CellRegion, list[Box]], lines: list[Line]) -> bool:
    """Gives each cell its words. False if some word inside the table belongs to no cell."""
    owners = [(box, cell) for cell, own in boxes.items() for box in own]
    for line in lines:
        near = [(box, cell) for box, cell in owners if box.y_overlap(line) > -0.3 * line.size]
        words = [line] if line.apart else line.words
        places = [cell for word in words if (cell := _owner(word, near))]
        if len(places) < len(words):
            return False
        deal_out(line, places)
    return True


def _owner(word: Word | Line, owners: list[tuple[Box, CellRegion]]) -> CellRegion | None:
    def overlap(box: Box) -> float:
        return max(box.x_overlap(word), 0) * max(box.y_overlap(word) + 0.1 * word.size, 0)

    box, cell = max(owners, key=lambda owner: overlap(owner[0]), default=(word, None))
    return cell if overlap(box) else None


def _is_sound(cells: list[CellRegion]) -> bool:
    """Whether rows and columns run as they are printed, and no cell is a mere sign or a page."""
    for cell in cells:
        is_sign = cell.text() in CURRENCY | SUFFIXES and cell.row > 0
        if is_sign or sum(line.prose for line in cell.lines) > _MOST_PROSE_LINES:
            return False
    extents = {cell: Box.around(cell.lines) for cell in cells}
    across = [(a, b) for a, b in pairwise(cells) if a.row == b.row]
    by_column = sorted(cells, key=lambda cell: (cell.column, cell.row))
    down = [(a, b) for a, b in pairwise(by_column) if a.column == b.column]
    in_rows = all(extents[a].x1 < extents[b].x0 + 1 for a, b in across)
    return in_rows and all(extents[a].y < extents[b].y0 for a, b in down)
