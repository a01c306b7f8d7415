"""Blocks from a model that labels each region of the page, whatever its syntax for that."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from pagemill.document import Block, BlockKind, BoundingBox, Reading, parse_blocks
from pagemill.engines.vlm.profiles.markdown import figure, normalise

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
