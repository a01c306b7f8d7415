"""What annotations add to a page: form values, stamps, notes, links, strikes and redactions."""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from pagemill.document.geometry import Box, Rect
from pagemill.pdf.objects import around, read_string

_UNSEEN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
# The kinds whose `Contents` is a reader's comment. That of the others describes or repeats them.
_MARKUP = "TEXT", "HIGHLIGHT", "UNDERLINE", "SQUIGGLY", "STRIKEOUT", "CARET"
_SHAPES = "LINE", "SQUARE", "CIRCLE", "POLYGON", "POLYLINE", "INK"
_COMMENTED = frozenset(getattr(raw, f"FPDF_ANNOT_{name}") for name in _MARKUP + _SHAPES)

_TOUCHING = 0.25  # of a bar's height, by which it may reach into the line above or below


@dataclass(slots=True)
class Annotations:
    """In PDF coordinates."""

    fields: list[tuple[str, Rect]] = field(default_factory=list)  # the values of form fields
    typed: list[tuple[str, Rect]] = field(default_factory=list)  # text typed onto the page
    stamps: list[tuple[str, Rect]] = field(default_factory=list)
    notes: list[tuple[str, Rect]] = field(default_factory=list)
    links: list[tuple[str, Rect]] = field(default_factory=list)
    strike_outs: list[Rect] = field(default_factory=list)
    drawn: set[Rect] = field(default_factory=set)  # those whose text has an appearance of its own

    @property
    def texts(self) -> tuple[list[tuple[str, Rect]], ...]:
        return self.fields, self.typed, self.stamps, self.notes, self.links

    @property
    def boxes(self) -> list[Rect]:
        """Of those whose text stands on the page, as a comment's and a link's does not."""
        return [rect for _, rect in self.fields + self.typed + self.stamps]

    def without(self, is_hidden: Callable[[Rect], bool]) -> "Annotations":
        fields, typed, stamps, notes, links = (
            [(text, rect) for text, rect in found if not is_hidden(rect)] for found in self.texts
        )
        return replace(self, fields=fields, typed=typed, stamps=stamps, notes=notes, links=links)


def each_annotation(page: pdfium.PdfPage) -> Iterator[Any]:
    """A handle is good until the next is asked for."""
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        if annotation := raw.FPDFPage_GetAnnot(page, index):
            try:
                yield annotation
            finally:
                raw.FPDFPage_CloseAnnot(annotation)


def find_annotations(page: pdfium.PdfPage) -> Annotations:
    found = Annotations()
    for annotation in each_annotation(page):
        if not raw.FPDFAnnot_GetFlags(annotation) & _UNSEEN:
            _add(found, page, annotation)
    return found


def rect_of(annotation: Any) -> Rect:
    box = raw.FS_RECTF()
    raw.FPDFAnnot_GetRect(annotation, box)
    return around([(box.left, box.bottom), (box.right, box.top)])


def _add(found: Annotations, page: pdfium.PdfPage, annotation: Any) -> None:
    rect, subtype = rect_of(annotation), raw.FPDFAnnot_GetSubtype(annotation)
    if subtype == raw.FPDF_ANNOT_STRIKEOUT:
        found.strike_outs += _quadrilaterals(annotation)
    if subtype == raw.FPDF_ANNOT_LINK:
        if uri := _uri(page, annotation):
            found.links += [(uri, part) for part in _quadrilaterals(annotation)]
        return
    if subtype == raw.FPDF_ANNOT_WIDGET:
        kept, text = found.fields, _value(page, annotation)
    elif subtype == raw.FPDF_ANNOT_FREETEXT:
        kept, text = found.typed, _contents(annotation) or _appearance(annotation)
    elif subtype == raw.FPDF_ANNOT_STAMP:
        kept, text = found.stamps, _appearance(annotation) or _contents(annotation)
    else:
        kept, text = found.notes, _contents(annotation) if subtype in _COMMENTED else ""
    if text.strip():
        kept.append((text.strip(), rect))
        if kept is not found.notes and _appearance(annotation).strip() and text not in "☐☒":
            found.drawn.add(rect)


def _contents(annotation: Any) -> str:
    return read_string(raw.FPDFAnnot_GetStringValue, annotation, b"Contents")


def _appearance(annotation: Any) -> str:
    """The text that is drawn for it. PDFium reads only a page's text, so a page borrows it."""
    count = raw.FPDFAnnot_GetObjectCount(annotation)
    objects = [raw.FPDFAnnot_GetObject(annotation, index) for index in range(count)]
    with closing(pdfium.PdfDocument.new()) as scratch:
        page = scratch.new_page(1000, 1000)
        try:
            for handle in objects:
                raw.FPDFPage_InsertObject(page, handle)
            with closing(page.get_textpage()) as textpage:
                return str(textpage.get_text_range()).replace("\ufffe", "-")
        finally:
            for handle in objects:  # they stay the annotation's, which frees them
                raw.FPDFPage_RemoveObject(page, handle)


def _uri(page: pdfium.PdfPage, annotation: Any) -> str:
    action = raw.FPDFLink_GetAction(raw.FPDFAnnot_GetLink(annotation))
    if not action or raw.FPDFAction_GetType(action) != raw.PDFACTION_URI:
        return ""
    buffer = ctypes.create_string_buffer(raw.FPDFAction_GetURIPath(page.pdf, action, None, 0))
    raw.FPDFAction_GetURIPath(page.pdf, action, buffer, len(buffer))
    return buffer.value.decode(errors="replace").strip()


def _quadrilaterals(annotation: Any) -> list[Rect]:
    """One for each line that it covers, or else its rectangle."""
    rects, q = [], raw.FS_QUADPOINTSF()
    for index in range(raw.FPDFAnnot_CountAttachmentPoints(annotation)):
        if raw.FPDFAnnot_GetAttachmentPoints(annotation, index, q):
            rects.append(around([(q.x1, q.y1), (q.x2, q.y2), (q.x3, q.y3), (q.x4, q.y4)]))
    return rects or [rect_of(annotation)]


def _value(page: pdfium.PdfPage, annotation: Any) -> str:
    form = page.formenv
    if not form:  # the file has widgets, but declares no form
        return read_string(raw.FPDFAnnot_GetStringValue, annotation, b"V")
    kind = raw.FPDFAnnot_GetFormFieldType(form, annotation)
    if kind in (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON):
        return "☒" if raw.FPDFAnnot_IsChecked(form, annotation) else "☐"
    is_password = (
        raw.FPDFAnnot_GetFormFieldFlags(form, annotation) & raw.FPDF_FORMFLAG_TEXT_PASSWORD
    )
    if kind in (raw.FPDF_FORMFIELD_PUSHBUTTON, raw.FPDF_FORMFIELD_SIGNATURE) or is_password:
        return ""
    return read_string(raw.FPDFAnnot_GetFormFieldValue, form, annotation)


def black_out_marks(page: pdfium.PdfPage) -> None:
    """Draws redaction marks as the bars that they would be if they had been applied.

    Only the open document changes, and every picture of the page then has the bars: the one that a
    model is sent, the one that OCR reads, and the viewer's.
    """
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
    bars = [Box(*rect) for rect in _quadrilaterals(mark)]
    left, bottom, right, top = Box.around(bars).rect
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
