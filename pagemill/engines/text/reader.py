"""Reads a page from its text layer. It runs in a page process."""

from collections.abc import Sequence

from pagemill.document import Reading
from pagemill.engines.audit import PageAudit
from pagemill.pdf.textlayer import TextLayer


def read_text(layer: TextLayer, *, keep_margins: bool, languages: Sequence[str] = ()) -> Reading:
    return PageAudit(layer, languages).reading(keep_margins=keep_margins)
