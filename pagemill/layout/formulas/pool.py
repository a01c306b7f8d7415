"""What the rules of the grammar share: which nodes are still free, and what stands where."""

from collections.abc import Callable, Sequence
from itertools import takewhile

from pagemill.document.geometry import Box
from pagemill.layout.formulas.nodes import Node
from pagemill.layout.formulas.rows import Row
from pagemill.layout.formulas.vocabulary import LARGE
from pagemill.layout.lines import Index

ABOVE, BELOW = -1, 1
UNPARSED = "its parts fit no row"
_WHITE_BAND = 0.15, 0.7  # ems that end a numerator: a plain one, and one with bars or large signs

Parse = Callable[[list[Node], list[Box]], list[Row]]


class Pool:
    """The nodes and bars that one rule works on. Each can be claimed once.

    `parse` is the whole grammar, for the parts.
    """

    def __init__(self, nodes: list[Node], bars: Sequence[Box], parse: Parse) -> None:
        self.nodes, self.bars, self._parse = nodes, bars, parse
        self.claimed: set[Box] = set()
        self._made: list[Node] = []
        self._index: Index[Node] | None = None
        self._places: dict[Node, int] = {}
        self.em = sorted(node.size for node in nodes)[len(nodes) // 2]

    def rest(self) -> tuple[list[Node], list[Box]]:
        if not self.claimed:
            return self.nodes, list(self.bars)
        nodes = [node for node in (*self.nodes, *self._made) if node not in self.claimed]
        bars = [bar for bar in self.bars if bar not in self.claimed]
        return sorted(nodes, key=lambda node: node.order), bars

    def add(self, node: Node, parts: Sequence[Box]) -> None:
        self._made.append(node)
        self.claimed.update(parts, node.bars)

    def within(self, box: Box) -> list[Node]:
        """The free nodes whose middles lie in it, in the order of drawing."""
        self._index = self._index or Index(self.nodes)
        near = self._index.through(box.y0, box.y1)
        found = [x for x in near if box.x0 <= x.x <= box.x1 and x not in self.claimed]
        return sorted(found, key=lambda node: node.order)

    def place(self, node: Node) -> int:
        self._places = self._places or {node: at for at, node in enumerate(self.nodes)}
        return self._places[node]

    def are_adjacent(self, first: list[Node], second: list[Node]) -> bool:
        """Whether one part is drawn right after the other."""
        (_, end), (start, _) = sorted(
            (self.place(x[0]), self.place(x[-1])) for x in (first, second)
        )
        return start - end <= 1

    def drawn_from(
        self, node: Node, way: int, test: Callable[[Node], bool], most: int | None = None
    ) -> list[Node]:
        """The free nodes that are drawn after it, or before it, for as long as they pass."""
        places = range(self.place(node) + way, len(self.nodes) if way > 0 else -1, way)
        following = (self.nodes[at] for at in places[:most])
        return list(takewhile(lambda x: x not in self.claimed and test(x), following))

    def beside(self, span: Box, side: int, reach: float, *, in_order: bool = True) -> list[Node]:
        """What is drawn in one go over or under a bar, and no farther than `reach` ems from it."""

        def distance(box: Box) -> float:
            return box.y0 - span.y if side == BELOW else span.y - box.y1

        def fits(node: Node) -> bool:
            slack = 0.3 * node.size
            is_inside = span.x0 - slack < node.x0 and node.x1 < span.x1 + slack
            is_spanned = is_inside and span.x0 < node.x < span.x1
            return is_spanned and distance(node) > -0.1 * node.size and node is not span

        top, bottom = sorted((span.y, span.y + side * 4 * self.em))
        near = list(filter(fits, self.within(Box(span.x0, top, span.x1, bottom))))
        seed = min(near, key=distance, default=None)
        if not seed or distance(seed) > reach * max(seed.size, 0.7 * self.em) + span.height / 2:
            return []
        run = [*self.drawn_from(seed, -1, fits)[::-1], seed, *self.drawn_from(seed, 1, fits)]
        run = run if in_order else near
        inner = [bar for bar in self._bars_in(Box.around(run)) if bar is not span]
        edge, em, is_built = distance(seed), max(node.size for node in run), False
        for box in sorted([*run, *inner], key=distance):
            is_built |= not isinstance(box, Node) or box.text in LARGE or bool(box.parts)
            if distance(box) > edge + _WHITE_BAND[is_built] * em:
                break
            edge = max(edge, distance(box) + box.height)
            is_built |= isinstance(box, Node) and box.floats
        return [node for node in run if distance(node) <= edge]

    def rows(self, part: list[Node], own: Box | None = None) -> list[Row]:
        """Parses a part, with the bars that lie in it."""
        hull = Box.around(part)
        bars = self._bars_in(hull.grown(0, 0.35 * part[0].size))
        if own:
            bars = [x for x in bars if x is not own and (x.y < own.y) == (hull.y < own.y)]
        return self._parse(part, bars)

    def row(self, part: list[Node], own: Box | None = None) -> Row:
        """For a part that should be one row."""
        rows = self.rows(part, own)
        nodes = sorted((node for row in rows for node in row), key=lambda node: node.x0)
        nodes[0].doubt = UNPARSED if rows[1:] else nodes[0].doubt
        return nodes if rows[1:] else rows[0]

    def _bars_in(self, box: Box) -> list[Box]:
        free = (bar for bar in self.bars if box.y0 <= bar.y <= box.y1 and bar not in self.claimed)
        return [bar for bar in free if box.x0 - self.em < bar.x0 and bar.x1 < box.x1 + self.em]
