"""From the blocks of an answer to the same blocks with their boxes, styles, kinds and figures."""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from pagemill.document import Block
from pagemill.verify.locating.boxes import Print, measure
from pagemill.verify.locating.figures import with_figures
from pagemill.verify.locating.kinds import find_captions, find_footnotes, typography_of
from pagemill.verify.locating.spans import find_spans
from pagemill.verify.repair.alignment import Alignment
from pagemill.verify.repair.witness import Witness


def locate(blocks: Sequence[Block], witness: Witness, *, add_figures: bool = True) -> list[Block]:
    """A block that has boxes of its own keeps them, and one that cannot be found gets none."""
    blocks, layer = list(blocks), witness.layer
    prints = _prints(blocks, witness)
    sharing = Counter(block.boxes for block in blocks)  # a model gives a whole list one box
    for at, found in prints.items():
        style = typography_of(blocks[at], found, scanned=layer.is_scan)
        blocks[at] = replace(blocks[at], style=style)
        if not blocks[at].boxes or sharing[blocks[at].boxes] > 1:
            boxes = tuple(layer.displayed(box.rect, found.quarters) for box in found.boxes)
            blocks[at] = replace(blocks[at], boxes=boxes)
    for at in find_footnotes(blocks, prints, layer):
        blocks[at] = replace(blocks[at], kind="footnote")
    if add_figures:
        blocks = with_figures(blocks, witness)
    for at in find_captions(blocks):
        blocks[at] = replace(blocks[at], kind="caption")
    return blocks


def _prints(blocks: list[Block], witness: Witness) -> dict[int, Print]:
    written = [at for at, block in enumerate(blocks) if block.kind != "figure"]
    alignment = witness.align([blocks[at] for at in written])
    if any(alignment.said_free):  # headings and cells may be drawn in another order
        alignment = Alignment(alignment.answer, alignment.page)
    prints = {}
    for index, runs in find_spans(alignment).items():
        in_one_piece = blocks[written[index]].kind in ("table", "formula")
        if found := measure(runs, witness, in_one_piece=in_one_piece):
            prints[written[index]] = found
    return prints
