"""Gathers the rows of each column into paragraphs, headings, list items and code."""

import re
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from pagemill.layout.bidi import is_backwards
from pagemill.layout.headings import heading_level, stands_out
from pagemill.layout.lines import Line, box_of
from pagemill.layout.spelling import BULLET, CAPTION, MARKER, UNSPACED
from pagemill.layout.tables.table import Table

_CLOSED = re.compile(r"[.!?:。！？؟][\"”’')\]⁰¹²³⁴-⁹⁻,]*$")
_NOTE = re.compile("[¹²³⁴-⁹⁽*∗†‡]")
# The end of an entry in a table of contents or an index.
_LISTED = re.compile(r"([.·] ?){4,} ?\S{1,5}$|([.·] ?){2,} \d+([,–-] ?\d+)*$")
_CODE_SIGNS = re.compile(r"[{}\\=<>_]|\w\(|;$")
_TAB = 1.5  # ems


@dataclass(slots=True, eq=False)
class TextBlock:
    lines: list[Line]
    kind: Literal["text", "heading", "item", "code", "footnote"] = "text"
    level: int = 0
    indent: int = 0  # of a list item, in spaces
    shows_state: bool = False  # a list item's mark is a box or a tick, and stays in its text
    quarters: int = 0  # its lines are in the frame of `Sheet.turned[quarters]`

    @property
    def size(self) -> float:
        return sorted(line.size for line in self.lines)[len(self.lines) // 2]


def marker_of(line: Line) -> str:
    """The bullet or number that the line begins with."""
    if BULLET.match(line.text) and len(line.text) > 1:
        return line.text[0]
    first, _, rest = line.text.partition(" ")
    if not rest or not MARKER.fullmatch(first):
        return ""
    apart = len(line.words) > 1 and line.words[1].x0 - line.words[0].x1 > 0.6 * line.size
    return first if apart or not re.fullmatch(r"[A-Z]\.|o", first) else ""


def is_typewritten(lines: list[Line]) -> bool:
    """Whether fixed pitch is the page's ordinary type, and not that of listings among its prose."""
    typed = sum(len(line.text) * (1 if _is_typed_prose(line) else -1) for line in lines)
    return typed > 0 and sum(line.prose and not line.mono for line in lines) < 2


def _is_typed_prose(line: Line) -> bool:
    return line.mono and line.prose and not _CODE_SIGNS.search(line.text)


def _ends_entry(line: Line) -> bool:
    """Whether it ends with a page number, after a leader or a tab."""
    *before, last = line.words
    is_tabbed = before and last.text.isdecimal() and last.x0 - before[-1].x1 > _TAB * line.size
    return bool(is_tabbed or _LISTED.search(line.text))


def find_blocks(lines: list[Line], em: float, *, scanned: bool, typed: bool) -> list[TextBlock]:
    """`lines` run down one column. On a `typed` page, fixed pitch does not mean code."""
    steps = sorted(
        (b.base - a.base) / b.size for a, b in pairwise(lines) if a.prose and b.text[0].islower()
    )
    if len(steps) < 3:
        steps = sorted(
            (b.base - a.base) / b.size for a, b in pairwise(lines) if a.prose and b.prose
        )
        leading = min(steps[len(steps) // 4], 1.6 if len(steps) < 6 else 2.4) if steps else 1.3
    else:
        leading = min(steps[len(steps) // 2], 2.8)
    leading = max(leading, 1.1)
    blocks, start = [], 0
    for at in range(1, len(lines) + 1):
        if at == len(lines) or _breaks(lines, start, at, leading, scanned=scanned, typed=typed):
            blocks.append(_classify(lines[start:at], em, scanned=scanned, typed=typed))
            start = at
    for block, after in pairwise(blocks):
        if not scanned and block.kind == "text" and stands_out(block.lines, after.lines):
            block.kind, block.level = "heading", 3
    return blocks


def _breaks(
    lines: list[Line], start: int, at: int, leading: float, *, scanned: bool, typed: bool
) -> bool:
    """Whether the line at `at` begins a new block."""
    last, line = lines[at - 1], lines[at]
    size = max(last.size, line.size)
    step = (line.base - last.base) / size
    if last.apart or line.apart or last.listed != line.listed:
        return True
    if last.listed or (lines[start].mono and last.mono and line.mono and not typed):
        return step > 3.2
    closed = bool(_CLOSED.search(last.text))
    if not typed and _meets_code(lines, at, closed=closed):
        return True
    runs_on = line.text[0].islower() and not closed
    if abs(last.size - line.size) > (0.3 if scanned or runs_on else 0.07) * size:
        return True
    if step > leading * (1.5 if runs_on else 1.2) + 0.1 or last.x_overlap(line) < 0:
        return True
    if (
        at - start > 1
        and not runs_on
        and step > 1.2 * (last.base - lines[at - 2].base) / size + 0.15 * (1 + scanned)
    ):
        return True
    around = (
        box_of(lines[max(start, at - 4) : at + 3])
        if at - start > 1
        else box_of(lines[max(at - 3, 0) : at + 3])
    )
    backwards = is_backwards(line.text)
    room = last.x0 - around.x0 if backwards else around.x1 - last.x1
    indent = last.x1 - line.x1 if backwards else line.x0 - last.x0
    first = line.text.partition(" ")[0]
    needed = line.width * (2 if UNSPACED.match(first) else len(first) + 1) / len(line.text)
    short = room > needed + 1.5 * size
    if short and last.prose and not closed:  # a column narrows beside a figure
        short = all(
            abs(x.x1 - last.x1) > 0.2 * size
            for x in lines[max(start, at - 2) : at + 2]
            if x is not last
        )
    marker = marker_of(line)
    if marker and (
        BULLET.match(marker) or closed or short or marker_of(lines[start]) or abs(indent) > size
    ):
        return True
    if _ends_entry(last) or (_NOTE.match(line.text) and _NOTE.match(lines[start].text)):
        return True
    if last.mono != line.mono and not typed and (short or (closed and abs(indent) > 0.5 * size)):
        return True
    if _is_next_term(lines[start], last, line):
        return True
    if runs_on and not (short and room > 0.4 * around.width and abs(last.x - line.x) > size):
        return False
    if last.bold != line.bold and (
        short or closed or (at - start == 1 and last.bold and not line.words[0].bold)
    ):
        return True
    if abs(last.x - line.x) < 0.3 * size and abs(indent) > 0.5 * size:  # centred
        return closed and short
    if short:
        return closed or room > 0.25 * around.width or abs(indent) > 0.6 * size
    if at - start == 1:  # after a first line, either indent is natural
        return closed and indent > 0.6 * size and room > size and not marker_of(last)
    return abs(indent) > 0.6 * size and (
        closed or (indent < 0 and lines[start].x0 < last.x0 - 0.6 * size)
    )


def _meets_code(lines: list[Line], at: int, *, closed: bool) -> bool:
    """Whether a listing begins or ends here, and no mere name or address in fixed pitch."""
    last, line = lines[at - 1], lines[at]
    if last.mono == line.mono or last.words[-1].mono == line.words[0].mono:
        return False
    if last.mono:
        return at > 1 and lines[at - 2].mono
    is_full = last.x1 > max(other.x1 for other in lines[max(at - 3, 0) : at + 3]) - 2 * last.size
    goes_on = any(other.mono and not other.listed for other in lines[at + 1 : at + 2])
    return sum([closed, not is_full, goes_on]) > 1


def _is_next_term(opening: Line, last: Line, line: Line) -> bool:
    """Whether the line hangs out as the block's `opening` does, and begins in the same type."""
    hangs = abs(line.x0 - opening.x0) < 1 and line.x0 < last.x0 - line.size
    return hangs and opening.words[0].font == line.words[0].font != last.words[-1].font


def _classify(lines: list[Line], em: float, *, scanned: bool, typed: bool) -> TextBlock:
    block = TextBlock(lines)
    is_address = len(lines) == 1 and re.search("@|://", lines[0].text)
    if lines[0].listed or (not typed and not is_address and all(line.mono for line in lines)):
        block.kind = "code"
    elif level := heading_level(lines, block.size, em, scanned=scanned):
        block.kind, block.level = "heading", level
    elif marker_of(lines[0]):
        block.kind = "item"
    return block


def join_broken(blocks: list[TextBlock | Table]) -> list[TextBlock | Table]:
    """Rejoins the paragraphs that a column's end, a figure or an inset has cut in two."""
    joined: list[TextBlock | Table] = []
    for block in blocks:
        if (
            isinstance(block, TextBlock)
            and block.kind == "text"
            and (head := _head_of(block, joined))
        ):
            head.lines += block.lines
        else:
            joined.append(block)
    return joined


def _head_of(tail: TextBlock, before: list[TextBlock | Table]) -> TextBlock | None:
    first = tail.lines[0]
    is_end = first.text[0].islower() and _CLOSED.search(tail.lines[-1].text)
    if not (first.prose or is_end):
        return None
    for distance, head in enumerate(reversed(before[-40:])):
        if isinstance(head, Table) or head.kind == "code":
            continue
        last = head.lines[-1]
        alike = abs(head.size - tail.size) < 0.06 * tail.size and last.bold == first.bold
        if distance == 0 and last.text[-1] == "-" and first.text[0].islower():
            return head
        if head.kind == "heading":
            if distance == 0 and not first.text[0].islower():
                return None
            continue
        if CAPTION.match(head.lines[0].text) and (
            distance or not alike or _CLOSED.search(last.text)
        ):
            continue
        if not alike or not any(line.prose for line in head.lines):
            if alike and distance == 0 and last.y < first.y:  # a displayed formula
                return None
            continue
        is_title = len(head.lines) == 1 and last.bold
        return head if _goes_on(head, tail) and not (is_title and distance) else None
    return None


def _goes_on(head: TextBlock, tail: TextBlock) -> bool:
    """Whether one block of prose was cut off, and the other is its rest."""
    last, first = head.lines[-1], tail.lines[0]
    widest = max(line.width for line in head.lines[-4:])
    if _CLOSED.search(last.text) or last.width < 0.8 * widest or _ends_entry(last):
        return False
    opening, in_next_column = first.text[0], first.y < last.y
    if not in_next_column and _is_next_term(head.lines[0], last, first):
        return False
    is_caseless = opening.isalpha() and not opening.isupper()
    if opening.islower() or (is_caseless and in_next_column):
        return len(head.lines) > 1 or abs(last.width - first.width) < 0.2 * first.width
    is_flush = abs(first.x0 - tail.lines[-1].x0) < 0.4 * first.size
    is_as_wide = abs(first.width - widest) < 0.15 * widest
    return in_next_column and is_flush and is_as_wide and min(len(head.lines), len(tail.lines)) > 1
