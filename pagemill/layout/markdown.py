"""Writes blocks as Markdown."""

import re
from collections.abc import Set
from itertools import pairwise
from statistics import median

from pagemill.document import Block
from pagemill.document.wording import BULLET, UNSPACED, opens_caption
from pagemill.layout.inline import MarkedText, join_lines, to_markdown
from pagemill.layout.line_text import SPACE, Piece
from pagemill.layout.lines import Line
from pagemill.layout.paragraphs import TextBlock, marker_of
from pagemill.pdf.scripts import SHAPED

_CLOSING_HASHES = re.compile(r"(?<= )(?=#+$)")
_SIGNED_NUMBER = re.compile(r"[−–] ?[$€£¥]?\.?\d")
_WIDEST_GAP = 120  # spaces
_STATES = frozenset("☐☑☒□❏❑❒✓✔✗✘")
_HOLLOW_AND_SOLID = "□■", "☐■", "○●", "◇◆"


def write(block: TextBlock, known: Set[str], *, emphasis: bool) -> Block:
    """Without `emphasis`, bold and italic are not marked."""
    if block.kind == "code" and not _needs_markup(block):
        return Block("code", _code(block.lines))
    marked = join_lines(block.lines, known, emphasis=emphasis and block.kind != "heading")
    if block.kind == "heading":
        return Block("heading", _CLOSING_HASHES.sub(r"\\", to_markdown(marked)), level=block.level)
    if block.kind == "footnote":
        return Block("footnote", to_markdown(marked))
    if block.kind == "item" and not _SIGNED_NUMBER.match(marked.text):
        marker, marked = _split_marker(block, marked)
        marker = " " * block.indent + marker
        return Block("list_item", to_markdown(marked), level=block.level, marker=marker)
    return Block("caption" if opens_caption(marked.text) else "paragraph", to_markdown(marked))


def _needs_markup(code: TextBlock) -> bool:
    """A fence cannot show that text is struck out, nor where a lone line in fixed pitch leads."""
    words = [word for line in code.lines for word in line.words]
    return any(word.struck or (word.link and len(code.lines) == 1) for word in words)


def _split_marker(item: TextBlock, marked: MarkedText) -> tuple[str, MarkedText]:
    marker = marker_of(item.lines[0])
    if item.shows_state:
        return "- ", marked
    rest = marked.part(len(marker)).strip()
    if BULLET.match(marker) or marker in ("o", "-", "−", "–"):
        return "- ", rest
    return "\\* " if marker == "*" else f"{marker} ", rest


def find_states(items: list[TextBlock]) -> None:
    """Tells the marks that say yes or no from the bullets that say nothing."""
    marks = [(marker_of(item.lines[0]), item.lines[0]) for item in items]
    for item, (mark, line) in zip(items, marks, strict=True):
        # Nested lists also mix hollow and solid bullets, but not at one indent.
        in_line = {other for other, at in marks if abs(at.x0 - line.x0) < 0.5 * line.size}
        in_line.update(line.text)
        item.shows_state = mark in _STATES or any(
            mark in pair and in_line.issuperset(pair) for pair in _HOLLOW_AND_SOLID
        )


def nest(items: list[TextBlock]) -> None:
    """Gives the items of one list their depths, from their indents."""
    indents: list[float] = []
    depths: list[int] = []  # in pairs of spaces: a number is wider than a dash
    last = None
    for item in items:
        line = item.lines[0]
        if last and line.y < last.y:
            indents, depths = [], []
        while indents and line.x0 < indents[-1] + 0.8 * line.size:
            del indents[-1], depths[-1]
        item.level, item.indent = len(depths) + 1, 2 * sum(depths)
        marker = marker_of(line)
        indents.append(line.x0)
        depths.append(2 if re.fullmatch(r"\d+[.)]", marker) else 0 if len(marker) > 1 else 1)
        last = line


def _code(lines: list[Line]) -> str:
    left = min(line.x0 for line in lines)
    pitch = max(median(w.width / len(w.text) for line in lines for w in line.words), 0.1)
    size = max(line.size for line in lines)
    rows = []
    for above, line in zip([lines[0], *lines], lines, strict=False):
        if line.base - above.base > 1.9 * size:
            rows.append("")
        indent = min(round((line.x0 - left) / pitch), _WIDEST_GAP)
        rows.append(" " * indent + _aligned(line, pitch))
    body = "\n".join(rows)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
    return f"{fence}\n{body}\n{fence}"


def _aligned(line: Line, pitch: float) -> str:
    """With as many spaces as each gap has room for, unless its script has a spacing of its own."""
    if SHAPED.search(line.text) or UNSPACED.search(line.text):
        return line.text
    row, edge = "", line.x0
    for before, (text, word, _) in pairwise([Piece(""), *line.pieces]):
        if word:
            gap = (word.x0 - edge) / pitch
            is_squeezed = before is SPACE and gap > 0.15
            row += " " * min(max(round(gap), is_squeezed), _WIDEST_GAP) + text
            edge = word.x1
    return row if row.replace(" ", "") == line.text.replace(" ", "") else line.text
