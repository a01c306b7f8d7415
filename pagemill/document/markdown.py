"""Parses Markdown into blocks that give the very same Markdown back."""

import re
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING

from msgspec.structs import replace

from pagemill.document.blocks import Block, BlockKind

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_LINE_END = re.compile(r"\r\n?|\n")
_HEADING = re.compile(r"(#{1,6}) ")
_MARKER = re.compile(r"[ \t]*(?:[-+*]|\d{1,9}[.)])[ \t]+")
# Markdown knows neither of these, and would cut them at a blank line or at a leading minus.
_UNBROKEN = {"<table": "</table>", "\\[": "\\]"}
_KINDS: tuple[tuple[BlockKind, re.Pattern[str]], ...] = (
    ("table", re.compile(r"\s*<table\b")),
    ("formula", re.compile(r"\s*\\\[(?:(?!\\\]).)*+\\\]\s*\Z", re.DOTALL)),
    ("figure", re.compile(r"\s*\[Figure(?:: [^\n]*)?\]\s*\Z")),
    ("caption", re.compile(r"[*_]*(?:Figure|Fig\.|Table) [A-Z]?\d+(?:[.-]\d+)*[*_]*[.:][\s*_]")),
    ("footnote", re.compile(r"\[\^\w+\]: |<sup>[\d*†‡]+</sup>|[¹²³⁴-⁹†‡]")),
)


def parse_blocks(markdown: str) -> list[Block]:
    """For an answer that is only Markdown, and for text that was stored without its blocks."""
    starts = _block_starts(markdown)
    blocks, gap = [], "\n\n"
    for start, end in pairwise([*starts, len(markdown)]):
        source = markdown[start:end]
        cut = len((source.rstrip() or source) if end < len(markdown) else source)
        blocks.append(replace(_block(source[:cut], *starts[start]), gap=gap))
        gap = source[cut:]
    return blocks


def code_text(markdown: str) -> str:
    """A code block's text without its fences."""
    fences = [token for token in _parser().parse(markdown) if token.type == "fence"]
    return fences[0].content.removesuffix("\n") if fences else markdown


def _block_starts(markdown: str) -> dict[int, tuple[str, int]]:
    """By offset, in order: the token that opens each block, and the depth of lists there."""
    if not markdown:
        return {}
    lines = [0, *(end.end() for end in _LINE_END.finditer(markdown))]
    starts: dict[int, tuple[str, int]] = {}
    unbroken_until = 0
    for token in _parser().parse(markdown):
        if token.map and (token.level == 0 or token.type == "list_item_open"):
            start = lines[token.map[0]] if starts else 0
            if start >= unbroken_until:
                starts[start] = token.type, (token.level + 1) // 2
                unbroken_until = _unbroken_end(markdown, start)
    return starts or {0: ("", 0)}


def _unbroken_end(markdown: str, start: int) -> int:
    for opening, closing in _UNBROKEN.items():
        if markdown.startswith(opening, start):
            return markdown.find(closing, start) + 1
    return 0


def _block(source: str, token: str, depth: int) -> Block:
    if token == "heading_open" and (heading := _HEADING.match(source)):
        return Block("heading", source[heading.end() :], level=len(heading[1]))
    if token == "list_item_open" and (marker := _MARKER.match(source)):
        return Block("list_item", source[marker.end() :], level=depth, marker=marker[0])
    if token == "fence":
        return Block("code", source)
    return Block(next((kind for kind, form in _KINDS if form.match(source)), "paragraph"), source)


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark").disable(["inline", "text_join", "reference"])
