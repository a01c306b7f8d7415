"""What a PDF declares of its structure: bookmarks, and the headings and tables of its tags."""

import ctypes
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import islice
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from pagemill.document.blocks import TablePart
from pagemill.document.geometry import Box
from pagemill.document.page import OutlineEntry
from pagemill.pdf.objects import read_string
from pagemill.pdf.sheet import TaggedCell, TaggedTable

_MOST_BOOKMARKS = 20_000
_LONGEST_TITLE = 300  # characters
_HEADING_ROLE = re.compile("H([1-6])")
_WITHOUT_HEADINGS = frozenset(["P", "Table", "L", "TOC", "Figure"])

_MAX_SPAN = 1000
_ROW_GROUPS = ("THead", "TBody", "TFoot")
_MAX_DEPTH = 24


def read_bookmarks(pdf: pdfium.PdfDocument) -> dict[int, tuple[OutlineEntry, ...]]:
    """By the number of the page that each leads to."""
    by_page: dict[int, list[OutlineEntry]] = defaultdict(list)
    for bookmark in islice(pdf.get_toc(), _MOST_BOOKMARKS):
        target = raw.FPDFBookmark_GetDest(pdf, bookmark)
        index = raw.FPDFDest_GetDestPageIndex(pdf, target) if target else -1
        title = _tidied(read_string(raw.FPDFBookmark_GetTitle, bookmark))
        if index >= 0 and title:
            by_page[index + 1].append(OutlineEntry(title, bookmark.level + 1))
    return {number: tuple(entries) for number, entries in by_page.items()}


def read_tagged_headings(page: pdfium.PdfPage) -> tuple[OutlineEntry, ...]:
    with _top_elements(page) as roots:
        headings = [heading for root in roots for heading in _headings(root, 0)]
    if not headings:
        return ()
    texts = _marked_text(page)
    with closing(page.get_textpage()) as textpage:
        titles = [
            (" ".join("".join(_text_of(x, textpage) for x in texts[at]) for at in marks), level)
            for level, marks in headings
        ]
    return tuple(OutlineEntry(_tidied(title), level) for title, level in titles if title.strip())


def _headings(element: Any, depth: int) -> Iterator[tuple[int, list[int]]]:
    """The level and the marked-content identifiers of each."""
    role = _role(element)
    if heading := _HEADING_ROLE.fullmatch(role):
        yield int(heading[1]), [mark for mark in _marks(element) if mark >= 0]
    elif depth < _MAX_DEPTH and role not in _WITHOUT_HEADINGS:
        for child in filter(None, _children(element)):
            yield from _headings(child, depth + 1)


def _text_of(text: pdfium.PdfObject, textpage: pdfium.PdfTextPage) -> str:
    def fill(buffer: Any, size: int) -> int:
        wide = ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR))
        return int(raw.FPDFTextObj_GetText(text, textpage, wide, size))

    return read_string(fill)


def _tidied(title: str) -> str:
    return " ".join(title.split())[:_LONGEST_TITLE]


def find_tagged_tables(page: pdfium.PdfPage, place: Callable[[Box], Box]) -> list[TaggedTable]:
    """`place` takes a box from PDF coordinates to the sheet's."""
    with _top_elements(page) as roots:
        tables = [table for root in roots for table in _tables(root, 0)]
        texts = _marked_text(page) if tables else {}
        boxes = {mark: [place(Box(*x.get_bounds())) for x in own] for mark, own in texts.items()}
        return [
            TaggedTable([[_cell(x, boxes) for x in _children(row)] for row in rows], _part(table))
            for table in tables
            if (rows := list(_rows(table)))
        ]


def _tables(element: Any, depth: int) -> list[Any]:
    """The innermost ones: a table that holds another only lays out the page."""
    children = filter(None, _children(element)) if depth < _MAX_DEPTH else ()
    inner = [table for child in children for table in _tables(child, depth + 1)]
    return inner or ([element] if _role(element) == "Table" else [])


def _rows(table: Any) -> Iterator[Any]:
    for child in filter(None, _children(table)):
        members = _children(child) if _role(child) in _ROW_GROUPS else [child]
        yield from (row for row in members if row and _role(row) == "TR")


def _part(table: Any) -> TablePart | None:
    """By the rows of its body, since each page may repeat the head."""
    children = _children(table)
    rows = next((_children(x) for x in children if x and _role(x) == "TBody"), children)
    here = [at for at, row in enumerate(rows) if row]
    is_part = here and (here[0] or here[-1] < len(rows) - 1)
    return TablePart(here[0], here[-1], len(rows)) if is_part else None


def _cell(element: Any, boxes: dict[int, list[Box]]) -> TaggedCell:
    if not element:
        return TaggedCell([])
    text = [box for mark in _marks(element) for box in boxes.get(mark, ())]
    spans = _span(element, b"RowSpan"), _span(element, b"ColSpan")
    roles = [child and _role(child) for child in _children(element)]
    return TaggedCell(text, *spans, _role(element) == "TH", is_one_paragraph=roles == ["P"])


def _span(element: Any, name: bytes) -> int:
    number = ctypes.c_float()
    for index in range(raw.FPDF_StructElement_GetAttributeCount(element)):
        attributes = raw.FPDF_StructElement_GetAttributeAtIndex(element, index)
        value = raw.FPDF_StructElement_Attr_GetValue(attributes, name)
        if value and raw.FPDF_StructElement_Attr_GetNumberValue(value, number):
            return int(min(max(number.value, 1), _MAX_SPAN))
    return 1


@contextmanager
def _top_elements(page: pdfium.PdfPage) -> Iterator[list[Any]]:
    tree = raw.FPDF_StructTree_GetForPage(page)
    if not tree:
        yield []
        return
    try:
        count = raw.FPDF_StructTree_CountChildren(tree)
        roots = (raw.FPDF_StructTree_GetChildAtIndex(tree, index) for index in range(count))
        yield list(filter(None, roots))
    finally:
        raw.FPDF_StructTree_Close(tree)


def _children(element: Any) -> list[Any]:
    """PDFium gives a null for each child that has nothing on this page."""
    count = raw.FPDF_StructElement_CountChildren(element)
    return [raw.FPDF_StructElement_GetChildAtIndex(element, index) for index in range(count)]


def _role(element: Any) -> str:
    return read_string(raw.FPDF_StructElement_GetType, element)


def _marks(element: Any, depth: int = 0) -> Iterator[int]:
    """The marked-content identifiers of all that it holds."""
    for index, child in enumerate(_children(element)):
        if not child:
            yield raw.FPDF_StructElement_GetChildMarkedContentID(element, index)
        elif depth < _MAX_DEPTH:
            yield from _marks(child, depth + 1)


def _marked_text(page: pdfium.PdfPage) -> dict[int, list[pdfium.PdfObject]]:
    """The page's text objects, by their marked-content identifiers."""
    texts: dict[int, list[pdfium.PdfObject]] = defaultdict(list)
    for text in page.get_objects([raw.FPDF_PAGEOBJ_TEXT], max_depth=1):
        if (mark := raw.FPDFPageObj_GetMarkedContentID(text)) >= 0:
            texts[mark].append(text)
    return texts
