"""Sorts the text in and around figures, before there are paragraphs, into labels and the rest."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from pagemill.document.geometry import Box
from pagemill.document.wording import CAPTION, UNSPACED, opens_caption, opens_figure_caption
from pagemill.layout.figures.artwork import Artwork
from pagemill.layout.lines import Line, rows_of
from pagemill.layout.tables.table import TableRegion, is_number
from pagemill.pdf.sheet import Sheet

_NOTE = re.compile(r"(data )?(sources?|notes?|quelle|fuente|credit) ?[:.]", re.I)
_NUMBERED_NOTE = re.compile(r"(\d[.)] |[*†‡¹²³] ?)[^\W\d]")
_TYPED_RULE = re.compile("_{8}")  # under a header, or a form's blank
_PASSAGE_WORDS = 25
_SENTENCE_WORDS = 8
_BODY_SIZE, _HEADING_SIZE = 0.93, 1.3  # in ems
_LINE_GAP, _CAPTION_GAP = 0.75, 0.55  # in the size of the type

_LABEL_REACH, _SCALE_REACH, _LEGEND_REACH = 1.5, 2.5, 4  # ems
_LARGEST_FRAME = 3  # times the area of its figure
_MOST_EXPLAINED = 40  # words in phrases: a figure that says more is read, as a slide is
_SPARSE = 0.15  # of an image that OCR read: with more words, it is a picture of text

# A figure's caption; what stays in the text wherever it stands; a phrase, which is a label only of
# what is surely a figure; and a word, which may be any figure's.
Role = Literal["caption", "body", "phrase", "word"]


@dataclass(slots=True, eq=False)
class Stack(Box):
    """Lines that stand close under one another."""

    lines: list[Line]
    role: Role

    @property
    def may_be_label(self) -> bool:
        return self.role in ("phrase", "word")

    @property
    def is_note(self) -> bool:
        return _opens_note(self.lines[0])


class FigureContext(NamedTuple):
    """A figure, and what is around it."""

    art: Artwork
    caption: Stack | None
    rivals: list[Box]  # the passages, tables and other figures, which no label lies beyond
    frames: list[Artwork]
    em: float
    scanned: bool

    @property
    def is_sure(self) -> bool:
        return bool(self.caption) or self.art.is_chart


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
    return [Stack(*Box.around(stack).rect, stack, _role(stack, em)) for stack in stacks]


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
        return "caption"
    if CAPTION.match(first.text) or _opens_note(first) or _TYPED_RULE.search(lines[-1].text):
        return "body"
    flows = len(lines) > 2 and 2 * sum(line.text[0].islower() for line in lines) > len(lines)
    is_narrow_column = flows and lines[-1].text[-1] == "."  # whose lines are too short for prose
    prose = [line for line in lines if (line.prose or is_narrow_column) and not line.apart]
    words = sum(len(x.text.split()) + len(UNSPACED.findall(x.text)) // 2 for x in prose)
    is_sentence = words >= _SENTENCE_WORDS and lines[-1].text[-1] in ".:?!。"
    is_running = words >= _SENTENCE_WORDS and len(prose) > 1 and first.size > _BODY_SIZE * em
    is_listing = len(lines) > 2 and all(line.mono for line in lines) and bool(prose)
    if words >= _PASSAGE_WORDS or is_sentence or is_running or is_listing:
        return "body"
    may_be_title = first.size > _HEADING_SIZE * em and any(map(str.isalpha, first.text))
    return "phrase" if prose or may_be_title else "word"


def find_labels(figure: FigureContext, free: list[Stack]) -> list[Stack]:
    inside = [stack for stack in free if figure.art.holds(stack)]
    if _is_page_text(inside, figure):
        return []
    labels = [stack for stack in inside if figure.is_sure or stack.role == "word"]
    labels += _within_reach([stack for stack in free if stack not in inside], labels, figure)
    return labels + _in_frame([stack for stack in free if stack not in labels], figure)


def is_legend(table: TableRegion, sheet: Sheet) -> bool:
    """Whether a sample of a colour or a line stands before most of its entries."""
    entries = [row[0] for cell in table.cells for row in rows_of(cell.lines)[:1]]
    if 2 * sum(is_number(entry.text) for entry in entries) > len(entries):
        return False
    em = entries[0].size
    samples = [
        shape
        for shape in (*sheet.fills, *sheet.drawings, *sheet.images, *sheet.rules)
        if shape.height < 1.3 * em
        and 0.3 * em < shape.width < 5 * em
        and table.holds(shape, 4 * em)
    ]
    keyed = sum(
        any(abs(x.y - entry.y) < 0.4 * em and -1 < entry.x0 - x.x1 < 1.5 * em for x in samples)
        for entry in entries
    )
    return 3 * keyed >= 2 * len(entries)


def _is_sparse(image: Box, texts: Sequence[Box]) -> bool:
    return sum(text.area for text in texts if image.holds(text)) < _SPARSE * image.area


def _is_page_text(inside: list[Stack], figure: FigureContext) -> bool:
    """Words over a photograph are a title, and those of a screenshot are what it is there for."""
    art = figure.art
    if art.is_picture and not figure.is_sure:
        return True
    if 2 * art.unsure_area > art.area and not figure.scanned:
        has_passage = any(map(art.holds, figure.rivals))
        lines = [line for stack in inside for line in stack.lines]
        return has_passage or not _is_sparse(art, lines)
    if art.is_chart:
        return False
    panels = [x for x in figure.rivals if _is_panel(x, art, figure.em)]
    phrases = (line for stack in inside if stack.role == "phrase" for line in stack.lines)
    return len(panels) > 1 or sum(len(line.words) for line in phrases) > _MOST_EXPLAINED


def _is_panel(text: Box, art: Artwork, em: float) -> bool:
    """A passage that is part of a figure. It stays in the text, and needs its heading there."""
    is_passage = isinstance(text, Stack) and text.role == "body" and not text.is_note
    is_within = art.x0 < text.x < art.x1 and 2 * text.width < art.width
    return is_passage and is_within and art.gap(text) < _LABEL_REACH * em


def _within_reach(outside: list[Stack], labels: list[Stack], figure: FigureContext) -> list[Stack]:
    """From a sure figure, each label may lead on to the next."""
    art, caption = figure.art, figure.caption
    area = Box.around([art, *labels])
    beyond = [rival for rival in figure.rivals if area.gap(rival) > 0]
    near = [stack for stack in outside if art.gap(stack) < 2 * _LEGEND_REACH * figure.em]
    found = []
    for stack in sorted(near, key=art.gap):
        grown = Box.around([area, stack])
        # What stands under a caption, and over its figure, may be its subtitle.
        over_caption = caption and art.y1 < stack.y < caption.y0 and art.x0 < stack.x < art.x1
        is_near = over_caption or area.gap(stack) < _reach(stack, figure) * figure.em
        if is_near and not any(grown.gap(rival) < -1 for rival in beyond):
            found.append(stack)
            area = grown if figure.is_sure else area
    return found


def _reach(stack: Stack, figure: FigureContext) -> float:
    """In ems: how far outside a figure this text may stand and be its label."""
    lines = stack.lines
    if all(line.apart or is_number(line.text) for line in lines):
        return _SCALE_REACH
    is_small = lines[0].size < _BODY_SIZE * figure.em
    is_beside = figure.art.y0 < stack.y < figure.art.y1
    may_be_body = not is_small and (stack.role == "phrase" or (lines[0].bold and not is_beside))
    if not figure.is_sure or may_be_body or lines[-1].text[-1] in ".:":
        return -1
    return _LEGEND_REACH if is_small and stack.role == "word" else _LABEL_REACH


def _in_frame(outside: list[Stack], figure: FigureContext) -> list[Stack]:
    """The words in a box that has nothing else but the figure, its caption and notes."""
    art, caption = figure.art, figure.caption
    if not caption:
        return []
    notes = (rival for rival in figure.rivals if isinstance(rival, Stack) and rival.is_note)
    others = set(figure.rivals) - {caption, *notes}
    frames = [
        frame
        for frame in figure.frames
        if frame.contains(art, 2) and frame.area < _LARGEST_FRAME * art.area
        if not any(map(frame.holds, others))
    ]
    subtitle = Box(caption.x0, caption.y0, caption.x1, caption.y1 + 2 * caption.lines[0].size)
    words = (stack for stack in outside if stack.role == "word" and subtitle.gap(stack) > 0)
    return [stack for stack in words if any(frame.holds(stack) for frame in frames)]
