"""What the report and the viewer ask of a page process, and what that answers."""

from pathlib import Path

from msgspec import Struct

from pagemill.pdf.handle import Handle

RENDERER = "pagemill.report.renderer"


class RenderPicture(Struct):
    """Answered with a Picture."""

    handle: Handle
    repaired: Path  # where a repaired copy may be written
    page: int
    rotation: int  # counter-clockwise, in degrees
    longest_side: int = 1100  # a letter page at 100 dpi, at which footnotes can still be read
    quality: int = 55


class Picture(Struct):
    webp: bytes
    width: int
    height: int
