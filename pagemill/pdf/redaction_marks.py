"""Draws a page's redaction marks as the bars that they would be if they had been applied.

Only the open document changes, and every picture of the page then has the bars: the one that a
model is sent, the one that OCR reads, and the viewer's.
"""

import ctypes
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from pagemill.document.geometry import Box, hull
from pagemill.pdf.annotations import each_annotation, quadrilaterals, rect_of

_TOUCHING = 0.25  # of a bar's height, by which it may reach into the line above or below


def black_out_marks(page: pdfium.PdfPage) -> None:
    bars: list[Box] = []
    for annotation in each_annotation(page):
        if raw.FPDFAnnot_GetSubtype(annotation) == raw.FPDF_ANNOT_REDACT:
            bars += _black_out(annotation)
        elif bars:  # it would be drawn over them
            _hide_if_under(annotation, bars)
    for annotation in each_annotation(page) if bars else ():
        if raw.FPDFAnnot_GetSubtype(annotation) == raw.FPDF_ANNOT_WIDGET:  # always drawn last
            _hide_if_under(annotation, bars)


def _black_out(mark: Any) -> list[Box]:
    bars = [Box(*rect) for rect in quadrilaterals(mark)]
    left, bottom, right, top = hull(bars)
    raw.FPDFAnnot_SetRect(mark, raw.FS_RECTF(left, top, right, bottom))
    raw.FPDFAnnot_SetFlags(mark, raw.FPDF_ANNOT_FLAG_PRINT)
    fills = (f"{bar.x0:f} {bar.y0:f} {bar.width:f} {bar.height:f} re f" for bar in bars)
    drawing = ctypes.create_string_buffer(" ".join(["0 g", *fills, "\0"]).encode("utf-16-le"))
    normal = raw.FPDF_ANNOT_APPEARANCEMODE_NORMAL
    raw.FPDFAnnot_SetAP(mark, normal, ctypes.cast(drawing, raw.FPDF_WIDESTRING))
    return bars


def _hide_if_under(annotation: Any, bars: list[Box]) -> None:
    box = Box(*rect_of(annotation))
    if any(bar.gap(box) < -_TOUCHING * min(bar.width, bar.height, box.height) for bar in bars):
        raw.FPDFAnnot_SetFlags(annotation, raw.FPDF_ANNOT_FLAG_HIDDEN)
