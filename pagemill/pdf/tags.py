"""Walks the part of a tagged PDF's structure tree that belongs to one page."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

MAX_DEPTH = 24


@contextmanager
def top_elements(page: pdfium.PdfPage) -> Iterator[list[Any]]:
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


def children_of(element: Any) -> list[Any]:
    """PDFium gives a null for each child that has nothing on this page."""
    count = raw.FPDF_StructElement_CountChildren(element)
    return [raw.FPDF_StructElement_GetChildAtIndex(element, index) for index in range(count)]


def role_of(element: Any) -> str:
    name = (ctypes.c_ushort * 16)()
    raw.FPDF_StructElement_GetType(element, name, ctypes.sizeof(name))
    return bytes(name).decode("utf-16-le", "ignore").rstrip("\0")


def marks_of(element: Any, depth: int = 0) -> Iterator[int]:
    """The marked-content identifiers of all that it holds."""
    for index, child in enumerate(children_of(element)):
        if not child:
            yield raw.FPDF_StructElement_GetChildMarkedContentID(element, index)
        elif depth < MAX_DEPTH:
            yield from marks_of(child, depth + 1)
