"""Cuts lines into phrases, each of which lies in one cell, and describes them as numbers."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pagemill.document.geometry import Word
from pagemill.document.wording import BULLET, CAPTION, LEADER, LEADS_ON, MARKER, TOTAL
from pagemill.layout.lines import Line
from pagemill.layout.tables.table import is_number
from pagemill.pdf.sheet import Rule

Floats = NDArray[np.floating[Any]]
Indices = NDArray[np.intp]

# A gap that is cut needlessly costs only time, since the network may put both sides in one cell.
_SPACE, _WIDE_SPACE = 0.06, 0.4  # ems
_EDGE_STEPS = 4  # to a point
_YEAR = re.compile(r"(?<![\d.,])(19|20)\d\d(?![\d.,]\d|\d)")
_KINDS = [
    "Ll",
    "Lu",
    "Lo",
    "N",
    "Ps",
    "Pe",
    "Pd",
    "Sc",
    "Sm",
    ".",
    ",",
    ":",
    "%",
    "bullet",
    "other",
]
STYLES = slice(0, 4)  # of `Phrases.looks`


@dataclass(slots=True)
class Phrases:
    """All that the network is told of a page. Each array has a row for each phrase."""

    boxes: Floats
    sizes: Floats
    orders: Floats  # of drawing
    fonts: Indices
    lines: Indices  # those that were cut from one line have one number
    looks: Floats
    rules: Floats  # a row for each rule: its edges, and whether it is only the edge of a fill
    is_scan: bool


def split_phrases(lines: list[Line], rules: list[Rule]) -> list[tuple[Line, Line]]:
    """Each phrase with its line, from the top down."""
    words = [word for line in lines for word in line.words]
    edges = Counter(round(word.x0 * _EDGE_STEPS) for word in words)
    edges.update(-round(word.x1 * _EDGE_STEPS) for word in words)
    walls = [rule for rule in rules if rule.height]
    found = []
    for line in lines:
        cuts = set() if line.apart or line.listed else _cuts(line, edges, walls)
        ends = pairwise([0, *(at for at, x in enumerate(line.words) if x in cuts), len(line.words)])
        found += [(Line.of(line.words[a:b]) if cuts else line, line) for a, b in ends]
    return sorted(found, key=lambda pair: (pair[0].y, pair[0].x0))


def _cuts(line: Line, edges: Counter[int], walls: list[Rule]) -> set[Word]:
    """The words before which a cell might end: after a wide gap, at a wall, or on a shared edge."""
    gaps = [((b.x0 - a.x1) / line.size, a, b) for a, b in pairwise(line.words)]
    gaps = [gap for gap in gaps if gap[0] > _SPACE]
    if not gaps:
        return set()
    usual = sorted(gap for gap, *_ in gaps)[len(gaps) // 4] if line.prose else 0
    wide = min(max(_WIDE_SPACE + 0.3 * line.mono, 1.4 * usual), 0.9)
    shared = 5 if line.prose else 3
    crossing = [w.x0 for w in walls if line.x0 < w.x0 < line.x1 and w.y0 < line.y < w.y1]
    return {
        b
        for gap, a, b in gaps
        if not (a.text == b.text == "." or "....." in b.text)
        if gap > wide
        or any(a.x < x < b.x for x in crossing)
        or (not line.prose and is_number(a.text) and is_number(b.text))
        or max(edges[round(b.x0 * _EDGE_STEPS)], edges[-round(a.x1 * _EDGE_STEPS)]) >= shared
    }


def describe(phrases: list[tuple[Line, Line]], rules: list[Rule], *, is_scan: bool) -> Phrases:
    fonts: dict[str, int] = {}
    lines: dict[Line, int] = {}
    return Phrases(
        boxes=np.array([phrase.rect for phrase, _ in phrases], np.float32),
        sizes=np.array([max(phrase.size, 0.1) for phrase, _ in phrases], np.float32),
        orders=np.array([phrase.order for phrase, _ in phrases], np.float32),
        fonts=np.array([fonts.setdefault(x.words[0].font, len(fonts)) for x, _ in phrases]),
        lines=np.array([lines.setdefault(line, len(lines)) for _, line in phrases]),
        looks=np.array([_looks(phrase) for phrase, _ in phrases], np.float32),
        rules=np.array([(*rule.rect, rule.shade) for rule in rules], np.float32).reshape(-1, 5),
        is_scan=is_scan,
    )


def _looks(phrase: Line) -> list[float]:
    """Its type and the shape of its text, but not its words, so that any language will do."""
    words, whole = phrase.words, phrase.text
    text = LEADER.sub("", whole).strip() or "."
    letters = sum(map(str.isalpha, text))
    return [
        phrase.bold,
        words[0].italic and words[-1].italic,
        phrase.mono,
        any(word.math for word in words),
        phrase.apart,
        phrase.listed or phrase.is_display,
        phrase.prose,
        min(len(text), 80) ** 0.5 / 4,
        min(text.count(" "), 16) ** 0.5 / 2,
        letters / len(text),
        sum(map(str.isdigit, text)) / len(text),
        sum(map(str.isupper, text)) / max(letters, 1),
        len(text) == 1,
        text.isdecimal(),
        text != whole,
        "=" in text,
        "___" in text,
        text.count("(") - text.count(")") > 0,
        text.count("(") - text.count(")") < 0,
        is_number(text),
        bool(_YEAR.search(text)),
        bool(MARKER.fullmatch(text)),
        bool(MARKER.fullmatch(text.partition(" ")[0])),
        bool(CAPTION.match(text)),
        bool(TOTAL.match(text)),
        bool(LEADS_ON.search(text[-12:])),
        *_kind_of(text[0]),
        *_kind_of(text[-1]),
    ]


@cache
def _kind_of(char: str) -> list[bool]:
    category = unicodedata.category(char)
    names = ["bullet"] * bool(BULLET.match(char)) + [char, category, category[0], "other"]
    kind = next(name for name in names if name in _KINDS)
    return [kind == each for each in _KINDS]
