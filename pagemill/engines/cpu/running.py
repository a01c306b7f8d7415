"""Finds running headers and footers by their repetition across a document's pages."""

import re
from collections import defaultdict

from msgspec.structs import replace

from pagemill.pages import Edge, Reading

_NUMBER = re.compile(r"\d+")
_REACH = 4  # pages; left and right pages differ, and a plate may come between two of a kind
_DRIFT = 0.012  # of the page's height


def strip_running(readings: list[Reading], *, keep_margins: bool) -> list[Reading]:
    """The same pages, with the blocks that nearby pages repeat moved to their `margins`."""
    places: dict[tuple[str, int], list[Edge]] = defaultdict(list)
    for page, reading in enumerate(readings):
        for edge in reading.edges:
            places[_shape(edge), page].append(edge)
    needed = 1 if len(readings) <= 3 else 2

    def repeats(page: int, edge: Edge) -> bool:
        shape = _shape(edge)
        pages = sum(
            any(_same(edge, twin, other - page) for twin in places.get((shape, other), ()))
            for other in range(page - _REACH, page + _REACH + 1)
            if other != page
        )
        return pages >= needed

    return [
        _without(reading, [edge for edge in reading.edges if repeats(page, edge)], keep_margins)
        for page, reading in enumerate(readings)
    ]


def _shape(edge: Edge) -> str:
    return _NUMBER.sub("0", edge.text.lstrip("# "))


def _same(edge: Edge, twin: Edge, distance: int) -> bool:
    """At one height, and alike but for a number that counts the pages."""
    if abs(edge.y - twin.y) > _DRIFT:
        return False
    if edge.text.startswith("#"):  # "Exercise 4" and "Exercise 5" are two headings
        return edge.text.lstrip("# ") == twin.text.lstrip("# ")
    pairs = zip(_NUMBER.findall(edge.text), _NUMBER.findall(twin.text), strict=True)
    return all(a == b or int(b[-9:]) - int(a[-9:]) == distance for a, b in pairs)


def _without(reading: Reading, running: list[Edge], keep_margins: bool) -> Reading:
    if not reading.edges:
        return reading
    blocks = reading.text.split("\n\n")
    moved = []
    for edge in running:
        places = [index for index, block in enumerate(blocks) if block == edge.text]
        if places:
            del blocks[places[0 if edge.y < 0.5 else -1]]
            moved.append(edge.text.lstrip("# "))
    if not blocks:  # what is all of a page is its content, however often it comes
        return replace(reading, edges=[])
    text = reading.text if keep_margins else "\n\n".join(blocks)
    return replace(reading, text=text, margins=reading.margins + moved, edges=[])
