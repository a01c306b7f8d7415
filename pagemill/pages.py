"""What an engine makes of a page, and the checkpoint that keeps it."""

from typing import Literal

from msgspec import Struct

PageStatus = Literal["ok", "blank", "suspect", "fallback", "failed"]
Engine = Literal["vlm", "text", "ocr"]


class Edge(Struct, frozen=True, array_like=True):
    """A block of a page's text that is a running header or footer if other pages repeat it."""

    text: str  # exactly as it stands in the page's Markdown
    y: float  # its middle, as a share of the page's height from the top


class Reading(Struct, kw_only=True, omit_defaults=True):
    """One engine's text for one page."""

    text: str = ""  # Markdown, with tables as HTML and formulas as LaTeX
    engine: Engine | None = None
    doubt: str = ""  # why the text may be wrong; it makes the page suspect
    rotation: int = 0  # the counter-clockwise turn, in degrees, that set the page upright
    language: str | None = None
    is_table: bool = False
    is_diagram: bool = False
    margins: list[str] = []  # headers, footers, page numbers and stamps
    edges: list[Edge] = []


class Checkpoint(Struct, kw_only=True, omit_defaults=True):
    """A finished page. Its key is the file's content hash, `page` and `recipe`."""

    page: int  # from 1
    recipe: str
    status: PageStatus
    reading: Reading
    reason: str = ""
    label: str = ""
    layer: str = ""  # why the page's text layer was not trusted; empty if it was
    model: str = ""
    attempts: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    seconds: float = 0
    run: int = 0  # the workspace's run that made it
