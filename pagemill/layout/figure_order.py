"""Where a figure comes among a page's blocks, whichever engine read them."""

from collections.abc import Sequence
from typing import NamedTuple

from pagemill.document import Block, BoundingBox
from pagemill.document.geometry import Box, turn


class Neighbours(NamedTuple):
    """The indices of the blocks around a figure."""

    caption: int | None
    above: int | None
    below: int | None


class FigureBlock(NamedTuple):
    block: Block
    caption: BoundingBox | None  # of its first line
    rotation: int  # the counter-clockwise turn that sets the page upright

    def place_among(self, blocks: Sequence[Block]) -> int:
        """The index at which it belongs: against its caption, or else in its column."""
        caption, above, below = self.neighbours(blocks)
        if self.caption and caption is not None:
            return caption + (self._upright(self.caption).y < self._place.y)
        if above is not None:
            while above + 1 < len(blocks) and self._follows(blocks[above + 1]):
                above += 1
            return above + 1
        return len(blocks) if below is None else below

    def neighbours(self, blocks: Sequence[Block]) -> Neighbours:
        """Those in its own column are preferred, however far away."""
        place = self._place
        boxes = [(at, self._upright(box)) for at, block in enumerate(blocks) for box in block.boxes]
        line = self.caption and self._upright(self.caption)
        captions = (at for at, box in boxes if line and box.holds(line) and blocks[at].text)
        column = [(at, box) for at, box in boxes if box.x_overlap(place) > 0] or boxes
        above = [(box.y1, at) for at, box in column if box.y < place.y]
        below = [(box.y0, at) for at, box in column if box.y >= place.y]
        return Neighbours(
            next(captions, None), max(above)[1] if above else None, min(below)[1] if below else None
        )

    def _follows(self, block: Block) -> bool:
        """Whether the block is a figure to its left."""
        if block.kind != "figure" or not block.box:
            return False
        other = self._upright(block.box)
        return other.y_overlap(self._place) > 0 and other.x < self._place.x

    @property
    def _place(self) -> Box:
        return self._upright(self.block.boxes[0])

    def _upright(self, box: BoundingBox) -> Box:
        return Box(*turn(box, -self.rotation // 90, 1, 1))
