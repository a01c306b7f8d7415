"""Sorts the text around figures, before there are paragraphs, by whether it can be a label."""

import re
from dataclasses import dataclass
from enum import Enum, auto

from pagemill.document.geometry import Box, hull
from pagemill.layout.lines import Line
from pagemill.layout.spelling import CAPTION, UNSPACED

_OF_TABLE = re.compile(r"tab|табл|表", re.I)
_VERB_FOLLOWS = re.compile(r"[.\d-]*[a-z]?[,)]? [a-z]{2}")  # "Figure 3 shows"
_NOTE = re.compile(r"(data )?(sources?|notes?|quelle|fuente|credit) ?[:.]", re.I)
_NUMBERED_NOTE = re.compile(r"(\d[.)] |[*†‡¹²³] ?)[^\W\d]")
_TYPED_RULE = re.compile("_{8}")  # under a header, or a form's blank
_PASSAGE_WORDS = 25
_SENTENCE_WORDS = 8
_BODY_SIZE, _HEADING_SIZE = 0.93, 1.3  # in ems
_LINE_GAP, _CAPTION_GAP = 0.75, 0.55  # in the size of the type


class Role(Enum):
    CAPTION = auto()  # of a figure
    BODY = auto()  # it stays in the text wherever it stands
    PHRASE = auto()  # a label only of what is surely a figure
    WORD = auto()


@dataclass(slots=True, eq=False)
class Stack(Box):
    """Lines that stand close under one another."""

    lines: list[Line]
    role: Role

    @property
    def may_be_label(self) -> bool:
        return self.role in (Role.PHRASE, Role.WORD)

    @property
    def is_note(self) -> bool:
        return _opens_note(self.lines[0])


def opens_caption(text: str) -> bool:
    """Whether the text begins as a figure's or a table's caption does."""
    found = CAPTION.match(text)
    return bool(found and not _VERB_FOLLOWS.match(text, found.end()))


def opens_figure_caption(text: str) -> bool:
    return opens_caption(text) and not _OF_TABLE.match(text)


def stack_lines(lines: list[Line], em: float) -> list[Stack]:
    stacks: list[list[Line]] = []
    within_reach: list[list[Line]] = []
    for line in sorted(lines, key=lambda line: line.y):
        within_reach = [s for s in within_reach if line.y0 - s[-1].y1 < _LINE_GAP * s[-1].size]
        if stack := next((s for s in within_reach if _continues(s, line)), None):
            stack.append(line)
        else:
            stacks.append([line])
            within_reach.append(stacks[-1])
    return [Stack(*hull(stack), stack, _role(stack, em)) for stack in stacks]


def _continues(stack: list[Line], line: Line) -> bool:
    last = stack[-1]
    if last.apart or line.apart or abs(last.size - line.size) > 0.2 * last.size:
        return False
    if last.y_overlap(line) > 0.5 * line.height:  # a caption's number, and its title after a tab
        is_number = CAPTION.match(last.text) and len(last.words) < 4
        return bool(is_number) and 0 < line.x0 - last.x1 < 6 * last.size
    if not last.prose and (opens_caption(line.text) or _opens_note(line)):
        return False
    if line.prose and not last.prose and last.x0 > line.x0 + 4 * line.size:
        return False
    is_caption = bool(CAPTION.match(stack[0].text))
    if is_caption and line.y0 - last.y1 > _CAPTION_GAP * last.size:
        return False
    is_free = not (last.prose or is_caption)
    return last.x_overlap(line) > 0 and (is_free or _is_in_line(last, line, len(stack) == 1))


def _opens_note(line: Line) -> bool:
    return bool(_NOTE.match(line.text) or (line.prose and _NUMBERED_NOTE.match(line.text)))


def _is_in_line(a: Line, b: Line, may_hang: bool) -> bool:
    """Flush left but for an indent, flush right, or centred."""
    indent = 7 if may_hang else 4
    return (
        abs(a.x0 - b.x0) < indent * a.size or min(abs(a.x - b.x), abs(a.x1 - b.x1)) < 0.3 * a.size
    )


def _role(lines: list[Line], em: float) -> Role:
    first = lines[0]
    if opens_figure_caption(first.text):
        return Role.CAPTION
    if CAPTION.match(first.text) or _opens_note(first) or _TYPED_RULE.search(lines[-1].text):
        return Role.BODY
    flows = len(lines) > 2 and 2 * sum(line.text[0].islower() for line in lines) > len(lines)
    is_narrow_column = flows and lines[-1].text[-1] == "."  # whose lines are too short for prose
    prose = [line for line in lines if (line.prose or is_narrow_column) and not line.apart]
    words = sum(len(x.text.split()) + len(UNSPACED.findall(x.text)) // 2 for x in prose)
    is_sentence = words >= _SENTENCE_WORDS and lines[-1].text[-1] in ".:?!。"
    is_running = words >= _SENTENCE_WORDS and len(prose) > 1 and first.size > _BODY_SIZE * em
    is_listing = len(lines) > 2 and all(line.mono for line in lines) and bool(prose)
    if words >= _PASSAGE_WORDS or is_sentence or is_running or is_listing:
        return Role.BODY
    may_be_title = first.size > _HEADING_SIZE * em and any(map(str.isalpha, first.text))
    return Role.PHRASE if prose or may_be_title else Role.WORD
