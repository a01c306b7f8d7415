"""Decides which of the text in and around a figure is its labels."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from pagemill.document.geometry import Box, Sheet
from pagemill.layout.artwork import Artwork, contains
from pagemill.layout.figure_text import Role, Stack, opens_figure_caption
from pagemill.layout.lines import Line, box_of, rows_of
from pagemill.layout.tables.aligned import split_tables
from pagemill.layout.tables.plausibility import is_picture_labels
from pagemill.layout.tables.table import Table, is_number

_LABEL_REACH, _SCALE_REACH, _LEGEND_REACH = 1.5, 2.5, 4  # ems
_SMALL = 0.93  # ems
_LARGEST_FRAME = 3  # times the area of its figure
_MOST_EXPLAINED = 40  # words in phrases: a figure that says more is read, as a slide is
_LEAST_FILLED = 0.3  # of a table's places
_SPARSE = 0.15  # of an image that OCR read: with more words, it is a picture of text


class Setting(NamedTuple):
    """A figure, and what is around it."""

    art: Artwork
    caption: Stack | None
    rivals: list[Box]  # the passages, tables and other figures, which no label lies beyond
    frames: list[Box]
    em: float
    scanned: bool

    @property
    def is_sure(self) -> bool:
        return bool(self.caption) or self.art.is_chart


def find_labels(figure: Setting, free: list[Stack]) -> list[Stack]:
    inside = [stack for stack in free if figure.art.holds(stack)]
    if _is_content(inside, figure):
        return []
    labels = [stack for stack in inside if figure.is_sure or stack.role is Role.WORD]
    labels += _within_reach([stack for stack in free if stack not in inside], labels, figure)
    return labels + _in_frame([stack for stack in free if stack not in labels], figure)


def is_legend(table: Table, sheet: Sheet) -> bool:
    """Whether a sample of a colour or a line stands before most of its entries."""
    entries = [row[0] for cell in table.cells for row in rows_of(cell.lines)[:1]]
    if 2 * sum(is_number(entry.text) for entry in entries) > len(entries):
        return False
    em = entries[0].size
    samples = [
        shape
        for shape in (*sheet.fills, *sheet.drawings, *sheet.images, *sheet.rules)
        if shape.height < 1.3 * em and 0.3 * em < shape.width < 5 * em and table.holds(shape, em)
    ]
    keyed = sum(
        any(abs(x.y - entry.y) < 0.4 * em and -1 < entry.x0 - x.x1 < 1.5 * em for x in samples)
        for entry in entries
    )
    return 3 * keyed >= 2 * len(entries)


def is_box_diagram(table: Table, lines: list[Line]) -> bool:
    """Boxes and the lines between them make a grid in which many cells span, unlike a table's."""
    filled = [cell for cell in table.cells if cell.lines]
    spanning = sum(cell.rows * cell.columns > 1 for cell in filled)
    is_bare = len(filled) < _LEAST_FILLED * math.prod(table.shape)
    if 2 * spanning <= len(filled) and not (is_bare and 3 * spanning > len(filled)):
        return False
    if 4 * sum(is_number(cell.text()) for cell in filled) > len(filled):
        return False
    near = (line for line in lines if line.gap(table) < _LEGEND_REACH * line.size)
    return any(opens_figure_caption(line.text) for line in near)


def is_scale(table: Table, charts: Sequence[Box]) -> bool:
    """A row or two of a chart's labels, between its grid's lines."""
    return table.shape[0] <= 2 and any(x.gap(table) < table.lines[0].size for x in charts)


def pictures_of(sheet: Sheet) -> list[Box]:
    """The images whose words are more likely a legend or a scale than a table."""
    if sheet.scanned:
        return []
    return sheet.images + [image for image in sheet.unsure_images if _is_sparse(image, sheet.words)]


def _is_sparse(image: Box, texts: Sequence[Box]) -> bool:
    return sum(text.area for text in texts if image.holds(text)) < _SPARSE * image.area


def _has_table(image: Box, lines: list[Line]) -> bool:
    parts = split_tables([line for line in lines if not line.apart], [], [])
    return any(isinstance(part, Table) and not is_picture_labels(part, [image]) for part in parts)


def _is_content(inside: list[Stack], figure: Setting) -> bool:
    """Words over a photograph are a title, and those of a screenshot are what it is there for."""
    art = figure.art
    if art.is_picture and not figure.is_sure:
        return True
    if 2 * art.unsure_area > art.area and not figure.scanned:
        has_passage = any(map(art.holds, figure.rivals))
        lines = [line for stack in inside for line in stack.lines]
        return has_passage or not _is_sparse(art, lines) or _has_table(art, lines)
    if art.is_chart:
        return False
    panels = [x for x in figure.rivals if _is_panel(x, art, figure.em)]
    phrases = (line for stack in inside if stack.role is Role.PHRASE for line in stack.lines)
    return len(panels) > 1 or sum(len(line.words) for line in phrases) > _MOST_EXPLAINED


def _is_panel(text: Box, art: Artwork, em: float) -> bool:
    """A passage that is part of a figure. It stays in the text, and needs its heading there."""
    is_passage = isinstance(text, Stack) and text.role is Role.BODY and not text.is_note
    is_within = art.x0 < text.x < art.x1 and 2 * text.width < art.width
    return is_passage and is_within and art.gap(text) < _LABEL_REACH * em


def _within_reach(outside: list[Stack], labels: list[Stack], figure: Setting) -> list[Stack]:
    """From a sure figure, each label may lead on to the next."""
    art, caption = figure.art, figure.caption
    area = box_of([art, *labels])
    beyond = [rival for rival in figure.rivals if area.gap(rival) > 0]
    near = [stack for stack in outside if art.gap(stack) < 2 * _LEGEND_REACH * figure.em]
    found = []
    for stack in sorted(near, key=art.gap):
        grown = box_of([area, stack])
        # What stands under a caption, and over its figure, may be its subtitle.
        over_caption = caption and art.y1 < stack.y < caption.y0 and art.x0 < stack.x < art.x1
        is_near = over_caption or area.gap(stack) < _reach(stack, figure) * figure.em
        if is_near and not any(grown.gap(rival) < -1 for rival in beyond):
            found.append(stack)
            area = grown if figure.is_sure else area
    return found


def _reach(stack: Stack, figure: Setting) -> float:
    """In ems: how far outside a figure this text may stand and be its label."""
    lines = stack.lines
    if all(line.apart or is_number(line.text) for line in lines):
        return _SCALE_REACH
    is_small = lines[0].size < _SMALL * figure.em
    is_beside = figure.art.y0 < stack.y < figure.art.y1
    may_be_body = not is_small and (stack.role is Role.PHRASE or (lines[0].bold and not is_beside))
    if not figure.is_sure or may_be_body or lines[-1].text[-1] in ".:":
        return -1
    return _LEGEND_REACH if is_small and stack.role is Role.WORD else _LABEL_REACH


def _in_frame(outside: list[Stack], figure: Setting) -> list[Stack]:
    """The words in a box that has nothing else but the figure, its caption and notes."""
    art, caption = figure.art, figure.caption
    if not caption:
        return []
    notes = (rival for rival in figure.rivals if isinstance(rival, Stack) and rival.is_note)
    others = set(figure.rivals) - {caption, *notes}
    frames = [
        frame
        for frame in figure.frames
        if contains(frame, art, 2) and frame.area < _LARGEST_FRAME * art.area
        if not any(map(frame.holds, others))
    ]
    subtitle = Box(caption.x0, caption.y0, caption.x1, caption.y1 + 2 * caption.lines[0].size)
    words = (stack for stack in outside if stack.role is Role.WORD and subtitle.gap(stack) > 0)
    return [stack for stack in words if any(frame.holds(stack) for frame in frames)]
