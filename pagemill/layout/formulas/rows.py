"""Sets nodes in rows, from left to right, and gives each its subscript and superscript."""

from dataclasses import dataclass, field

from pagemill.document.geometry import Box
from pagemill.layout.formulas.nodes import EMPTY, SMALLER, Node, main_of
from pagemill.layout.formulas.vocabulary import CLOSING, DELIMITERS, FUNCTIONS, LARGE, RELATIONS
from pagemill.layout.lines import Index

Row = list[Node]

# In ems.
_SAME_BASELINE, _SAME_AXIS = 0.07, 0.14
_CLOSE = 0.6  # a wider gap may be a gutter, unless the file draws straight across it
_SCRIPT_GAP, _FARTHEST_SCRIPT = 0.42, 0.65  # across, and up or down
_DETACHED = 0.2  # a script that is so far from its host belongs to what follows
_REACH = 4
_DRAWN_NEAR = 80  # glyphs
_SMALLEST = 6.1  # points
_DEEPEST = 8


@dataclass(slots=True, eq=False)
class _OpenRow:
    nodes: Row
    main: Node  # the last that is set on the baseline, or else the first
    edge: float
    scripts: dict[Node, list[Node]] = field(default_factory=dict)

    def cost(self, node: Node, widest_gap: float, *, is_script: bool) -> tuple[float, bool] | None:
        """How badly the node fits, if it fits at all, and whether as a script."""
        em = self.main.size
        gap = (node.x0 - self.edge) / max(em, node.size)
        if self._is_level(node, gap):
            if gap < min(_CLOSE, widest_gap):
                return abs(node.axis - self.main.axis) / em, False
            is_drawn_on = abs(node.order - self.nodes[-1].order) < _DRAWN_NEAR
            return (3 + gap / 100, False) if gap < widest_gap and is_drawn_on else None
        is_padded = self.nodes[-1].floats or self.nodes[-1].latex.startswith("\\left")
        if gap < (_CLOSE if is_padded else _SCRIPT_GAP) and self._takes(
            node, gap, is_script=is_script
        ):
            later = min(abs(node.order - self.nodes[-1].order) / _DRAWN_NEAR, 1)
            return 1 + later + abs(node.axis - self.main.axis) / em / 2, True
        return None

    def _is_level(self, node: Node, gap: float) -> bool:
        main = self.main
        small, em = sorted((main.size, node.size))
        if node.text in RELATIONS and small > 0.9 * em:  # some are made of raised parts
            return abs(node.axis - main.axis) < 0.3 * em
        if node.floats or main.floats:
            return abs(node.axis - main.axis) < _SAME_AXIS * (small if node.floats else em) + 0.2
        step = abs(node.base - main.base)
        if small > 0.8 * em:
            is_centred = not node.text.isalnum() and abs(node.y - main.axis) < _SAME_AXIS * em
            return step < _SAME_BASELINE * em or (is_centred and node.is_math and step < 0.2 * em)
        # The superscript of a subscript may come back to the baseline.
        is_nested = self.nodes[-1] in self.scripts and gap < _DETACHED and node.size < main.size
        return step < 0.03 * em and small > 0.45 * em and not is_nested

    def _takes(self, node: Node, gap: float, *, is_script: bool) -> bool:
        host, main = self.nodes[-1], self.main
        em, step = main.size, abs(node.axis - main.axis) / main.size
        if node.x0 < host.x0 + 0.1 * host.width and host.text not in LARGE:
            return False
        is_limit = host.text in LARGE and node.size < 0.95 * em
        if node.size > SMALLER * em and not is_limit:
            if node.floats or (node.text in DELIMITERS and node.is_math):
                return step < 0.8 and gap > -0.5 and node.height < 1.3 * em
            is_after = node.x0 > host.x and gap < _DETACHED and node.size < 1.05 * em
            is_boxed = gap < 0.12 and step < 0.45 and node.is_text
            # A script has its host's size if that is the smallest, or if \mbox has set it.
            may_be_alike = is_script or (host.is_math and (em < _SMALLEST or is_boxed))
            is_close = step < _FARTHEST_SCRIPT or (em < _SMALLEST and self._is_close(node, step))
            return may_be_alike and is_after and is_close
        top, bottom = min(host.y0, main.axis - 0.5 * em), max(host.y1, main.axis + 0.45 * em)
        if top - 0.25 * em < node.axis < bottom + 0.2 * em:
            return True
        return gap < 0.15 and self._is_close(node, step)

    def _is_close(self, node: Node, step: float) -> bool:
        """To the host's level, or else to one of its scripts, whose own it may be."""
        others = self.scripts.get(self.nodes[-1], [])[-3:]
        before = (self.nodes[-1], *others)
        is_next = any(node.order == x.order + len(x.symbols) for x in before)
        if step < _FARTHEST_SCRIPT or (is_next and step < 0.95):
            return True
        reach = -0.1 * self.main.size
        return any(x.y_overlap(node) > reach and x.x1 < node.x for x in others)


def find_rows(nodes: list[Node], widest_gap: float = 1e6, depth: int = 0) -> list[Row]:
    """From the top down. A row ends at a gap of so many ems."""
    rows: list[_OpenRow] = []
    bands: dict[int, list[_OpenRow]] = {}
    step = _REACH * max(sorted(node.size for node in nodes)[len(nodes) // 2], 1) if nodes else 1
    for node in sorted(nodes, key=lambda node: node.x0):
        band, best, least = int(node.axis / step), None, (1e9, False)
        for row in bands.get(band, ())[-60:]:
            host = row.nodes[-1]
            is_near = host.y0 - 2 * node.size < node.axis < host.y1 + 2 * node.size
            if is_near and (cost := row.cost(node, widest_gap, is_script=depth > 0)):
                best, least = (row, cost) if cost < least else (best, least)
        if best is None:
            rows.append(_OpenRow([node], node, node.x1))
            for each in (band - 1, band, band + 1):
                bands.setdefault(each, []).append(rows[-1])
        elif least[1]:
            best.scripts.setdefault(best.nodes[-1], []).append(node)
            best.edge = max(best.edge, node.x1)
        else:
            best.nodes.append(node)
            best.edge = max(best.edge, node.x1)
            is_firmer = best.main.floats and node.size > best.main.size
            is_firm = not (node.floats or node.is_operator or node.text in DELIMITERS)
            best.main = node if is_firm or is_firmer else best.main
    found = [_with_scripts(row, depth) for row in rows]
    return sorted(_with_prescripts(found), key=lambda row: main_of(row).axis)


def _with_scripts(row: _OpenRow, depth: int) -> Row:
    nodes: Row = []
    for host in row.nodes:
        nodes.append(host)
        if (cluster := row.scripts.get(host)) is None:
            continue
        if depth > _DEEPEST:
            host.absorb(cluster).doubt = "its scripts are nested too deeply"
            continue
        edge, axis = host.x1, host.axis
        scripts = find_rows(cluster, 0.7, depth + 1) if cluster[1:] else [cluster]
        for script in sorted(scripts, key=lambda script: script[0].x0):
            side = "sup" if main_of(script).axis < axis else "sub"
            if _needs_own_host(nodes[-1], script[0], side, edge):
                is_piled = any(x.x_overlap(script[0]) > 0 for x in getattr(nodes[-1], side))
                nodes.append(_empty_host(script, host))
                nodes[-1].doubt = "its scripts stand over one another" * is_piled
                edge = script[0].x0
            setattr(nodes[-1], side, script)
            nodes[-1].absorb(script)
    return nodes


def _needs_own_host(host: Node, first: Node, side: str, edge: float) -> bool:
    """As the second index of a tensor does, and the mass number before an element."""
    if getattr(host, side):
        return True
    if host.floats or host.text in CLOSING or host.latex.startswith("\\left"):
        return False
    other = host.sub or host.sup
    is_staggered = bool(host.sup) and first.x0 > other[-1].x1 - 0.05 * host.size
    return is_staggered or first.x0 - edge > _DETACHED * host.size * (1.3 if other else 1)


def _empty_host(script: Row, like: Node) -> Node:
    first = script[0]
    return Node(*first.rect, "", like.size, like.axis, first.order, [], latex=EMPTY)


def _with_prescripts(rows: list[Row]) -> list[Row]:
    """Scripts that open a row, or follow a wide gap, are met before their host."""
    short = [row for row in rows if len(row) < 6][:200]
    ends = Index((row[-1] for row in short), lambda node: node.axis)
    free = {row[-1]: row for row in short}
    taken: set[int] = set()
    for row in rows if short else ():
        for at in range(len(row) - 1, -1, -1):
            host, em = row[at], row[at].size
            if host.floats or (at and (host.x0 - row[at - 1].x1) / em < _CLOSE):
                continue
            for last in ends.through(host.axis - 0.6 * em, host.axis + 0.6 * em):
                is_script = last.size <= SMALLER * em and abs(last.axis - host.axis) > 0.1 * em
                if not (is_script and -0.1 < (host.x0 - last.x1) / em < _DETACHED and last in free):
                    continue
                script, side = free.pop(last), "sup" if last.axis < host.axis else "sub"
                if row[at] is host or getattr(row[at], side):
                    row.insert(at, _empty_host(script, host))
                setattr(row[at], side, script)
                row[at].absorb(script)
                taken.add(id(script))
    return [row for row in rows if id(row) not in taken]


def with_insets(rows: list[Row]) -> list[Row]:
    """An office program may centre a formula on its line, whatever their baselines."""
    worded = [row for row in rows if count_words(row) > 1]
    lines = Index((main_of(row) for row in worded), lambda node: node.axis)
    row_of, kept = {main_of(row): row for row in worded}, []
    for row in rows:
        box, main = Box.around(row), main_of(row)
        is_formula = len(row) > 2 and main not in row_of and any(x.is_math for x in row)
        for host in lines.through(box.y0, box.y1) if is_formula else ():
            gap = -max(node.x_overlap(box) for node in row_of[host])
            if 0 < gap < _CLOSE * host.size and main.size > SMALLER * host.size:
                shift = host.axis - main.axis
                for node in row:
                    node.axis += shift
                row_of[host][:] = sorted([*row_of[host], *row], key=lambda node: node.x0)
                break
        else:
            kept.append(row)
    return kept


def count_words(nodes: Row) -> int:
    return sum(x.is_text and len(x.text) > 1 and x.text not in FUNCTIONS for x in nodes)
