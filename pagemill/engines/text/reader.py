"""Reads a page from its text layer. It runs in a page process."""

from pagemill.document import Reading
from pagemill.layout.levelling import levelled
from pagemill.layout.reading import to_reading
from pagemill.pdf.textlayer import TextLayer


def read_text(layer: TextLayer, *, keep_margins: bool) -> Reading:
    sheet = levelled(layer.sheet) if layer.is_scan else layer.sheet
    return to_reading(sheet, "text", keep_margins=keep_margins)
