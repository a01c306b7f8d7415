"""Gathers the rows of each column into paragraphs, headings, list items and code."""

import re
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from pagemill.document.geometry import Box
from pagemill.document.wording import BULLET, CAPTION, MARKER, UNSPACED
from pagemill.layout.lines import Line, joined_text
from pagemill.layout.listings import WIDEST_STEP
from pagemill.layout.tables.table import TableRegion
from pagemill.pdf.scripts import is_rtl

_CLOSED = re.compile(r"[.!?:。！？؟][\"”’')\]⁰¹²³⁴-⁹⁻,]*$")
_NOTE = re.compile("[¹²³⁴-⁹⁽*∗†‡]")
# The end of an entry in a table of contents or an index.
_LISTED = re.compile(r"([.·] ?){4,} ?\S{1,5}$|([.·] ?){2,} \d+([,–-] ?\d+)*$")
_LABEL = re.compile(r"[A-ZÀ-Þ][\w.'’/-]*( [\w.'’/-]+){0,2}:( |$)")
_CASELESS = re.compile("[、，「\u3041-\ud7a3]")
_TAB = 1.5  # ems
_FULL_LINE = 15  # ems
_SECTION = re.compile(r"(\d{1,2}(\.\d{1,2})*\.?|[IVX]{1,4}\.|[A-Z]\.(\d\.?)*) +[^\W\d_]")


@dataclass(slots=True, eq=False)
class TextBlock:
    lines: list[Line]
    kind: Literal["text", "heading", "item", "code", "footnote", "formula"] = "text"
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


def _ends_entry(line: Line) -> bool:
    """Whether it ends with a page number, after a leader or a tab."""
    *before, last = line.words
    is_tabbed = before and last.text.isdecimal() and last.x0 - before[-1].x1 > _TAB * line.size
    return bool(is_tabbed or _LISTED.search(line.text))


def find_blocks(lines: list[Line], em: float, *, scanned: bool, typed: bool) -> list[TextBlock]:
    """`lines` run down one column. On a `typed` page, fixed pitch does not mean code."""
    after_prose = [((b.base - a.base) / b.size, b) for a, b in pairwise(lines) if a.prose]
    steps = sorted(step for step, line in after_prose if line.text[0].islower())
    if cut := sorted((b.base - a.base) / b.size for a, b in pairwise(lines) if _is_cut(a, b)):
        leading = min(cut[len(cut) // 2], 2.8)
    elif len(steps) < 3:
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


def _is_cut(line: Line, following: Line) -> bool:
    """Whether a sentence goes on, in a script that has no small letters to show it."""
    is_full = line.prose and line.x1 > following.x1 - line.size and line.size == following.size
    is_caseless = _CASELESS.match(line.text[-1]) and _CASELESS.match(following.text)
    return bool(is_caseless) and is_full and line.width > _FULL_LINE * line.size


def _breaks(
    lines: list[Line], start: int, at: int, leading: float, *, scanned: bool, typed: bool
) -> bool:
    """Whether the line at `at` begins a new block."""
    last, line = lines[at - 1], lines[at]
    size = max(last.size, line.size)
    step = (line.base - last.base) / size
    if last.apart or line.apart or last.listed != line.listed:
        return True
    if last.is_display or line.is_display:
        return True
    if (formula := last.words[-1].formula) and formula.goes_on:
        return False
    step -= (last.excess[1] + line.excess[0]) / size
    if last.listed or (lines[start].mono and last.mono and line.mono and not typed):
        return step > WIDEST_STEP and not line.goes_on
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
    if _is_next_term(lines[start], last, line) or all(_LABEL.match(x.text) for x in (last, line)):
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
    if lines[0].is_display:
        block.kind = "formula"
    elif lines[0].listed or (not typed and not is_address and all(line.mono for line in lines)):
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
    if len(before) > 1 and _is_displayed_code(before[-2], before[-1], first):
        return None
    for head in before[-40:-1]:
        if isinstance(head, TextBlock) and _flows_round(head, first):
            return head
    for distance, head in enumerate(reversed(before[-40:])):
        if isinstance(head, TableRegion) or head.kind == "code":
            continue
        if head.kind == "formula":
            return None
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


def _is_displayed_code(head: PageBlock, code: PageBlock, following: Line) -> bool:
    """Whether a listing stands inside a sentence, and is no float that happened to fall there."""
    if not (isinstance(head, TextBlock) and isinstance(code, TextBlock) and code.kind == "code"):
        return False
    gaps = code.lines[0].y0 - head.lines[-1].y1, following.y0 - code.lines[-1].y1
    return head.size == following.size and all(-1 < gap < 2 * head.size for gap in gaps)


def _flows_round(head: TextBlock, line: Line) -> bool:
    """Whether the line is the very next of a sentence that is set round an inset."""
    last = head.lines[-1]
    is_under = 0.9 < (line.base - last.base) / line.size < 1.7 and last.x_overlap(line) > 0
    is_alike = last.size == line.size and last.words[-1].font == line.words[0].font
    is_open = head.kind == "text" and last.prose and not _CLOSED.search(last.text)
    is_flush = min(abs(last.x0 - line.x0), abs(last.x1 - line.x1)) < 4 * line.size
    return is_under and is_alike and is_open and is_flush and not _ends_entry(last)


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
