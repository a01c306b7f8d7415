"""Reads a text layer in this process, where a test can look at what happens."""

from collections.abc import Sequence

from pagemill.document import Reading
from pagemill.pdf.textlayer import TextLayer
from pagemill.verify.audit.page import PageAudit, read_layer
from pagemill.verify.audit.visible import VisibleLayer


def read_text(layer: TextLayer, *, keep_margins: bool, languages: Sequence[str] = ()) -> Reading:
    return PageAudit(layer, languages).reading(keep_margins=keep_margins)


def is_spared(layer: TextLayer) -> bool:
    """Whether the hybrid route keeps the page from the model."""
    reading = read_layer(VisibleLayer(layer), (), keep_margins=False, only_plain=True)
    return bool(reading and not reading.doubts)
