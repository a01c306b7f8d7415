"""What a check reports when it cannot put a fault right."""

from typing import NamedTuple

from pagemill.document import BoundingBox


class Doubt(NamedTuple):
    reason: str
    box: BoundingBox
