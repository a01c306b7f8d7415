"""Finds the artwork that each figure's caption speaks of."""

from dataclasses import replace
from typing import Literal

from pagemill.document.geometry import Box
from pagemill.layout.artwork import Artwork
from pagemill.layout.figure_text import Role, Stack
from pagemill.layout.lines import box_of

Side = Literal["above", "below", "beside"]  # where a figure lies, seen from its caption

_CAPTION_REACH = 8  # ems, which leave room for a scale and a legend
_SIDE_REACH = 3
_PANEL_GAP = 6
_LEAST_SIDE = 2
_RULE_SHAPE = 15  # length over breadth
_LEAST_BOXES = 3  # one or two are the frame of a listing


def tie_captions(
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
            own = [p for p in pieces if not any(_is_rather(p, x, caption) for x in rivals)]
            figure, used = _grown(seed, caption, own, fixed, em)
            if _is_substantial(figure, em):
                tied.append((figure, caption))
                captions = [other for other in captions if other is not caption]
                pieces = [piece for piece in pieces if piece not in used]
    return tied, pieces


def _nearest(
    caption: Stack, side: Side, pieces: list[Artwork], fixed: list[Box], em: float
) -> Artwork | None:
    reach = (_SIDE_REACH if side == "beside" else _CAPTION_REACH) * em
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
    if isinstance(text, Stack) and text.role is Role.BODY:
        size = caption.lines[0].size
        is_subtitle = 0 < text.y0 - caption.y1 < 4 * size and text.lines[0].size < 0.98 * size
        if text.is_note or is_subtitle:
            return False
    top, bottom = min(piece.y1, caption.y1), max(piece.y0, caption.y0)
    return top < text.y < bottom and text.x_overlap(piece) > 0


def _is_rather(piece: Artwork, rival: Stack, caption: Stack) -> bool:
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
                whole = box_of([figure, piece])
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
