"""Writes blocks as Markdown, in which the page's own characters stay text."""

import re
from collections.abc import Set
from statistics import median

from pagemill.document import Block
from pagemill.layout.lines import Line
from pagemill.layout.paragraphs import TextBlock, marker_of
from pagemill.layout.spelling import BULLET, CAPTION, unwrap

_MARKUP = re.compile(
    r"<(?=[a-zA-Z/!?])|&(?=#?\w+;)|\](?=[(:])|`|\\(?=[^\w\s])"
    r"|\*(?=[^\s*][^*]{0,200}(?<=[^\s*])\*)|(?<!\w)_(?=[^\s_][^_]{0,200}(?<=\S)_(?!\w))"
)
_OPENING = re.compile(r"#{1,6}(\s|$)|>|[-+*]\s|~~~|([-*_] ?){3,}$")


def escape(text: str) -> str:
    text = _MARKUP.sub(lambda found: "&lt;" if found[0] == "<" else f"\\{found[0]}", text)
    return f"\\{text}" if _OPENING.match(text) else text


def write(block: TextBlock, known: Set[str]) -> Block:
    if block.kind == "code":
        return Block("code", _code(block.lines))
    text = unwrap(_texts(block.lines), known)
    if block.kind == "heading":
        return Block("heading", escape(text), level=block.level)
    if block.kind != "item":
        return Block("caption" if CAPTION.match(text) else "paragraph", escape(text))
    marker = marker_of(block.lines[0])
    if BULLET.match(marker) or marker in ("o", "-", "−", "–"):
        marker, text = "- ", escape(text[1:].strip())
    else:
        number, space, text = escape(text).partition(" ")
        marker = number + space
    return Block("list_item", text, level=block.level, marker=" " * block.indent + marker)


def _texts(lines: list[Line]) -> list[str]:
    """Korean breaks lines inside words; a file that keeps spaces at line ends shows where."""
    texts = [lines[0].text]
    keeps_spaces = any(line.words[0].spaced for line in lines[1:])
    for line in lines[1:]:
        ends = texts[-1][-1] + line.text[0]
        if keeps_spaces and not line.words[0].spaced and all("가" <= end <= "힣" for end in ends):
            texts[-1] += line.text
        else:
            texts.append(line.text)
    return texts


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
    rows = []
    for above, line in zip([lines[0], *lines], lines, strict=False):
        if line.base - above.base > 1.9 * line.size:
            rows.append("")
        row, edge = "", left
        for word in line.words:
            row += " " * min(round((word.x0 - edge) / pitch), 120) + word.text
            edge = word.x1
        rows.append(row if row.isascii() else row[: len(row) - len(row.lstrip())] + line.text)
    body = "\n".join(rows)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
    return f"{fence}\n{body}\n{fence}"
