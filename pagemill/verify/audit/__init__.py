"""Checks a text layer against the page's pixels, and the output against that layer.

Each check is one file: `hidden`, `fonts`, `writing` and `output`. They run in a page process.
"""

from pagemill.verify.audit.doubt import Doubt
from pagemill.verify.audit.layer import AuditedLayer, LayerWord, audit_layer
from pagemill.verify.audit.page import PageAudit
from pagemill.verify.audit.spot import SpotReading, read_spot

__all__ = [
    "AuditedLayer",
    "Doubt",
    "LayerWord",
    "PageAudit",
    "SpotReading",
    "audit_layer",
    "read_spot",
]
