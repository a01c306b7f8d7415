"""What a check reports when it cannot put a fault right."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from pagemill.common.messages import printable, shortened
from pagemill.document import BoundingBox, Reading

_LONGEST_QUOTE = 40
_MOST_REASONS = 3
_MOST_BOXES = 50


class Doubt(NamedTuple):
    reason: str
    box: BoundingBox


def quote(text: str) -> str:
    return f'"{printable(shortened(text, _LONGEST_QUOTE))}"'


def with_doubts(reading: Reading, doubts: Sequence[Doubt]) -> Reading:
    reasons = list(dict.fromkeys(filter(None, [reading.doubt, *(x.reason for x in doubts)])))
    boxes = [*reading.doubt_boxes, *(doubt.box for doubt in doubts)]
    if len(boxes) > _MOST_BOXES:
        boxes = [BoundingBox.around(boxes)]
    return replace(reading, doubt="; ".join(reasons[:_MOST_REASONS]), doubt_boxes=boxes)
