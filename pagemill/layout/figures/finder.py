"""Finds a page's figures, ties each to its caption, and takes its labels out of the text.

Text that leaves the body by mistake costs more than a label that stays in it. So only a chart or
what has a caption is surely a figure, and passages stay in the body wherever they stand.
"""

import re
from dataclasses import replace
from itertools import groupby, pairwise
from typing import Literal

from pagemill.document.geometry import Box
from pagemill.document.wording import opens_figure_caption
from pagemill.layout.figures.artwork import (
    ICON,
    Artwork,
    Figure,
    bar_sets,
    cluster,
    find_artwork,
    find_charts,
)
from pagemill.layout.figures.labels import (
    FigureContext,
    Stack,
    find_labels,
    is_legend,
    stack_lines,
)
from pagemill.layout.lines import Line, rows_of
from pagemill.layout.tables.table import TableRegion
from pagemill.pdf.objects import SMALL
from pagemill.pdf.sheet import Rule, Sheet
from pagemill.pdf.textlayer import TextLayer

_LEAST_SHARE = 0.01  # of the page: what is smaller is an icon
_HEAD, _FOOT = 0.14, 0.9  # of the page's height: a picture that stays beyond these is a logo
_BANNER = 4  # length over breadth
_LEAST_CURVES, _LEAST_MARKS = 4, 40
_INTRICATE = 200  # curves: a map, which may have notes on it
_MOST_TEXT = 0.25  # of a drawing's area

Side = Literal["above", "below", "beside"]  # where a figure lies, seen from its caption

_CAPTION_REACH = 8  # ems, which leave room for a scale and a legend
_BESIDE_REACH = 3
_PANEL_GAP = 6
_LEAST_SIDE = 2
_RULE_SHAPE = 15  # length over breadth
_LEAST_BOXES = 3  # one or two are the frame of a listing

_FEW_SHAPES = 4
_LEAST_SCALE_STEPS = 3
_SCALE_VALUE = re.compile(r"[-−–]?\d[\d,]*(?:\.\d+)?")


def split_charts(
    lines: list[Line], rules: list[Rule], sheet: Sheet, em: float
) -> tuple[list[Line], list[Figure]]:
    """The text outside charts, and the charts. This comes first: their labels look like tables."""
    charts = []
    for area in find_charts(lines, rules, sheet):
        labels = [
            line
            for stack in stack_lines(lines, em)
            for line in stack.lines
            if stack.may_be_label and area.holds(line, 3 * line.size * line.apart)
        ]
        if labels:
            box = Box.around([area, *labels])
            charts.append(Figure(*box.rect, labels, by_rows=area.by_rows))
            lines = _without(lines, labels)
    return lines, charts


def split_figures(
    lines: list[Line], tables: list[TableRegion], charts: list[Figure], sheet: Sheet, em: float
) -> tuple[list[Line], list[TableRegion], list[Figure]]:
    """The lines and tables that are no part of a figure, and the figures, with the charts."""
    has_caption = sheet.rules and any(opens_figure_caption(line.text) for line in lines)
    if not (charts or sheet.images or sheet.drawings or sheet.unsure_images or has_caption):
        return lines, tables, []
    legends = [table for table in tables if table.may_be_labels or is_legend(table, sheet)]
    stacks = stack_lines(lines, em)
    stacks += [Stack(*table.rect, table.lines, "word") for table in legends]
    texts = stacks + [Stack(*x.rect, x.lines, "body") for x in tables if x not in legends]
    fixed: list[Box] = [stack for stack in texts if not stack.may_be_label]
    drawn, straight, frames = find_artwork(sheet, fixed, em)
    drawn = cluster([*drawn, *(Artwork(*chart.rect, is_chart=True) for chart in charts)], 0)
    pieces = _with_frames(drawn, straight, fixed)
    captions = [stack for stack in stacks if stack.role == "caption"]
    captioned, others = _tie_captions(captions, pieces, fixed, em)
    found: list[tuple[Artwork, Stack | None]] = [*captioned]
    found += [(piece, None) for piece in others if _is_figure(piece, texts, sheet)]
    free = [stack for stack in stacks if stack.may_be_label]
    figures = []
    for piece, caption in found:
        rivals = [*fixed, *(other for other, _ in found if other is not piece)]
        taken = find_labels(FigureContext(piece, caption, rivals, frames, em, sheet.scanned), free)
        free = [stack for stack in free if stack not in taken]
        own = [chart for chart in charts if piece.contains(chart, 1)]
        charts = [chart for chart in charts if chart not in own]
        labels = [line for stack in taken for line in stack.lines]
        labels += [line for chart in own for line in chart.labels]
        first = caption.lines[0] if caption else None
        by_rows = any(chart.by_rows for chart in own)
        figures.append(Figure(*Box.around([piece, *taken]).rect, labels, first, by_rows))
    labels = [line for figure in figures for line in figure.labels]
    tables = [table for table in tables if table not in legends or table.lines[0] not in labels]
    return _without(lines, labels), tables, [f for row in rows_of(figures + charts) for f in row]


def _with_frames(drawn: list[Artwork], straight: list[Artwork], fixed: list[Box]) -> list[Artwork]:
    """Joins each drawing to the axes and boxes that it touches, unless they take in text."""
    pieces = list(drawn)
    for shape in straight:
        touched = [piece for piece in pieces if piece.gap(shape) <= 2]
        whole = Box.around([shape, *touched])
        if not touched:
            pieces.append(shape)
        elif not any(whole.holds(x) and not any(t.holds(x) for t in touched) for x in fixed):
            for piece in touched:
                shape.take(piece)
            pieces = [*(piece for piece in pieces if piece not in touched), shape]
    return pieces


def _is_figure(piece: Artwork, texts: list[Stack], sheet: Sheet) -> bool:
    """Whether artwork without a caption is more than an ornament, a form or a formula."""
    if piece.is_chart:
        return True
    short, long = sorted((piece.width, piece.height))
    is_icon = short < ICON or piece.area < _LEAST_SHARE * sheet.width * sheet.height
    is_logo = piece.y1 < _HEAD * sheet.height or piece.y0 > _FOOT * sheet.height
    at_edge = min(piece.x0, piece.y0, sheet.width - piece.x1, sheet.height - piece.y1) < 1
    held = [(line, stack) for stack in texts for line in stack.lines if piece.holds(line)]
    is_banner = long > _BANNER * short and (at_edge or bool(held))
    if is_icon or is_logo or is_banner:
        return False
    if piece.curves < _INTRICATE and not all(stack.may_be_label for _, stack in held):
        return False
    lines = [line for line, _ in held]
    if sum(line.area for line in lines) > _MOST_TEXT * piece.area:
        return False
    if piece.is_picture:
        return True
    is_formula = 2 * sum(any(word.math for word in line.words) for line in lines) > len(lines)
    is_marked = piece.curves > 0 and piece.marks >= _LEAST_MARKS  # rings alone are a form's
    is_drawn = is_marked or piece.curves >= max(_LEAST_CURVES, piece.boxes / 8)
    return is_drawn and not is_formula and not piece.unsure_area


def _without(lines: list[Line], labels: list[Line]) -> list[Line]:
    taken = set(labels)
    return [line for line in lines if line not in taken]


def _tie_captions(
    captions: list[Stack], pieces: list[Artwork], fixed: list[Box], em: float
) -> tuple[list[tuple[Artwork, Stack]], list[Artwork]]:
    """Each figure with its caption, and the pieces left over. No figure crosses what is `fixed`."""
    pieces = [piece for piece in pieces if not _is_rule(piece, em)]

    def firsts(side: Side) -> dict[Stack, Artwork]:
        found = ((caption, _nearest(caption, side, pieces, fixed, em)) for caption in captions)
        return {caption: piece for caption, piece in found if piece}

    def merit(side: Side) -> tuple[int, float]:
        found = firsts(side)
        return len(found), -sum(caption.gap(piece) for caption, piece in found.items())

    # In a column of figures each caption has one on both sides, but a page keeps to one custom.
    usual: list[Side] = ["above", "below"]
    tied: list[tuple[Artwork, Stack]] = []
    for side in (*sorted(usual, key=merit, reverse=True), "beside"):
        seeds = firsts(side)
        for caption, seed in seeds.items():
            if seed not in pieces:
                continue
            rivals = [other for other in seeds if other is not caption]
            own = [p for p in pieces if not any(_belongs_to_rival(p, x, caption) for x in rivals)]
            figure, used = _grown(seed, caption, own, fixed, em)
            if _is_substantial(figure, em):
                tied.append((figure, caption))
                captions = [other for other in captions if other is not caption]
                pieces = [piece for piece in pieces if piece not in used]
    return tied, pieces


def _nearest(
    caption: Stack, side: Side, pieces: list[Artwork], fixed: list[Box], em: float
) -> Artwork | None:
    reach = (_BESIDE_REACH if side == "beside" else _CAPTION_REACH) * em
    near = [
        piece
        for piece in pieces
        if _side_of(piece, caption, em) == side and piece.gap(caption) < reach
        if not any(_is_in_the_way(other, piece, caption) for other in fixed)
    ]
    sound = [piece for piece in near if _is_substantial(piece, em)]
    return min(sound or near, key=caption.gap, default=None)


def _side_of(piece: Artwork, caption: Stack, em: float) -> Side | None:
    """A short caption may stand at the margin, to the left of a figure that is centred."""
    if piece.x_overlap(caption) < 0 and piece.y_overlap(caption) > caption.height / 2:
        return "beside"
    if piece.x_overlap(caption) < 0 and not 0 < piece.x0 - caption.x1 < _CAPTION_REACH * em:
        return None
    return "above" if piece.y < caption.y else "below"


def _is_in_the_way(text: Box, piece: Artwork, caption: Stack) -> bool:
    """A note on the source may come between a figure and its caption, and so may a subtitle."""
    if text is caption:
        return False
    if isinstance(text, Stack) and text.role == "body":
        size = caption.lines[0].size
        is_subtitle = 0 < text.y0 - caption.y1 < 4 * size and text.lines[0].size < 0.98 * size
        if text.is_note or is_subtitle:
            return False
    top, bottom = min(piece.y1, caption.y1), max(piece.y0, caption.y0)
    return top < text.y < bottom and text.x_overlap(piece) > 0


def _belongs_to_rival(piece: Artwork, rival: Stack, caption: Stack) -> bool:
    """Whether the piece belongs to another caption, which stands beside this one."""
    is_level = rival.x_overlap(caption) < 0 and piece.gap(rival) < piece.gap(caption) + rival.width
    return is_level and piece.x_overlap(rival) > max(piece.x_overlap(caption), 0)


def _grown(
    seed: Artwork, caption: Stack, pieces: list[Artwork], fixed: list[Box], em: float
) -> tuple[Artwork, list[Artwork]]:
    """The figure that begins with this piece, and the pieces that it is made of."""
    figure, used = replace(seed), [seed]
    while True:
        outside = [text for text in fixed if figure.gap(text) > -1]
        before = len(used)
        for piece in sorted((piece for piece in pieces if piece not in used), key=figure.gap):
            shares_caption = piece.x_overlap(caption) > 0 and piece.y_overlap(figure) > 0
            if figure.gap(piece) < _PANEL_GAP * em or shares_caption:
                whole = Box.around([figure, piece])
                if not any(whole.gap(text) < -1 for text in outside):
                    figure.take(piece)
                    used.append(piece)
        if len(used) == before:
            return figure, used


def _is_rule(piece: Artwork, em: float) -> bool:
    """Such as the double rule or the band of a page's header."""
    short, long = sorted((piece.width, piece.height))
    return short < em / 2 or (short < _LEAST_SIDE * em and long > _RULE_SHAPE * short)


def _is_substantial(art: Artwork, em: float) -> bool:
    is_drawn = art.is_chart or art.image_area or art.unsure_area or art.curves or art.marks > 1
    is_large = min(art.width, art.height) > _LEAST_SIDE * em
    return is_large and bool(is_drawn or art.boxes >= _LEAST_BOXES)


def may_have_figure(layer: TextLayer) -> bool:
    """Told at a small part of the cost of the page's layout.

    Rules and icons make none. Boxes mostly shade a table, so they need one more sign.
    """
    images, drawings, fills = layer.shapes
    has_large = any(min(shape.width, shape.height) > SMALL for shape in images + drawings)
    if has_large or max(len(images), len(drawings)) >= _FEW_SHAPES:
        return True
    if len(fills) < _FEW_SHAPES:
        return False
    has_caption = any(map(opens_figure_caption, layer.text.splitlines()))
    return has_caption or _has_bars(fills) or _has_scale(layer.text)


def _has_bars(fills: list[Box]) -> bool:
    """On any of the four bases, as the page's text may run any way."""
    inverted = [Box(-fill.x1, -fill.y1, -fill.x0, -fill.y0) for fill in fills]
    return any(bar_sets(fills)) or any(bar_sets(inverted))


def _has_scale(text: str) -> bool:
    """Whether some numbers follow each other in equal steps."""
    values = [float(re.sub("[−–]", "-", n).replace(",", "")) for n in _SCALE_VALUE.findall(text)]
    steps = (round(b - a, 6) for a, b in pairwise(values))
    return any(step and len(list(run)) >= _LEAST_SCALE_STEPS for step, run in groupby(steps))
