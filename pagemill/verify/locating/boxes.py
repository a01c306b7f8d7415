"""Measures runs of a layer's tokens on the page."""

from itertools import pairwise
from typing import NamedTuple

from pagemill.document.geometry import Box
from pagemill.layout.lines import box_of
from pagemill.pdf.fonts import SLANTED, Style
from pagemill.verify.repair.witness import Witness

_STEP_UP, _STEP_DOWN = 2, 3  # ems from one line to the next, beyond which a passage has moved on
_GUTTER = 0.5


class Print(NamedTuple):
    """Where and how a block is printed."""

    boxes: list[Box]  # one for each column, in points, with its text upright
    quarters: int  # the clockwise turns of the page that set it so
    lines: list[Box]
    styles: list[Style]  # of a few of its words, the smallest first. A form's values have none
    opening: Style | None  # of its first character

    @property
    def size(self) -> float:
        return self.styles[len(self.styles) // 2].size if self.styles else 0


def measure(runs: list[range], witness: Witness, *, in_one_piece: bool) -> Print | None:
    page, layer = witness.drawn, witness.layer
    end = page.segments[witness.drawn_lines - 1].tokens.stop  # a form's values come after it
    drawn = [range(run.start, min(run.stop, end)) for run in runs if run.start < end]
    values = {
        page.segment_of(at).block for run in runs for at in range(max(run.start, end), run.stop)
    }
    styles = _styles(max(drawn, key=len), witness) if drawn else []
    directions = [style.direction for style in styles if style.direction != SLANTED]
    quarters = directions[-1] if directions else layer.page.get_rotation() // 90
    extents = [_extent(run, witness) for run in drawn]
    pieces = [box for extent in extents for box in layer.text_boxes(*extent, quarters)]
    pieces += [layer.field_box(line - witness.drawn_lines, quarters) for line in sorted(values)]
    if not pieces:
        return None
    lines = _by_line(pieces)
    boxes = [box_of(lines)] if in_one_piece else _by_column(lines)
    return Print(boxes, quarters, lines, styles, layer.style(extents[0][0]) if extents else None)


def _styles(run: range, witness: Witness) -> list[Style]:
    page = witness.drawn
    samples = (run[len(run) * sixths // 6] for sixths in (1, 3, 5))
    offsets = (witness.offset(page.segment_of(at).block, page.tokens[at].start) for at in samples)
    return sorted(filter(None, map(witness.layer.style, offsets)), key=lambda style: style.size)


def _by_line(pieces: list[Box]) -> list[Box]:
    """The pieces come in the order of reading."""
    lines = [[pieces[0]]]
    top, bottom = pieces[0].y0, pieces[0].y1
    for piece in pieces[1:]:
        if top <= piece.y <= bottom or piece.y0 <= (top + bottom) / 2 <= piece.y1:
            top, bottom = min(top, piece.y0), max(bottom, piece.y1)
            lines[-1].append(piece)
        else:
            top, bottom = piece.y0, piece.y1
            lines.append([piece])
    return [box_of(line) if line[1:] else line[0] for line in lines]


def _extent(run: range, witness: Witness) -> tuple[int, int]:
    """With the bullets, brackets and stops around it, which make no tokens."""
    page = witness.drawn
    first, last = page.segment_of(run[0]), page.segment_of(run[-1])
    start, end = first.start, last.end
    if page.continues(run.start):
        start = page.tokens[run[0]].start - len(page.lead(run[0]).rpartition(" ")[2])
    if page.continues(run.stop):
        end = page.tokens[run[-1]].end + len(page.trail(run[-1]).partition(" ")[0])
    return witness.offset(first.block, start), witness.offset(last.block, end - 1) + 1


def _by_column(lines: list[Box]) -> list[Box]:
    em = sorted(line.height for line in lines)[len(lines) // 2]
    columns = [[lines[0]]]
    for last, line in pairwise(lines):
        if last.y0 - line.y1 > _STEP_UP * em or line.y0 - last.y1 > _STEP_DOWN * em:
            columns.append([])
        columns[-1].append(line)
    boxes: list[Box] = []
    for box in map(box_of, columns):
        same = [x for x in boxes if x.x_overlap(box) > -_GUTTER * em and x.y_overlap(box) > -em]
        at = boxes.index(same[0]) if same else len(boxes)
        boxes = [other for other in boxes if other not in same]
        boxes.insert(at, box_of([box, *same]))
    return boxes
