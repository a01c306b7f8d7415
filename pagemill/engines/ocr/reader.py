"""Reads a page by OCR. It runs in a page process."""

from PIL.Image import Image

from pagemill.document import Reading
from pagemill.engines.ocr.scan import read_sheet
from pagemill.layout.reading import to_reading

_LEGIBLE = 0.85


def read_scan(image: Image, *, keep_margins: bool) -> Reading:
    sheet, legible = read_sheet(image)
    reading = to_reading(sheet, "ocr", keep_margins=keep_margins)
    if legible < _LEGIBLE:
        reading.doubt = f"OCR was sure of only {legible:.0%} of the text"
    elif not reading.text:
        reading.doubt = "OCR found no text"
    return reading
