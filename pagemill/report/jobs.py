"""What the report asks of its page process, and what that answers."""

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


class Picture(Struct):
    webp: bytes
    width: int
    height: int
