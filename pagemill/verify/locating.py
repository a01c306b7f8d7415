"""Gives the blocks of a model's answer their boxes, styles and kinds, from the page's text layer.

The page's figures are added too. The answer's text never changes.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from msgspec.structs import replace

from pagemill.document import Block, Typography
from pagemill.document.geometry import Box
from pagemill.document.inline import plain_text
from pagemill.document.wording import opens_caption
from pagemill.layout.reading import FigureBlock, ragged_ends
from pagemill.pdf.fonts import Style
from pagemill.pdf.glyph_table import SLANTED
from pagemill.pdf.scripts import is_rtl
from pagemill.pdf.textlayer import TextLayer
from pagemill.verify.repair.alignment import Alignment
from pagemill.verify.repair.reference import LayerReference
from pagemill.verify.repair.tokens import fold
from pagemill.verify.spans import Spans

_STEP_UP, _STEP_DOWN = 2, 3  # ems from one line to the next, beyond which a passage has moved on
_GUTTER = 0.5
_SMALLER = 0.94  # a note's size, as a share of the body's
_RAISED = 0.85  # and its mark's, as a share of the note's
_MARK = re.compile(r"\W{0,3}(\d{1,3}\b|[*∗†‡§¹²³⁴-⁹])|\\\((\{\})?\^|<sup>")
_SIGNS = "*", "∗", "†", "‡"  # which are raised by their own shape
_PAGE_NUMBER_WIDTH, _PROSE_WIDTH = 4, 8  # ems
_LONGEST_OPENING = 60  # characters
_LEAST_TRANSCRIPT = 20  # letters


class _Print(NamedTuple):
    """Where and how a block is printed."""

    boxes: list[Box]  # one for each column, in points, with its text upright
    quarters: int  # the clockwise turns of the page that set it so
    lines: list[Box]
    styles: list[Style]  # of a few of its words, the smallest first. A form's values have none
    opening: Style | None  # of its first character

    @property
    def size(self) -> float:
        return self.styles[len(self.styles) // 2].size if self.styles else 0


def locate(
    blocks: Sequence[Block], reference: LayerReference, *, add_figures: bool = True
) -> list[Block]:
    """A block that has boxes of its own keeps them, and one that cannot be found gets none."""
    blocks, layer = list(blocks), reference.layer
    prints = _prints(blocks, reference)
    sharing = Counter(block.boxes for block in blocks)  # a model gives a whole list one box
    for at, found in prints.items():
        style = _typography_of(blocks[at], found, scanned=layer.is_scan)
        blocks[at] = replace(blocks[at], style=style)
        if not blocks[at].boxes or sharing[blocks[at].boxes] > 1:
            boxes = tuple(layer.displayed(box, found.quarters) for box in found.boxes)
            blocks[at] = replace(blocks[at], boxes=boxes)
    for at in _find_footnotes(blocks, prints, layer):
        blocks[at] = replace(blocks[at], kind="footnote")
    if add_figures:
        blocks = _with_figures(blocks, reference)
    for at in _find_captions(blocks):
        blocks[at] = replace(blocks[at], kind="caption")
    return blocks


def _prints(blocks: list[Block], reference: LayerReference) -> dict[int, _Print]:
    written = [at for at, block in enumerate(blocks) if block.kind != "figure"]
    alignment = reference.align([blocks[at] for at in written])
    if any(alignment.unmatched_in_answer):  # headings and cells may be drawn in another order
        alignment = Alignment(alignment.answer, alignment.page)
    prints = {}
    for index, runs in Spans(alignment).of_blocks().items():
        in_one_piece = blocks[written[index]].kind in ("table", "formula")
        if found := _measure(runs, reference, in_one_piece=in_one_piece):
            prints[written[index]] = found
    return prints


def _measure(runs: list[range], reference: LayerReference, *, in_one_piece: bool) -> _Print | None:
    page, layer = reference.drawn, reference.layer
    end = page.segments[reference.drawn_lines - 1].tokens.stop  # a form's values come after it
    drawn = [range(run.start, min(run.stop, end)) for run in runs if run.start < end]
    values = {
        page.segment_of(at).block for run in runs for at in range(max(run.start, end), run.stop)
    }
    styles = _styles(max(drawn, key=len), reference) if drawn else []
    directions = [style.direction for style in styles if style.direction != SLANTED]
    quarters = directions[-1] if directions else layer.page.get_rotation() // 90
    extents = [_extent(run, reference) for run in drawn]
    pieces = [box for extent in extents for box in layer.text_boxes(*extent, quarters)]
    pieces += [
        layer.box(layer.fields[at - reference.drawn_lines], quarters) for at in sorted(values)
    ]
    if not pieces:
        return None
    lines = _by_line(pieces)
    boxes = [Box.around(lines)] if in_one_piece else _by_column(lines)
    return _Print(boxes, quarters, lines, styles, layer.style(extents[0][0]) if extents else None)


def _styles(run: range, reference: LayerReference) -> list[Style]:
    page = reference.drawn
    samples = (run[len(run) * sixths // 6] for sixths in (1, 3, 5))
    offsets = (reference.offset(page.segment_of(at).block, page.tokens[at].start) for at in samples)
    return sorted(filter(None, map(reference.layer.style, offsets)), key=lambda style: style.size)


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
    return [Box.around(line) if line[1:] else line[0] for line in lines]


def _extent(run: range, reference: LayerReference) -> tuple[int, int]:
    """With the bullets, brackets and stops around it, which make no tokens."""
    page = reference.drawn
    first, last = page.segment_of(run[0]), page.segment_of(run[-1])
    start, end = first.start, last.end
    if page.continues(run.start):
        start = page.tokens[run[0]].start - len(page.lead(run[0]).rpartition(" ")[2])
    if page.continues(run.stop):
        end = page.tokens[run[-1]].end + len(page.trail(run[-1]).partition(" ")[0])
    return reference.offset(first.block, start), reference.offset(last.block, end - 1) + 1


def _by_column(lines: list[Box]) -> list[Box]:
    em = sorted(line.height for line in lines)[len(lines) // 2]
    columns = [[lines[0]]]
    for last, line in pairwise(lines):
        if last.y0 - line.y1 > _STEP_UP * em or line.y0 - last.y1 > _STEP_DOWN * em:
            columns.append([])
        columns[-1].append(line)
    boxes: list[Box] = []
    for box in map(Box.around, columns):
        same = [x for x in boxes if x.x_overlap(box) > -_GUTTER * em and x.y_overlap(box) > -em]
        at = boxes.index(same[0]) if same else len(boxes)
        boxes = [other for other in boxes if other not in same]
        boxes.insert(at, Box.around([box, *same]))
    return boxes


def _typography_of(block: Block, found: _Print, *, scanned: bool) -> Typography | None:
    if block.kind == "table" or not found.styles:
        return None
    styles, lines = found.styles, found.lines
    usual = max(styles, key=lambda style: sum(other.font == style.font for other in styles))
    rtl = is_rtl(block.text[:_LONGEST_OPENING])
    is_indented, leaves_room = ragged_ends(lines, found.size, rtl)
    return Typography(
        size=round(found.size, 1),
        font="" if scanned else usual.font,
        bold=all(style.bold for style in styles),
        italic=usual.italic,
        lines=len(lines),
        is_indented=is_indented,
        ends_short=leaves_room or (len(lines) == 1 and lines[0].width < _PROSE_WIDTH * found.size),
    )


def _find_footnotes(
    blocks: Sequence[Block], prints: Mapping[int, _Print], layer: TextLayer
) -> list[int]:
    """Small type that opens with a raised mark, and has none of the body's size under it."""
    marked = [
        at for at in prints if blocks[at].kind == "paragraph" and _MARK.match(blocks[at].text)
    ]
    if not marked or layer.is_scan:  # whose sizes are estimates
        return []
    letters = Counter[float]()
    for at in prints.keys() - marked:
        letters[round(prints[at].size, 1)] += len(blocks[at].text)
    limit = _SMALLER * max(letters, key=letters.__getitem__, default=0)
    larger = (box for x in prints.values() if x.size >= limit for box in x.boxes)
    body = [box for box in larger if box.width > _PAGE_NUMBER_WIDTH * limit]

    def is_note(block: Block, note: _Print) -> bool:
        box = note.boxes[0]
        if note.size >= limit or any(x.y > box.y and x.x_overlap(box) > 0 for x in body):
            return False
        is_sign = plain_text(block.text).startswith(_SIGNS)
        return is_sign or bool(note.opening and note.opening.size < _RAISED * note.size)

    return [at for at in marked if is_note(blocks[at], prints[at])]


def _find_captions(blocks: Sequence[Block]) -> list[int]:
    """Paragraphs that open as captions do, beside a table or a figure."""
    beside = {
        at + by for at, b in enumerate(blocks) if b.kind in ("table", "figure") for by in (-1, 1)
    }
    return [
        at
        for at, block in enumerate(blocks)
        if at in beside and block.kind == "paragraph"
        if opens_caption(plain_text(block.text)[:_LONGEST_OPENING])
    ]


def _with_figures(blocks: Sequence[Block], reference: LayerReference) -> list[Block]:
    """A placeholder gets its figure's box and labels. Any other figure becomes a block."""
    blocks = list(blocks)
    unnamed = []
    for figure in reference.figures:
        if (at := _placeholder(blocks, figure)) is None:
            unnamed.append(figure)
        else:
            blocks[at] = replace(blocks[at], boxes=figure.block.boxes, labels=figure.block.labels)
    for figure in unnamed:
        at = figure.place_among(blocks)
        if figure.caption or not _is_transcribed(blocks[max(at - 1, 0) : at + 1], reference):
            blocks.insert(at, figure.block)
    return blocks


def _is_transcribed(neighbours: list[Block], reference: LayerReference) -> bool:
    """Whether a block without a place is what the model read from a picture of text or a table."""
    unplaced = (block for block in neighbours if not block.boxes and block.kind != "figure")
    letters = sum(len(fold(plain_text(block.text))) for block in unplaced)
    return letters >= _LEAST_TRANSCRIPT and 2 * reference.unread.letters > letters


def _placeholder(blocks: list[Block], figure: FigureBlock) -> int | None:
    """The one that stands against the figure's caption, or else against the text around it."""
    waiting = [at for at, block in enumerate(blocks) if block.kind == "figure" and not block.boxes]
    placed = [at for at, block in enumerate(blocks) if block.boxes]
    caption, above, below = figure.neighbours(blocks)

    def fit(at: int) -> int:
        before = max((other for other in placed if other < at), default=None)
        after = min((other for other in placed if other > at), default=None)
        has_caption = caption is not None and caption in (before, after)
        return 2 * has_caption + (before == above) + (after == below)

    fits = [fit(at) for at in waiting]
    best = max(fits, default=0)
    return waiting[fits.index(best)] if best > 1 or fits.count(1) == best == 1 else None
