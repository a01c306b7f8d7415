"""Checks a text layer against the page's pixels, and the output against that layer.

Each check is one file: `hidden`, `fonts`, `writing` and `output`. They run in a page process.
"""

from pagemill.engines.audit.doubt import Doubt
from pagemill.engines.audit.layer import AuditedLayer, LayerWord, audit_layer
from pagemill.engines.audit.page import PageAudit
from pagemill.engines.audit.spot import SpotReading, read_spot

__all__ = [
    "AuditedLayer",
    "Doubt",
    "LayerWord",
    "PageAudit",
    "SpotReading",
    "audit_layer",
    "read_spot",
]
