"""Prepares the page's blocks as the text that repairs are copied from."""

import re

from msgspec.structs import replace

from pagemill.document import Block, Reading
from pagemill.layout.escaping import escape

_QUERY = re.compile(r"(?:://|\bwww\.)[^\s?]+\?(?:[^\s=]+ = (?=\w))+(?:\S* & [^\s=]+ = (?=\w))*")
_RULE = r"(?:\\?[.·…_*=~–—-]){3,}"
_RULE_AT_EDGE = re.compile(rf"\A{_RULE}\s+|(?<=\s){_RULE}\Z")


def source_blocks(reading: Reading) -> list[Block]:
    """The body and then the margins, all as Markdown."""
    margins = (replace(block, text=escape(block.text)) for block in reading.margin_blocks)
    body = (_spelt_out(block) for block in reading.blocks if block.text or block.labels)
    return [*map(_tidied, body), *margins]


def _spelt_out(block: Block) -> Block:
    """A figure's labels are on the page, so an answer may have them as text."""
    if not block.labels:
        return block
    return replace(block, kind="paragraph", text=escape(" ".join(block.labels)))


def _tidied(block: Block) -> Block:
    """Without the space that is set around a URL's signs, or a typed rule that layout joined on."""
    if block.kind in ("code", "formula"):
        return block
    text = _QUERY.sub(lambda query: query[0].replace(" ", ""), block.text)
    return replace(block, text=_RULE_AT_EDGE.sub("", text).rstrip())
