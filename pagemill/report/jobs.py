"""What the report asks of its page process, and what that answers."""

from pathlib import Path

from msgspec import Struct

from pagemill.pdf.handle import Handle

PAINTER = "pagemill.report.painter"


class Paint(Struct):
    """Answered with a Picture."""

    handle: Handle
    spare: Path  # for a repaired copy
    page: int
    turn: int  # counter-clockwise, in degrees


class Picture(Struct):
    webp: bytes
    width: int
    height: int
