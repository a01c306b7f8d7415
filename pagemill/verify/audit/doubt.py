"""What a check reports when it cannot put a fault right."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from pagemill.common.messages import printable, shortened
from pagemill.document import BoundingBox, Reading
from pagemill.document import Doubt as Stated

_LONGEST_QUOTE = 40


class Doubt(NamedTuple):
    reason: str
    box: BoundingBox


def quote(text: str) -> str:
    return f'"{printable(shortened(text, _LONGEST_QUOTE))}"'


def with_doubts(reading: Reading, doubts: Sequence[Doubt]) -> Reading:
    return replace(reading, doubts=[*reading.doubts, *(Stated("layer", *x) for x in doubts)])
