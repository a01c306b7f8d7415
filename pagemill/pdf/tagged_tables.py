"""The tables that a tagged PDF declares on a page: rows of cells, and where their text is."""

import ctypes
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from pagemill.document.geometry import Box, Rect, TaggedCell, TaggedTable
from pagemill.pdf.tags import MAX_DEPTH, children_of, marks_of, role_of, top_elements

_MAX_SPAN = 1000
_ROW_GROUPS = ("THead", "TBody", "TFoot")


def find_tagged_tables(page: pdfium.PdfPage, place: Callable[[Rect], Rect]) -> list[TaggedTable]:
    """`place` takes a rectangle from PDF coordinates to the sheet's."""
    with top_elements(page) as roots:
        tables = [table for root in roots for table in _tables(root, 0)]
        boxes = _marked_text(page, place) if tables else {}
        return [
            [[_cell(cell, boxes) for cell in children_of(row)] for row in _rows(table)]
            for table in tables
        ]


def _tables(element: Any, depth: int) -> list[Any]:
    """The innermost ones: a table that holds another only lays out the page."""
    children = filter(None, children_of(element)) if depth < MAX_DEPTH else ()
    inner = [table for child in children for table in _tables(child, depth + 1)]
    return inner or ([element] if role_of(element) == "Table" else [])


def _rows(table: Any) -> Iterator[Any]:
    for child in filter(None, children_of(table)):
        members = children_of(child) if role_of(child) in _ROW_GROUPS else [child]
        yield from (row for row in members if row and role_of(row) == "TR")


def _cell(element: Any, boxes: dict[int, list[Box]]) -> TaggedCell:
    if not element:
        return TaggedCell([])
    text = [box for mark in marks_of(element) for box in boxes.get(mark, ())]
    spans = _span(element, b"RowSpan"), _span(element, b"ColSpan")
    return TaggedCell(text, *spans, is_header=role_of(element) == "TH")


def _span(element: Any, name: bytes) -> int:
    number = ctypes.c_float()
    for index in range(raw.FPDF_StructElement_GetAttributeCount(element)):
        attributes = raw.FPDF_StructElement_GetAttributeAtIndex(element, index)
        value = raw.FPDF_StructElement_Attr_GetValue(attributes, name)
        if value and raw.FPDF_StructElement_Attr_GetNumberValue(value, number):
            return int(min(max(number.value, 1), _MAX_SPAN))
    return 1


def _marked_text(page: pdfium.PdfPage, place: Callable[[Rect], Rect]) -> dict[int, list[Box]]:
    """The boxes of the page's text objects, by their marked-content identifiers."""
    boxes: dict[int, list[Box]] = defaultdict(list)
    for text in page.get_objects([raw.FPDF_PAGEOBJ_TEXT], max_depth=1):
        if (mark := raw.FPDFPageObj_GetMarkedContentID(text)) >= 0:
            boxes[mark].append(Box(*place(text.get_bounds())))
    return boxes
