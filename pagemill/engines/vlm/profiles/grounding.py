"""LightOnOCR-3's answers, in which `![label](x0,y0,x1,y1)` opens each block."""

import re

from pagemill.document import BoundingBox, Reading
from pagemill.engines.vlm.profiles.regions import LabelledRegion, to_reading

_GRID = 1000
_MARKER = re.compile(r"!\[(\w{1,40})(\+?)\]\(" + r" ?, ?".join([r"(\d{1,4})"] * 4) + r"\)")
_CUT_MARKER = re.compile(r"(?:\A|\n)!\[[\w+]{0,41}(?:\](?:\([\d, ]{0,24})?)?\Z")
_ESCAPED_MATH = re.compile(r"\\\$(?![\s\d])([^$\n]{1,500})(?<!\s)\\\$(?!\d)")


def parse(answer: str) -> Reading:
    answer = _CUT_MARKER.sub("", answer.removeprefix("</think>"))
    unmarked, *parts = _MARKER.split(_ESCAPED_MATH.sub(r"$\1$", answer))
    regions = [LabelledRegion("text", unmarked, None)]
    for start in range(0, len(parts), _MARKER.groups + 1):
        label, plus, *edges, text = parts[start : start + _MARKER.groups + 1]
        box = BoundingBox.clipped(*(int(edge) / _GRID for edge in edges))
        regions.append(LabelledRegion(label, text, box, continues=bool(plus)))
    return to_reading(regions)
