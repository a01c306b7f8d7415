"""Gathers the rows of each column into paragraphs, headings, list items and code."""

import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise, takewhile
from typing import Literal

from pagemill.document.geometry import Box, Word
from pagemill.document.wording import BULLET, CAPTION, MARKER, UNSPACED
from pagemill.layout.lines import Index, Line, joined_text
from pagemill.layout.tables.table import TableRegion
from pagemill.pdf.scripts import is_rtl

_CLOSED = re.compile(r"[.!?:。！？؟][\"”’')\]⁰¹²³⁴-⁹⁻,]*$")
_NOTE = re.compile("[¹²³⁴-⁹⁽*∗†‡]")
# The end of an entry in a table of contents or an index.
_LISTED = re.compile(r"([.·] ?){4,} ?\S{1,5}$|([.·] ?){2,} \d+([,–-] ?\d+)*$")
_CODE_SIGNS = re.compile(r"[{}\\=<>_]|\w\(|;$")
_TAB = 1.5  # ems
_SECTION = re.compile(r"(\d{1,2}(\.\d{1,2})*\.?|[IVX]{1,4}\.|[A-Z]\.(\d\.?)*) +[^\W\d_]")

# Numbered listings.
_MOST_DIGITS = 5
_SMALLER = 0.93  # a number's size, as a share of its code's
_DEEPEST_INDENT = 20  # ems
_FIXED_PITCH = 0.7  # of a listing's characters
_LEAST_ROWS = 3  # where the numbers are as large as the code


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


PageBlock = TextBlock | TableRegion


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
    typed = (x for x in lines if x.mono and x.prose and not _CODE_SIGNS.search(x.text))
    is_mostly_typed = 2 * sum(len(x.text) for x in typed) > sum(len(x.text) for x in lines)
    return is_mostly_typed and sum(line.prose and not line.mono for line in lines) < 2


def _ends_entry(line: Line) -> bool:
    """Whether it ends with a page number, after a leader or a tab."""
    *before, last = line.words
    is_tabbed = before and last.text.isdecimal() and last.x0 - before[-1].x1 > _TAB * line.size
    return bool(is_tabbed or _LISTED.search(line.text))


def find_blocks(lines: list[Line], em: float, *, scanned: bool, typed: bool) -> list[TextBlock]:
    """`lines` run down one column. On a `typed` page, fixed pitch does not mean code."""
    after_prose = [((b.base - a.base) / b.size, b) for a, b in pairwise(lines) if a.prose]
    steps = sorted(step for step, line in after_prose if line.text[0].islower())
    if len(steps) < 3:
        steps = sorted(step for step, line in after_prose if line.prose)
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
        if not scanned and block.kind == "text" and _is_set_as_heading(block.lines, after.lines):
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
    if at - start > 1 and not runs_on:
        widest_step = 1.2 * (last.base - lines[at - 2].base) / size + 0.15 * (1 + scanned)
        if step > widest_step:
            return True
    top = max(start, at - 4) if at - start > 1 else max(at - 3, 0)
    around = Box.around(lines[top : at + 3])
    rtl = is_rtl(line.text)
    room = last.x0 - around.x0 if rtl else around.x1 - last.x1
    indent = last.x1 - line.x1 if rtl else line.x0 - last.x0
    first = line.text.partition(" ")[0]
    needed = line.width * (2 if UNSPACED.match(first) else len(first) + 1) / len(line.text)
    short = room > needed + 1.5 * size
    if short and last.prose and not closed:  # a column narrows beside a figure
        near = (x for x in lines[max(start, at - 2) : at + 2] if x is not last)
        short = all(abs(x.x1 - last.x1) > 0.2 * size for x in near)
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
    elif level := _heading_level(lines, block.size, em, scanned=scanned):
        block.kind, block.level = "heading", level
    elif marker_of(lines[0]):
        block.kind = "item"
    return block


def join_broken(blocks: list[PageBlock]) -> list[PageBlock]:
    """Rejoins the paragraphs that a column's end, a figure or an inset has cut in two."""
    joined: list[PageBlock] = []
    for block in blocks:
        if isinstance(block, TextBlock) and (head := _head_of(block, joined)):
            head.lines += block.lines
        else:
            joined.append(block)
    return joined


def _head_of(tail: TextBlock, before: list[PageBlock]) -> TextBlock | None:
    first = tail.lines[0]
    is_end = first.text[0].islower() and _CLOSED.search(tail.lines[-1].text)
    if tail.kind != "text" or not (first.prose or is_end):
        return None
    for distance, head in enumerate(reversed(before[-40:])):
        if isinstance(head, TableRegion) or head.kind == "code":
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


def _heading_level(lines: list[Line], size: float, em: float, *, scanned: bool) -> int:
    """0 if the lines are no heading. The level holds only until assembly."""
    text = joined_text(lines)
    if text.isupper() and size < em:  # small capitals are as large as their initials
        size = min(max(word.size for word in lines[0].words), em)
    size /= em
    if len(lines) > 3 + (size > 1.5) or lines[0].apart or not _reads_as_title(text):
        return 0
    section = _SECTION.match(text)
    bold = all(line.bold for line in lines)
    if text[-1] == ":" and lines[0].prose and not bold:  # it leads into a table or list
        return 0
    italic = len(lines) == 1 and all(word.italic for word in lines[0].words[bool(section) :])
    lists_names = "@" in text or text.count(",") + text.count("·") > 1 + bold
    is_sentence = text[-1] == "."
    is_large = size > (1.17 if scanned else 1.1 if bold or section else 1.18)
    is_small = size <= (0.85 if section or text.isupper() else 0.93)
    is_brief = len(text) < 100 and not (is_sentence or is_small or lists_names)
    by_size = (
        is_large and (size > 1.4 or not lists_names) and (size > 1.5 or bold or not is_sentence)
    )
    by_style = is_brief and (bold or (section and (text.isupper() or italic)))
    if not (by_size or by_style):
        return 0
    if section:
        return min(2 + section[1].rstrip(".").count("."), 6)
    return 1 if size > 1.4 else 2 if size > 1.1 or text.isupper() else 3


def _reads_as_title(text: str) -> bool:
    is_wordy = sum(map(str.isalpha, text)) > max(1, 0.55 * len(text.replace(" ", "")))
    is_fragment = text[0].islower() or text[-1] in ",;"
    is_other_kind = CAPTION.match(text) or BULLET.match(text)
    return len(text) < 200 and is_wordy and not (is_fragment or is_other_kind)


def _is_set_as_heading(lines: list[Line], after: list[Line]) -> bool:
    """A short line in a font of its own, over a paragraph. Many fonts do not say they are bold."""
    line, first = lines[0], after[0]
    if len(lines) > 1 or len(after) < 2 or not first.prose:
        return False
    usual = max((word for x in after[:3] for word in x.words), key=lambda w: len(w.text)).font
    return (
        len(line.text) < 70
        and line.text[0].isupper()
        and line.text[-1].isalnum()
        and "," not in line.text
        and not CAPTION.match(line.text)
        and line.size > 0.95 * first.size
        and abs(line.x0 - first.x0) < 2 * first.size
        and first.base - line.base < 2.6 * first.size
        and not any(word.font == usual or word.math or word.mono for word in line.words)
    )


def join_listings(lines: list[Line]) -> list[Line]:
    """Makes one line of each numbered row of code, lest its numbers make a table or a column."""
    if not any(word.mono for line in lines for word in line.words):
        return lines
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
                line = Line.joining(row)
                line.listed, line.mono, line.prose = True, True, False
                joined |= {**dict.fromkeys(row), row[0]: line}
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
