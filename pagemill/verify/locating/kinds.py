"""Says how an answer's blocks are set, and tells footnotes and captions from paragraphs."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from pagemill.document import Block, Typography
from pagemill.document.markdown import plain_text
from pagemill.layout.bidi import is_backwards
from pagemill.layout.figure_text import opens_caption
from pagemill.layout.typography import ragged_ends
from pagemill.pdf.textlayer import TextLayer
from pagemill.verify.locating.boxes import Print

_SMALLER = 0.94  # a note's size, as a share of the body's
_RAISED = 0.85  # and its mark's, as a share of the note's
_MARK = re.compile(r"\W{0,3}(\d{1,3}\b|[*∗†‡§¹²³⁴-⁹])|\\\((\{\})?\^|<sup>")
_SIGNS = "*", "∗", "†", "‡"  # which are raised by their own shape
_PAGE_NUMBER_WIDTH, _PROSE_WIDTH = 4, 8  # ems
_LONGEST_OPENING = 60  # characters


def typography_of(block: Block, found: Print, *, scanned: bool) -> Typography | None:
    if block.kind == "table" or not found.styles:
        return None
    styles, lines = found.styles, found.lines
    usual = max(styles, key=lambda style: sum(other.font == style.font for other in styles))
    backwards = is_backwards(block.text[:_LONGEST_OPENING])
    is_indented, leaves_room = ragged_ends(lines, found.size, backwards=backwards)
    return Typography(
        size=round(found.size, 1),
        font="" if scanned else usual.font,
        bold=all(style.bold for style in styles),
        italic=usual.italic,
        lines=len(lines),
        is_indented=is_indented,
        ends_short=leaves_room or (len(lines) == 1 and lines[0].width < _PROSE_WIDTH * found.size),
    )


def find_footnotes(
    blocks: Sequence[Block], prints: Mapping[int, Print], layer: TextLayer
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

    def is_note(block: Block, note: Print) -> bool:
        box = note.boxes[0]
        if note.size >= limit or any(x.y > box.y and x.x_overlap(box) > 0 for x in body):
            return False
        is_sign = plain_text(block.text).startswith(_SIGNS)
        return is_sign or bool(note.opening and note.opening.size < _RAISED * note.size)

    return [at for at in marked if is_note(blocks[at], prints[at])]


def find_captions(blocks: Sequence[Block]) -> list[int]:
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
