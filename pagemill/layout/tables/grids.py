"""Reads the cells of tables whose rules or shading make a grid."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby, pairwise

from pagemill.document.geometry import Box, Rule, Word
from pagemill.layout.lines import Line, box_of, rows_of
from pagemill.layout.spelling import MARKER
from pagemill.layout.tables.aligned import table_of
from pagemill.layout.tables.bands import grow
from pagemill.layout.tables.ruled_rows import (
    part_shared_rows,
    part_unruled_labels,
    without_title_and_notes,
)
from pagemill.layout.tables.table import Cell, Table, is_number

_SNAP = 2.5  # points within which two rules are one
_NO_SPACE = 0.15  # ems
_MAX_RULES = 2500  # the longest page has room for about 2,000 rows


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
    tracks: list[list[tuple[float, float, float]]] = []
    for piece in sorted(pieces):
        if not tracks or piece[0] - tracks[-1][0][0] > 1.2:
            tracks.append([])
        tracks[-1].append(piece)
    for track in tracks:
        track.sort(key=lambda piece: piece[1])
        at, start, end = track[0]
        for next_at, next_start, next_end in [*track[1:], (0, float("inf"), 0)]:
            if next_start > end + _SNAP:
                if end - start > 5:
                    yield at, start, end
                at, start, end = next_at, next_start, next_end
            end = max(end, next_end)


def grid_table(mesh: list[Rule], lines: list[Line], rules: list[Rule]) -> Table | None:
    """The table that a mesh of rules holds, if it holds one."""
    box = box_of(mesh)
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
    return sorted(_meshes(rules), key=lambda mesh: box_of(mesh).width * box_of(mesh).height)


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
    stops: list[float] = []
    for value in sorted(values):
        if not stops or value - stops[-1] > 2 * _SNAP - 1:
            stops.append(value)
    return stops


def _lattice(box: Box, mesh: list[Rule], lines: list[Line]) -> Table | None:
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
        if len(set(places)) == 1:
            places[0].lines.append(line)
            continue
        severed += line.prose
        for cell, group in groupby(zip(places, line.words, strict=True), key=lambda pair: pair[0]):
            cell.lines.append(Line.of(word for _, word in group))
    distinct = list(dict.fromkeys(cells.values()))
    filled = [cell for cell in distinct if cell.lines]
    if severed > 2 + len(lines) / 20 or len(filled) < 3 or len(filled) < 0.12 * len(distinct):
        return None
    kept = without_title_and_notes(part_unruled_labels(distinct, ys))
    lines = [line for cell in kept for line in cell.lines]
    if not lines:
        return None
    top, bottom = ys[min(c.row for c in kept)], ys[max(c.row + c.rows for c in kept)]
    table = Table.of(Box(box.x0, top, box.x1, bottom), kept, ruled=True)
    if min(table.shape) < 2:
        return None
    if _hides_structure(table):
        return table_of(lines, mesh, frame=table) or (table if len(filled) > 8 else None)
    longest = max(sum(line.prose for line in cell.lines) for cell in filled)
    if longest > 12 and (len(filled) < 6 or 2 * longest > len(lines)):
        return None  # a frame around running text
    table.cells = part_shared_rows(table.cells, table.header_rows)
    return table


def _is_one_word(left: Word, right: Word) -> bool:
    """A link or loose spacing may have cut it where it runs over a rule."""
    is_seam = left.text[-1].isalpha() and right.text[0].islower()
    return is_seam and abs(right.x0 - left.x1) < _NO_SPACE * right.size


def _cells(xs: list[float], ys: list[float], mesh: list[Rule]) -> dict[tuple[int, int], Cell]:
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
    cells: dict[tuple[int, int], Cell] = {}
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
            cell = Cell(row, column, bottom - row, right - column)
            cells.update({(r, c): cell for r in range(row, bottom) for c in range(column, right)})
    return cells


def _hides_structure(table: Table) -> bool:
    """Whether cells hold several rows or columns of figures, with only white between them."""
    stacked: dict[int, list[int]] = defaultdict(list)
    parted = 0
    for cell in table.cells:
        rows = rows_of(cell.lines)
        figures = sum(all(is_number(line.text) for line in row) for row in rows)
        if cell.row and figures > 1 and figures > 0.6 * len(rows):
            stacked[cell.row].append(figures)
        elif (
            cell.row
            and len(rows) > 5
            and table.shape[0] < 4
            and not any(x.prose for x in cell.lines)
        ):
            stacked[cell.row].append(len(rows))
        parted += sum(
            sum(is_number(line.text) and not MARKER.fullmatch(line.text) for line in row) > 1
            for row in rows
        )
    deep = sum(max(counts) for counts in stacked.values() if len(counts) > 1 or counts[0] > 3)
    tall = any(max(counts) > 2 for counts in stacked.values())
    return (tall and deep > 0.6 * table.shape[0]) or parted > max(2, 0.5 * table.shape[0])
