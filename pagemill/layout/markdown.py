"""Writes a page's blocks as Markdown, and its tables' cells as HTML.

The markup is all ours. Whatever the page's own characters could be taken for, they are escaped.
"""

import html
import re
import unicodedata
from collections.abc import Iterator, Sequence, Set
from itertools import groupby, pairwise
from typing import NamedTuple
from urllib.parse import quote

from pagemill.document import Block
from pagemill.document.geometry import Formula
from pagemill.document.table import Cell, Row, Table
from pagemill.document.wording import BULLET, UNSPACED, opens_caption
from pagemill.layout.escaping import FORMULA, InlineToken, escape_in_html, escape_tokens
from pagemill.layout.korean import korean_joints
from pagemill.layout.line_breaks import address_break, find_leaders, joint
from pagemill.layout.line_text import SPACE, Piece, spell
from pagemill.layout.lines import Line
from pagemill.layout.listings import pitch_of
from pagemill.layout.paragraphs import TextBlock, marker_of
from pagemill.layout.tables.table import TableRegion
from pagemill.pdf.scripts import SHAPED

_SCHEME = re.compile(r"(https?|ftps?)://|mailto:|tel:", re.I)
_URL_SAFE = "%/:?#@!$&+,;=~"
_DELIMITERS = {"del": "~~", "b": "**", "i": "*", "b i": "***"}

_CLOSING_HASHES = re.compile(r"(?<= )(?=#+$)")
_SIGNED_NUMBER = re.compile(r"[−–] ?[$€£¥]?\.?\d")
_BEFORE_BRACKET = re.compile(r"(?<=\d) (?=\))")  # a loss's bracket may have a column of its own
# Only a displayed formula may have a tag.
_NUMBER, _IN_LINE = re.compile(r"^\\tag\{(.*?)\} (.*)"), r"\2 \\quad \\text{(\1)}"
_WIDEST_GAP = 120  # spaces
_MOST_BLANK_ROWS = 5
_STATES = frozenset("☐☑☒□❏❑❒✓✔✗✘")
_HOLLOW_AND_SOLID = "□■", "☐■", "○●", "◇◆"


class Marks(NamedTuple):
    """How a character is marked, from the outside inwards. The middle three are HTML tags."""

    link: str = ""
    struck: str = ""
    emphasis: str = ""
    shift: str = ""
    formula: Formula | None = None  # it is written in place of the characters that have it


_PLAIN = Marks()


class MarkedText(NamedTuple):
    text: str
    marks: list[Marks]  # one for each character

    def part(self, start: int, end: int | None = None) -> "MarkedText":
        return MarkedText(self.text[start:end], self.marks[start:end])

    def strip(self) -> "MarkedText":
        return self.part(len(self.text) - len(self.text.lstrip()), len(self.text.rstrip()))


def _join_lines(lines: Sequence[Line], known: Set[str], *, emphasis: bool) -> MarkedText:
    """The lines of a paragraph or a cell as one text."""
    text, marks, last = "", list[Marks](), None
    korean = korean_joints(lines, known)
    for line in lines:
        if last:
            in_word = line in korean and not korean[line].is_space
            cut, space = (0, "") if in_word else joint(last.text, line.text, known)
            if last.words[-1].formula:
                cut, space = 0, " "
            elif _divides_identifier(last, line):
                cut, space = 1, ""
            if not cut and (in_address := address_break(text, last, line)):
                space = "" if in_address == "inside" else " "
            del marks[len(marks) - cut :]
            text = text[: len(marks)] + space
            marks += [_PLAIN] * len(space)
        text += line.text
        marks += _marks_of(line, emphasis)
        last = line
    for leader in reversed(find_leaders(text)):
        if any(each.formula for each in marks[leader.start() : leader.end()]):
            continue
        text = f"{text[: leader.start()]} ... {text[leader.end() :]}"
        marks[leader.start() : leader.end()] = [_PLAIN] * len(" ... ")
    return MarkedText(text, marks).strip()


def to_markdown(marked: MarkedText) -> str:
    tokens = list(_tokens(marked, 0))
    for at, token in enumerate(tokens):
        if token.tag in _DELIMITERS and token.partner > 0 and _can_delimit(tokens, at):
            for end in (at, at + token.partner):
                tokens[end] = tokens[end]._replace(text=_DELIMITERS[token.tag])
        elif token.tag == "a" and token.partner > 0:
            target = re.sub(r"&(?=#?\w+;)", r"\\&", token.target)
            tokens[at] = token._replace(text="[")
            tokens[at + token.partner] = tokens[at + token.partner]._replace(text=f"]({target})")
    return escape_tokens(tokens)


def to_html(marked: MarkedText) -> str:
    return escape_in_html(list(_tokens(marked, 0)))


def _divides_identifier(last: Line, line: Line) -> bool:
    """A hyphen in the text's own font is no part of a name in fixed pitch."""
    *before, hyphen = last.words
    in_name = bool(before) and before[-1].mono and line.words[0].mono
    return in_name and hyphen.text == "-" and not (hyphen.mono or hyphen.spaced)


def _marks_of(line: Line, emphasis: bool) -> list[Marks]:
    is_marked = (x.link or x.struck or x.bold or x.italic or x.formula for x in line.words)
    if not any(is_marked) and not any(piece.shift for piece in line.pieces):
        return [_PLAIN] * len(line.text)
    runs = [
        (marks, spell(list(run)))
        for marks, run in groupby(line.pieces, key=lambda piece: _marks(piece, emphasis))
    ]
    if "".join(text for _, text in runs) != line.text:  # as in the gathered labels of a figure
        return [_PLAIN] * len(line.text)
    return [each for marks, text in runs for each in [marks] * len(text)]


def _marks(piece: Piece, emphasis: bool) -> Marks:
    word = piece.word
    if word and word.formula:
        return Marks(formula=word.formula)
    if not word or not (word.link or word.struck or word.bold or word.italic or piece.shift):
        return _PLAIN
    tags = ["b"] * word.bold + ["i"] * word.italic if emphasis and not word.math else []
    return Marks(word.link, "del" * word.struck, " ".join(tags), piece.shift)


def _tokens(marked: MarkedText, depth: int) -> Iterator[InlineToken]:
    """The text between well-nested HTML tags."""
    if marked.marks.count(_PLAIN) == len(marked.marks):
        yield from [InlineToken(marked.text)] if marked.text else []
        return
    if Marks._fields[depth] == "formula":
        yield from _with_formulas(marked)
        return
    done = 0
    for mark, start, end in _spans(marked, depth):
        inner = marked.part(start, end)
        tag, target = ("a", _target(mark, inner.text)) if depth == 0 else (mark, "")
        if target or depth:
            yield from _tokens(marked.part(done, start), depth + 1)
            yield from _enclosed(list(_tokens(inner, depth + 1)), tag, target)
            done = end
    yield from _tokens(marked.part(done), depth + 1)


def _with_formulas(marked: MarkedText) -> list[InlineToken]:
    """A formula that goes on in the next line is made whole."""
    tokens: list[InlineToken] = []
    start, last = 0, None
    for formula, run in groupby(marked.marks, key=lambda marks: marks.formula):
        stop = start + len(list(run))
        if not formula:
            tokens.append(InlineToken(marked.text[start:stop]))
        elif last and last.goes_on and tokens[-1].text == " ":
            tokens[-2:] = [InlineToken(f"{tokens[-2].text[:-2]} {formula.latex}\\)", FORMULA)]
        else:
            tokens.append(InlineToken(f"\\({_NUMBER.sub(_IN_LINE, formula.latex)}\\)", FORMULA))
        start, last = stop, formula or last
    return tokens


def _spans(marked: MarkedText, depth: int) -> Iterator[tuple[str, int, int]]:
    """Each run of one mark. It goes on across spaces, and neither starts nor ends with one."""
    text, is_emphasis = marked.text, Marks._fields[depth] == "emphasis"
    if not any(marks[depth] for marks in set(marked.marks)):
        return
    inked = (at for at, char in enumerate(text) if not char.isspace())
    for mark, run in groupby(inked, key=lambda at: marked.marks[at][depth]):
        places = list(run)
        start, end = places[0], places[-1] + 1
        if mark and is_emphasis:
            # Markdown cannot end emphasis between punctuation and a letter, nor begin it there.
            while start < end and _is_punctuation(text[start]) and text[:start][-1:].isalnum():
                start += 1
            while start < end and _is_punctuation(text[end - 1]) and text[end : end + 1].isalnum():
                end -= 1
            inner = text[start:end]
            start, end = end - len(inner.lstrip()), start + len(inner.rstrip())
        if mark and (not is_emphasis or any(map(str.isalnum, text[start:end]))):
            yield str(mark), start, end


def _enclosed(inner: list[InlineToken], tag: str, target: str) -> list[InlineToken]:
    names, reach = tag.split(), len(inner) + 1
    attribute = f' href="{html.escape(target)}"' if target else ""
    opening = "".join(f"<{name}{attribute}>" for name in names)
    closing = "".join(f"</{name}>" for name in reversed(names))
    return [InlineToken(opening, tag, reach, target), *inner, InlineToken(closing, tag, -reach)]


def _target(uri: str, text: str) -> str:
    """What is safe to link to, or "" if it is not, or if the text is that very address."""
    uri = f"http://{uri}" if uri.startswith("www.") else uri
    shown, meant = (_SCHEME.sub("", x).strip("/.,;<>() ") for x in (text, uri))
    if not _SCHEME.match(uri) or shown == meant:
        return ""
    return quote(uri, safe=_URL_SAFE, errors="replace")


def _can_delimit(tokens: list[InlineToken], at: int) -> bool:
    """Whether CommonMark would pair delimiters in place of the tag at `at` and its partner."""
    end = at + tokens[at].partner
    before = tokens[at - 1].text[-1] if at else " "
    after = tokens[end + 1].text[0] if end + 1 < len(tokens) else " "
    if at and tokens[at - 1].tag and before == _DELIMITERS[tokens[at].tag][0]:
        return False
    edges = (before, tokens[at + 1].text[0]), (after, tokens[end - 1].text[-1])
    return all(
        not _may_be_punctuation(inside) or outside == " " or _is_punctuation(outside)
        for outside, inside in edges
    )


def _is_punctuation(char: str) -> bool:
    """To every version of CommonMark."""
    return unicodedata.category(char)[0] == "P" or (char.isascii() and _may_be_punctuation(char))


def _may_be_punctuation(char: str) -> bool:
    return unicodedata.category(char)[0] in "PS"


def write(block: TextBlock, known: Set[str], *, emphasis: bool) -> Block:
    """Without `emphasis`, bold and italic are not marked."""
    if block.kind == "code" and not _needs_markup(block):
        return Block("code", _code(block.lines))
    marked = _join_lines(block.lines, known, emphasis=emphasis and block.kind != "heading")
    if block.kind == "heading":
        return Block("heading", _CLOSING_HASHES.sub(r"\\", to_markdown(marked)), level=block.level)
    if block.kind == "footnote":
        return Block("footnote", to_markdown(marked))
    if block.kind == "item" and not _SIGNED_NUMBER.match(marked.text):
        marker, marked = _split_marker(block, marked)
        marker = " " * block.indent + marker
        return Block("list_item", to_markdown(marked), level=block.level, marker=marker)
    return Block("caption" if opens_caption(marked.text) else "paragraph", to_markdown(marked))


def write_table(region: TableRegion, known: Set[str], *, rtl: bool, emphasis: bool) -> Table:
    """With its cells' lines joined and marked up, and an empty cell at each free place."""
    height, width = region.shape
    covered = {place for cell in region.cells for place in cell.places}
    starts = {(cell.row, cell.column): cell for cell in region.cells}
    rows = []
    for row in range(height):
        cells, is_header = [], row < region.header_rows
        for column in range(width):
            if cell := starts.get((row, column)):
                lines = cell.in_reading_order()
                text = _join_lines(lines, known, emphasis=emphasis and not is_header)
                html = _BEFORE_BRACKET.sub("", to_html(text))
                cells.append(Cell(html, is_header, cell.rows, cell.columns))
            elif (row, column) not in covered:
                cells.append(Cell(is_th=is_header))
        rows.append(Row(cells[::-1] if rtl else cells))
    return Table(rows)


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
    left, pitch = min(line.x0 for line in lines), pitch_of(lines)
    size = max(line.size for line in lines)
    steps = sorted(
        step for a, b in pairwise(lines) if 0.8 * size < (step := b.base - a.base) < 1.9 * size
    )
    leading = steps[len(steps) // 2] if steps else 1.2 * size
    rows = []
    for above, line in zip([lines[0], *lines], lines, strict=False):
        rows += [""] * min(int((line.base - above.base) / leading - 0.6), _MOST_BLANK_ROWS)
        indent = min(round((line.words[0].x0 - left) / pitch), _WIDEST_GAP)
        rows.append(" " * indent + _aligned(line, pitch))
    body = "\n".join(rows)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
    return f"{fence}\n{body}\n{fence}"


def _aligned(line: Line, pitch: float) -> str:
    """With as many spaces as each gap has room for, unless its script has a spacing of its own."""
    if SHAPED.search(line.text):
        return line.text
    row, edge = "", line.words[0].x0
    for before, (text, word, _) in pairwise([Piece(""), *line.pieces]):
        if word:
            gap = (word.x0 - edge) / pitch if before is SPACE or not UNSPACED.match(text) else 0
            is_squeezed = before is SPACE and gap > 0.15
            row += " " * min(max(round(gap), is_squeezed), _WIDEST_GAP) + text
            edge = word.x1
    return row if row.replace(" ", "") == line.text.replace(" ", "") else line.text
