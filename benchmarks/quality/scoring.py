"""Pass-or-fail checks of a page's Markdown against its truth. Any table syntax will do."""

import html
import re
import unicodedata
from collections.abc import Iterator
from itertools import pairwise

from benchmarks.quality.composer import Truth

CHECKS = "presence", "absence", "order", "table"


def check(markdown: str, truth: Truth) -> Iterator[tuple[str, bool, str]]:
    """Each check's kind, result and subject."""
    text = _normal(markdown)
    for flow in truth.flows:
        for sentence in flow:
            yield "presence", _normal(sentence) in text, sentence
        # Openings alone, so that one misread word does not fail an order check as well.
        openings = [_normal(sentence)[:40] for sentence in flow[::2]]
        for first, second in pairwise(openings):
            yield "order", 0 <= text.find(first) < text.rfind(second), f"{first} < {second}"
    for furniture in truth.furniture:
        yield "absence", _normal(furniture) not in text, furniture
    grids = [*_html_grids(markdown), *_pipe_grids(markdown)]
    for table in truth.tables:
        for row in range(1, len(table)):
            column = 1 + row % (len(table[0]) - 1)
            facts = table[row][column], table[row][column - 1], table[0][column], table[row][0]
            yield "table", any(_has_cell(g, *map(_normal, facts)) for g in grids), " | ".join(facts)


def _has_cell(grid: list[list[str]], value: str, left: str, heading: str, label: str) -> bool:
    """Whether the value stands beside its neighbour, under its heading and in its label's row."""
    return any(
        cell == value
        and column > 0
        and row[column - 1] == left
        and label in row[:column]
        and any(heading in "".join(above[column : column + 1]) for above in grid[:at])
        for at, row in enumerate(grid)
        for column, cell in enumerate(row)
    )


def _normal(text: str) -> str:
    text = html.unescape(re.sub(r"</?\w+[^<>]*>", " ", text))
    return " ".join(re.sub(r"[*_`\\#]", "", unicodedata.normalize("NFKC", text)).lower().split())


def _html_grids(markdown: str) -> Iterator[list[list[str]]]:
    for table in re.findall(r"<table.*?</table>", markdown, re.S):
        places: dict[tuple[int, int], str] = {}
        for row, cells in enumerate(re.findall(r"<tr.*?</tr>", table, re.S)):
            column = 0
            for attributes, content in re.findall(r"<t[hd]\b([^>]*)>(.*?)</t[hd]>", cells, re.S):
                while (row, column) in places:
                    column += 1
                spans = dict(re.findall(r"(row|col)span=\W?(\d+)", attributes))
                for down in range(int(spans.get("row", 1))):
                    for across in range(int(spans.get("col", 1))):
                        places[row + down, column + across] = _normal(content)
        height, width = (max((place[axis] for place in places), default=0) + 1 for axis in (0, 1))
        yield [[places.get((row, column), "") for column in range(width)] for row in range(height)]


def _pipe_grids(markdown: str) -> Iterator[list[list[str]]]:
    for table in re.findall(r"(?:^\|.*\n?)+", markdown, re.M):
        yield [
            [_normal(cell) for cell in row.strip().split("|")[1:-1]] for row in table.splitlines()
        ]
