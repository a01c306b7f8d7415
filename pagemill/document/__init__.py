"""What engines return and exporters take: blocks, pages and documents. Nothing here does I/O."""

from pagemill.document.blocks import Block, BlockKind, BoundingBox
from pagemill.document.document import ASSEMBLY_VERSION, Document
from pagemill.document.markdown import parse_blocks
from pagemill.document.page import Page, PageStatus, Reading, Repair

__all__ = [
    "ASSEMBLY_VERSION",
    "Block",
    "BlockKind",
    "BoundingBox",
    "Document",
    "Page",
    "PageStatus",
    "Reading",
    "Repair",
    "parse_blocks",
]
