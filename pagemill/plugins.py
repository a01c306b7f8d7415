"""All that another package needs to add an engine or an exporter. See docs/plugins.md."""

from pagemill.document import Block, BoundingBox, Document, Doubt, Page, Part, Reading, parse_blocks
from pagemill.engines.protocol import Engine, EngineSetup, PageContext
from pagemill.errors import PageError
from pagemill.exporters.protocol import DocumentExporter, Exporter, Shard

__all__ = [
    "Block",
    "BoundingBox",
    "Document",
    "DocumentExporter",
    "Doubt",
    "Engine",
    "EngineSetup",
    "Exporter",
    "Page",
    "PageContext",
    "PageError",
    "Part",
    "Reading",
    "Shard",
    "parse_blocks",
]
