"""Reads a text layer in this process, where a test can look at what happens."""

from collections.abc import Sequence

from pagemill.document import Reading
from pagemill.pdf.textlayer import TextLayer
from pagemill.verify.audit.page import PageAudit


def read_text(layer: TextLayer, *, keep_margins: bool, languages: Sequence[str] = ()) -> Reading:
    return PageAudit(layer, languages).reading(keep_margins=keep_margins)
