"""What engines return and exporters take: blocks, pages and documents. Nothing here does I/O."""

from pagemill.document.blocks import Block, BlockKind, Typography, parse_blocks
from pagemill.document.document import ASSEMBLY_VERSION, Document
from pagemill.document.geometry import BoundingBox
from pagemill.document.page import Doubt, OutlineEntry, Page, PageStatus, Reading, Repair
from pagemill.document.parts import Part, Place

__all__ = [
    "ASSEMBLY_VERSION",
    "Block",
    "BlockKind",
    "BoundingBox",
    "Document",
    "Doubt",
    "OutlineEntry",
    "Page",
    "PageStatus",
    "Part",
    "Place",
    "Reading",
    "Repair",
    "Typography",
    "parse_blocks",
]
