"""Makes one fence of a listing that a page break has cut."""

from msgspec.structs import replace

from pagemill.document.blocks import Block
from pagemill.document.parts import Join

_OPENING, _CLOSING = "```\n", "\n```"
CODE_JOIN = Join("\n", cut=len(_CLOSING), skip=len(_OPENING))

_FOOT = 0.8  # of the page's height: a listing that ends higher up was not cut
_OFF_GRID = 0.25  # of a character's width
_DEEPEST_STEP = 8  # spaces, by which a row is indented beyond the one before


def rest_of_listing(head: Block, tail: Block) -> Block | None:
    """The tail with its indent, if it goes on in the same size from the foot of a page."""
    if not (_is_listing(head) and _is_listing(tail) and head.style and tail.style):
        return None
    if head.style.size != tail.style.size or head.boxes[-1].y1 < _FOOT:
        return None
    earlier, rows = _rows(head), _rows(tail)
    margin = min(_indent(row) for row in earlier if row)
    pitch = head.boxes[-1].width / max(max(map(len, earlier)) - margin, 1)
    shift = margin + (tail.boxes[0].x0 - head.boxes[-1].x0) / max(pitch, 1e-6)
    # Facing pages have other margins, which is no indent.
    is_indent = shift + _indent(rows[0]) < _indent(earlier[-1]) + _DEEPEST_STEP + _OFF_GRID
    indent = " " * round(shift) if is_indent and abs(shift - round(shift)) < _OFF_GRID else ""
    return replace(tail, text=_OPENING + "\n".join(row and indent + row for row in rows) + _CLOSING)


def _is_listing(block: Block) -> bool:
    is_fenced = block.text.startswith(_OPENING) and block.text.endswith(_CLOSING)
    return block.kind == "code" and is_fenced and bool(block.boxes) and any(_rows(block))


def _rows(block: Block) -> list[str]:
    return block.text[len(_OPENING) : -len(_CLOSING)].split("\n")


def _indent(row: str) -> int:
    return len(row) - len(row.lstrip(" "))
