"""The cheap first look, which settles the usual case without a layout or OCR."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from pagemill.document import Block
from pagemill.verify.repair.differences import free_pieces, wrong_signs

if TYPE_CHECKING:
    from pagemill.verify.repair.witness import Witness

_EDGE = 0.09  # of the page's height
_APART = 0.022  # of the page's height: more than from one line to the next


def dropped_margins(blocks: Sequence[Block], witness: Witness) -> list[Block] | None:
    """The headers and footers that the answer lacks, or None if it differs in anything else."""
    page = witness.drawn
    alignment = witness.align([block for block in blocks if block.kind != "figure"])
    if any(alignment.said_free) or any(wrong_signs(alignment)):
        return None
    pieces = free_pieces(page, alignment.printed_free)
    if any(piece != page.segment_of(piece[0]).tokens for piece in pieces):
        return None
    dropped = [page.segment_of(piece[0]).block for piece in pieces]
    if dropped and not _are_margins(dropped, witness):
        return None
    margins = []
    for at in dropped:
        if (line := witness.shown_line(at)) is None:
            return None
        margins.append(Block("margin", _printable(line), witness.line_boxes(at)))
    return margins


def _are_margins(lines: list[int], witness: Witness) -> bool:
    spots = witness.line_spots
    kept = [spot.y for line, spot in spots.items() if line not in lines]
    top, foot = min(kept, default=0) - _APART, max(kept, default=1) + _APART
    return all(
        (spot := spots.get(line))
        and spot.on_page
        and spot.invisible == witness.is_scan
        and not min(_EDGE, top) < spot.y < max(1 - _EDGE, foot)
        for line in lines
    )


def _printable(line: str) -> str:
    return " ".join("".join(char if char.isprintable() else " " for char in line).split())
