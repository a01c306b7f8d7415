"""Answers that are a JSON array of regions, as Infinity-Parser2, OvisOCR3 and dots.mocr give."""

import re
from contextlib import suppress
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from pydantic_core import from_json

from pagemill.document import BoundingBox, Reading
from pagemill.engines.vlm.profiles.regions import LabelledRegion, to_reading
from pagemill.errors import PageError

_FENCE = re.compile(r"\A```(?:json)?\s*|\s*```\Z")


class JsonLayout(Struct, frozen=True, forbid_unknown_fields=True):
    """The `[layout]` table of a profile."""

    text_key: str = "text"
    grid: Annotated[int, Meta(ge=0)] = 1000  # steps along each side; 0 if boxes are in pixels
    patch: Annotated[int, Meta(ge=1)] = 1  # the model resizes each side to a multiple of this


def parse(answer: str, layout: JsonLayout, image: tuple[int, int] | None) -> Reading:
    """`image` is the width and height that was sent. Of a cut array, the whole objects are kept."""
    source = _FENCE.sub("", answer)
    try:
        items, is_whole = from_json(source), True
    except ValueError:
        items, is_whole = _whole_objects(source)
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise PageError(f"the answer is not a JSON array of regions: {answer[:40]!r}")
    sides = (layout.grid,) * 2 if layout.grid else image and _resized(image, layout.patch)
    reading = to_reading(
        LabelledRegion(
            str(item.get("category")), str(item.get(layout.text_key) or ""), _box(item, sides)
        )
        for item in items
    )
    reading.doubt = "" if is_whole else "the answer breaks off"
    return reading


def _whole_objects(source: str) -> tuple[object, bool]:
    """And whether only the last bracket was missing, which models do leave out."""
    with suppress(ValueError):
        return from_json(source.rstrip(", \n") + "]") or None, True
    with suppress(ValueError, TypeError, KeyError):
        return from_json(source, allow_partial=True)[:-1] or None, False
    return None, False


def _resized(image: tuple[int, int], patch: int) -> tuple[int, ...]:
    return tuple(max(1, round(side / patch)) * patch for side in image)


def _box(item: dict[str, Any], sides: tuple[int, ...] | None) -> BoundingBox | None:
    try:
        edges = msgspec.convert(item.get("bbox"), tuple[float, float, float, float])
    except msgspec.ValidationError:
        return None
    if not sides:
        return None
    return BoundingBox.clipped(*(edge / side for edge, side in zip(edges, sides * 2, strict=True)))
