"""Marks up a block's text: emphasis, struck text, links, and what is raised or lowered.

The markup is all ours. Whatever the page's own characters could be taken for, they are escaped.
"""

import html
import re
import unicodedata
from collections.abc import Iterator, Sequence, Set
from itertools import groupby
from typing import NamedTuple
from urllib.parse import quote

from pagemill.layout.escaping import InlineToken, escape_in_html, escape_tokens
from pagemill.layout.line_breaks import Break, Joint, address_break, find_leaders, joint
from pagemill.layout.line_text import Piece, spell
from pagemill.layout.lines import Line

_SCHEME = re.compile(r"(https?|ftps?)://|mailto:|tel:", re.I)
_URL_SAFE = "%/:?#@!$&+,;=~"
_DELIMITERS = {"del": "~~", "b": "**", "i": "*", "b i": "***"}


class Marks(NamedTuple):
    """How a character is marked, from the outermost mark inwards. All but `link` are HTML tags."""

    link: str = ""
    struck: str = ""
    emphasis: str = ""
    shift: str = ""


_PLAIN = Marks()


class MarkedText(NamedTuple):
    text: str
    marks: list[Marks]  # one for each character

    def part(self, start: int, end: int | None = None) -> "MarkedText":
        return MarkedText(self.text[start:end], self.marks[start:end])

    def strip(self) -> "MarkedText":
        return self.part(len(self.text) - len(self.text.lstrip()), len(self.text.rstrip()))


def join_lines(lines: Sequence[Line], known: Set[str], *, emphasis: bool) -> MarkedText:
    """The lines of a paragraph or a cell as one text."""
    text, marks, last = "", list[Marks](), None
    keeps_spaces = any(line.words[0].spaced for line in lines[1:])
    for line in lines:
        if last:
            in_word = keeps_spaces and _breaks_korean_word(last, line)
            cut, space = Joint(0, "") if in_word else joint(last.text, line.text, known)
            if _divides_identifier(last, line):
                cut, space = 1, ""
            if not cut and (in_address := address_break(text, last, line)):
                space = "" if in_address is Break.INSIDE else " "
            del marks[len(marks) - cut :]
            text = text[: len(marks)] + space
            marks += [_PLAIN] * len(space)
        text += line.text
        marks += _marks_of(line, emphasis)
        last = line
    for leader in reversed(find_leaders(text)):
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


def _breaks_korean_word(last: Line, line: Line) -> bool:
    """Korean breaks lines inside words; a file that keeps spaces at line ends shows where."""
    ends = last.text[-1] + line.text[0]
    return not line.words[0].spaced and all("가" <= end <= "힣" for end in ends)


def _divides_identifier(last: Line, line: Line) -> bool:
    """A hyphen in the text's own font is no part of a name in fixed pitch."""
    *before, hyphen = last.words
    in_name = bool(before) and before[-1].mono and line.words[0].mono
    return in_name and hyphen.text == "-" and not (hyphen.mono or hyphen.spaced)


def _marks_of(line: Line, emphasis: bool) -> list[Marks]:
    is_marked = (word.link or word.struck or word.bold or word.italic for word in line.words)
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
    if not word or not (word.link or word.struck or word.bold or word.italic or piece.shift):
        return _PLAIN
    tags = ["b"] * word.bold + ["i"] * word.italic if emphasis and not word.math else []
    return Marks(word.link, "del" * word.struck, " ".join(tags), piece.shift)


def _tokens(marked: MarkedText, depth: int) -> Iterator[InlineToken]:
    """The text between well-nested HTML tags."""
    if depth == len(Marks._fields) or marked.marks.count(_PLAIN) == len(marked.marks):
        yield from [InlineToken(marked.text)] if marked.text else []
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
            yield mark, start, end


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
