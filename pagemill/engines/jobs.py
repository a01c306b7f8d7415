"""What the parent asks of the page processes, and what they answer."""

from pathlib import Path

from msgspec import Struct

from pagemill.document import Reading
from pagemill.pdf.handle import Handle

WORKER = "pagemill.engines.worker"


class Inspect(Struct):
    """Answered with an Inspection."""

    handle: Handle
    spare: Path


class Screen(Struct):
    """Answered with why --apply-filter leaves the document out, or with ""."""

    handle: Handle


class Weigh(Struct):
    """Answered with the number of characters on each of the pages."""

    handle: Handle
    pages: list[int]


class ImageSize(Struct, frozen=True):
    longest_side: int
    dpi: float | None = None  # if given, `longest_side` is only the ceiling


class Prepare(Struct):
    """Route a page, then read it on the CPU or draw it for the model. Answered with Prepared."""

    handle: Handle
    page: int
    size: ImageSize | None = None  # None where there is no model
    hybrid: bool = False
    ignore_layer: bool = False
    keep_margins: bool = False


class Draw(Struct):
    """Answered with the page as a PNG in base64."""

    handle: Handle
    page: int
    size: ImageSize
    turn: int = 0  # counter-clockwise, in degrees


class Prepared(Struct):
    """A page with neither a reading nor an image is blank."""

    label: str = ""
    layer: str = ""  # why the text layer is not to be trusted
    reading: Reading | None = None
    image: bytes = b""  # PNG in base64
    witness: str = ""  # what a sound text layer says, to check the model's answer against
    seconds: float = 0
