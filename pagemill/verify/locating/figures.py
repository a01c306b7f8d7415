"""Puts the figures that the PDF's own objects show among the blocks of an answer."""

from collections.abc import Sequence

from msgspec.structs import replace

from pagemill.document import Block
from pagemill.document.markdown import plain_text
from pagemill.layout.figure_order import FigureBlock
from pagemill.verify.repair.tokens import fold
from pagemill.verify.repair.witness import Witness

_LEAST_TRANSCRIPT = 20  # letters


def with_figures(blocks: Sequence[Block], witness: Witness) -> list[Block]:
    """A placeholder gets its figure's box and labels. Any other figure becomes a block."""
    blocks = list(blocks)
    unnamed = []
    for figure in witness.figures:
        if (at := _placeholder(blocks, figure)) is None:
            unnamed.append(figure)
        else:
            blocks[at] = replace(blocks[at], boxes=figure.block.boxes, labels=figure.block.labels)
    for figure in unnamed:
        at = figure.place_among(blocks)
        if figure.caption or not _is_transcribed(blocks[max(at - 1, 0) : at + 1], witness):
            blocks.insert(at, figure.block)
    return blocks


def _is_transcribed(neighbours: list[Block], witness: Witness) -> bool:
    """Whether a block without a place is what the model read from a picture of text or a table."""
    unplaced = (block for block in neighbours if not block.boxes and block.kind != "figure")
    letters = sum(len(fold(plain_text(block.text))) for block in unplaced)
    return letters >= _LEAST_TRANSCRIPT and 2 * witness.unread.letters > letters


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
