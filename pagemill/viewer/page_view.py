"""All that is shown of one page: its blocks with their boxes and marks, and its other readings."""

from collections.abc import Iterable
from dataclasses import dataclass

from markupsafe import Markup

from pagemill.document import Block, BoundingBox, Page, Repair
from pagemill.report.direction import direction_of
from pagemill.viewer.differences import Comparison
from pagemill.viewer.marks import MarkedText
from pagemill.viewer.typesetting import to_html

_PADDING = 0.004  # of the page, so that a box's outline does not cross its letters


@dataclass(frozen=True)
class BlockView:
    id: str
    block: Block
    html: Markup
    boxes: list[BoundingBox]  # on the upright picture
    mark: str  # "doubted", "repaired" or nothing

    @property
    def direction(self) -> str:
        return direction_of(self.html)


@dataclass(frozen=True)
class PageView:
    page: Page
    body: list[BlockView]
    margins: list[BlockView]
    doubt_boxes: list[BoundingBox]
    repairs: list[tuple[Repair, BlockView | None]]
    comparisons: list[Comparison]

    @property
    def direction(self) -> str:
        """That of its blocks, if they agree."""
        found = {view.direction for view in self.body} - {"auto"}
        return found.pop() if len(found) == 1 else "auto"

    @property
    def boxes(self) -> list[tuple[BoundingBox, BlockView]]:
        """The largest first, so that one inside another can be pointed at."""
        pairs = [(box, view) for view in self.body + self.margins for box in view.boxes]
        return sorted(pairs, key=lambda pair: -_area(pair[0]))


def view_of(page: Page, comparisons: list[Comparison]) -> PageView:
    reading = page.reading
    blocks = reading.blocks + reading.margin_blocks
    text = MarkedText([to_html(block) for block in blocks])
    repaired = text.mark_repairs(reading.repairs, reading.raw_answer)
    quoted = text.mark_doubt(page.reason) if page.status == "suspect" else None

    def upright(boxes: Iterable[BoundingBox]) -> list[BoundingBox]:
        return [_padded(box.turned_back(-reading.rotation)) for box in boxes]

    def mark(at: int, block: Block) -> str:
        if at == quoted or any(_overlap(a, b) for a in block.boxes for b in reading.doubt_boxes):
            return "doubted"
        return "repaired" if at in repaired else ""

    views = [
        BlockView(f"b{at + 1}", block, html, upright(block.boxes), mark(at, block))
        for at, (block, html) in enumerate(zip(blocks, text.blocks(), strict=True))
    ]
    places = [None if at is None else views[at] for at in repaired]
    return PageView(
        page,
        body=views[: len(reading.blocks)],
        margins=views[len(reading.blocks) :],
        doubt_boxes=upright(reading.doubt_boxes),
        repairs=list(zip(reading.repairs, places, strict=True)),
        comparisons=comparisons,
    )


def _padded(box: BoundingBox) -> BoundingBox:
    x0, y0, x1, y1 = box
    return BoundingBox.clipped(x0 - _PADDING, y0 - _PADDING, x1 + _PADDING, y1 + _PADDING)


def _area(box: BoundingBox) -> float:
    return (box.x1 - box.x0) * (box.y1 - box.y0)


def _overlap(a: BoundingBox, b: BoundingBox) -> bool:
    """By half of the smaller, since neighbouring lines' boxes touch."""
    width, height = min(a.x1, b.x1) - max(a.x0, b.x0), min(a.y1, b.y1) - max(a.y0, b.y0)
    return width > 0 and height > 0 and 2 * width * height >= min(_area(a), _area(b))
