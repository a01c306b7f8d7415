"""The headings that a PDF declares: its bookmarks, and the H1 to H6 of its tags."""

import ctypes
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from itertools import islice
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from pagemill.document import OutlineEntry
from pagemill.pdf.tags import MAX_DEPTH, children_of, marks_of, role_of, top_elements
from pagemill.pdf.textmarks import read_string

_MOST_BOOKMARKS = 20_000
_LONGEST_TITLE = 300  # characters
_HEADING_ROLE = re.compile("H([1-6])")
_WITHOUT_HEADINGS = frozenset(["P", "Table", "L", "TOC", "Figure"])


def read_bookmarks(pdf: pdfium.PdfDocument) -> dict[int, tuple[OutlineEntry, ...]]:
    """By the number of the page that each leads to."""
    by_page: dict[int, list[OutlineEntry]] = defaultdict(list)
    for bookmark in islice(pdf.get_toc(), _MOST_BOOKMARKS):
        target = raw.FPDFBookmark_GetDest(pdf, bookmark)
        index = raw.FPDFDest_GetDestPageIndex(pdf, target) if target else -1
        title = _tidied(read_string(partial(raw.FPDFBookmark_GetTitle, bookmark)))
        if index >= 0 and title:
            by_page[index + 1].append(OutlineEntry(title, bookmark.level + 1))
    return {number: tuple(entries) for number, entries in by_page.items()}


def read_tagged_headings(page: pdfium.PdfPage) -> tuple[OutlineEntry, ...]:
    with top_elements(page) as roots:
        headings = [heading for root in roots for heading in _headings(root, 0)]
    if not headings:
        return ()
    texts = _marked_text(page, {mark for _, marks in headings for mark in marks})
    titles = [(" ".join(texts[mark] for mark in marks), level) for level, marks in headings]
    return tuple(OutlineEntry(_tidied(title), level) for title, level in titles if title.strip())


def _headings(element: Any, depth: int) -> Iterator[tuple[int, list[int]]]:
    """The level and the marked-content identifiers of each."""
    role = role_of(element)
    if heading := _HEADING_ROLE.fullmatch(role):
        yield int(heading[1]), [mark for mark in marks_of(element) if mark >= 0]
    elif depth < MAX_DEPTH and role not in _WITHOUT_HEADINGS:
        for child in filter(None, children_of(element)):
            yield from _headings(child, depth + 1)


def _marked_text(page: pdfium.PdfPage, marks: set[int]) -> dict[int, str]:
    texts: dict[int, str] = defaultdict(str)
    with closing(page.get_textpage()) as textpage:
        for text in page.get_objects([raw.FPDF_PAGEOBJ_TEXT], max_depth=1):
            if (mark := raw.FPDFPageObj_GetMarkedContentID(text)) in marks:
                texts[mark] += _text_of(text, textpage)
    return texts


def _text_of(text: pdfium.PdfObject, textpage: pdfium.PdfTextPage) -> str:
    def fill(buffer: Any, size: int) -> int:
        wide = ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR))
        return int(raw.FPDFTextObj_GetText(text, textpage, wide, size))

    return read_string(fill)


def _tidied(title: str) -> str:
    return " ".join(title.split())[:_LONGEST_TITLE]
