"""Reads a page by OCR. It runs in a page process."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from pagemill.common.messages import plural
from pagemill.document import Doubt, Reading
from pagemill.layout.reading import displayed_box, to_reading
from pagemill.ocr.lines import advice, usable_packs
from pagemill.ocr.places import in_reading_order, placed_words
from pagemill.ocr.scan import Scan, read_sheet

if TYPE_CHECKING:
    from PIL.Image import Image

_LEGIBLE = 0.85


def read_scan(image: "Image", *, keep_margins: bool, languages: Sequence[str] = ()) -> Reading:
    scan = read_sheet(image, usable_packs(languages))
    words = placed_words(scan.sheet)
    reading = to_reading(scan.sheet, "ocr", keep_margins=keep_margins)
    reading.words = in_reading_order(words, reading.blocks)
    own = doubt_about(scan, languages) or ("" if reading.text else "OCR found no text")
    if own:
        unread = [Doubt("ocr", own, displayed_box(rect, scan.sheet)) for rect in scan.unread]
        reading.doubts[:0] = unread or [Doubt("ocr", own)]
    return reading


def doubt_about(scan: Scan, languages: Sequence[str]) -> str:
    remedy = advice(languages) if scan.unread else ""
    if scan.sure_share < _LEGIBLE:
        return f"OCR was sure of only {scan.sure_share:.0%} of the text{remedy}"
    return f"OCR could not read all of {plural(len(scan.unread), 'line')}{remedy}" * bool(
        scan.unread
    )
