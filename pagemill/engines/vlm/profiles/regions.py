"""Blocks from a model that labels each region of the page, in either of two syntaxes."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace
from pydantic_core import from_json

from pagemill.document import Block, BlockKind, BoundingBox, Reading, parse_blocks
from pagemill.engines.vlm.profiles.markdown import figure, normalise
from pagemill.errors import PageError

# The labels of LightOnOCR, Infinity-Parser, PP-DocLayout and DocLayNet. Any other is body text.
_LABELS: dict[BlockKind, str] = {
    "heading": "title doc_title section section_header paragraph_title",
    "margin": "header footer page_header page_footer page_number number aside_text header_image "
    "footer_image",
    "figure": "image figure picture chart",
    "formula": "formula display_formula",
    "code": "code",
    "caption": "caption figure_caption table_caption formula_caption figure_title table_title "
    "chart_title",
    "footnote": "footnote page_footnote figure_footnote table_footnote vision_footnote",
}
_KINDS = {label: kind for kind, labels in _LABELS.items() for label in labels.split()}
_TITLES = ("title", "doc_title")
_HASHES = re.compile(r"(#{1,6}) +")
_IMAGE = re.compile(r"<img\b[^<>]*>")
_DELIMITED = re.compile(r"\$|\\[\[(]")

_GRID = 1000
_MARKER = re.compile(r"!\[(\w{1,40})(\+?)\]\(" + r" ?, ?".join([r"(\d{1,4})"] * 4) + r"\)")
_CUT_MARKER = re.compile(r"(?:\A|\n)!\[[\w+]{0,41}(?:\](?:\([\d, ]{0,24})?)?\Z")
_ESCAPED_MATH = re.compile(r"\\\$(?![\s\d])([^$\n]{1,500})(?<!\s)\\\$(?!\d)")

_FENCE = re.compile(r"\A```(?:json)?\s*|\s*```\Z")


class LabelledRegion(NamedTuple):
    label: str
    text: str
    box: BoundingBox | None
    continues: bool = False  # the region before it, as a paragraph does in the next column


def to_reading(regions: Iterable[LabelledRegion]) -> Reading:
    blocks: list[Block] = []
    margins: list[Block] = []
    for region in regions:
        boxes = (region.box,) if region.box else ()
        new = [replace(block, boxes=boxes) for block in _blocks(region)]
        if new and new[0].kind == "margin":
            margins += new
            continue
        if region.continues and new and blocks and new[0].kind == blocks[-1].kind == "paragraph":
            head, tail = blocks.pop(), new[0]
            new[0] = replace(head, text=f"{head.text} {tail.text}", boxes=head.boxes + tail.boxes)
        blocks += new
    return reading_of(blocks, margins)


def reading_of(blocks: list[Block], margins: list[Block]) -> Reading:
    in_tables = sum(len(block.text) for block in blocks if block.kind == "table")
    return Reading(
        engine="vlm",
        blocks=blocks,
        margin_blocks=margins,
        is_table=2 * in_tables > sum(len(block.text) for block in blocks),
    )


def _blocks(region: LabelledRegion) -> list[Block]:
    label, text = region.label.lower().replace("-", "_"), region.text.strip()
    kind = _KINDS.get(label, "paragraph")
    if kind == "figure" and "<table" not in text:  # a chart may come as its data
        return [Block("figure", figure(_IMAGE.sub("", text)))]
    if not text:
        return []
    if kind == "margin":
        return [Block("margin", " ".join(text.split()))]
    if kind == "heading":
        hashes = _HASHES.match(text)
        level = len(hashes[1]) if hashes else 1 if label in _TITLES else 2
        title = " ".join(text[hashes.end() if hashes else 0 :].split())
        return [Block("heading", normalise(title), level=level)]
    if kind == "formula" and not _DELIMITED.match(text):
        return [Block("formula", rf"\[{text}\]")]
    if kind == "code" and "```" not in text:
        return [Block("code", f"```\n{text}\n```")]
    noted = kind in ("caption", "footnote")
    parsed = parse_blocks(normalise(text))
    return [replace(b, kind=kind) if noted and b.kind == "paragraph" else b for b in parsed]


def parse_grounding(answer: str) -> Reading:
    """LightOnOCR-3's answers, in which `![label](x0,y0,x1,y1)` opens each block."""
    answer = _CUT_MARKER.sub("", answer.removeprefix("</think>"))
    unmarked, *parts = _MARKER.split(_ESCAPED_MATH.sub(r"$\1$", answer))
    regions = [LabelledRegion("text", unmarked, None)]
    for start in range(0, len(parts), _MARKER.groups + 1):
        label, plus, *edges, text = parts[start : start + _MARKER.groups + 1]
        box = BoundingBox.clipped(*(int(edge) / _GRID for edge in edges))
        regions.append(LabelledRegion(label, text, box, continues=bool(plus)))
    return to_reading(regions)


class JsonLayout(Struct, frozen=True, forbid_unknown_fields=True):
    """The `[layout]` table of a profile."""

    text_key: str = "text"
    grid: Annotated[int, Meta(ge=0)] = 1000  # steps along each side; 0 if boxes are in pixels
    patch: Annotated[int, Meta(ge=1)] = 1  # the model resizes each side to a multiple of this


def parse_json(answer: str, layout: JsonLayout, image: tuple[int, int] | None) -> Reading:
    """A JSON array of regions, as Infinity-Parser2, OvisOCR3 and dots.mocr give.

    `image` is the width and height that was sent. Of a cut array, the whole objects are kept.
    """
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
    return reading if is_whole else reading.doubted("answer", "the answer breaks off")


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
