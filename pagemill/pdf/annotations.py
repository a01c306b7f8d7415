"""What annotations add to a page: form values, stamps, notes, links, strikes and redactions."""

import ctypes
import textwrap
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from typing import Any, get_args

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from pagemill.document.geometry import Box, Word
from pagemill.pdf.objects import around, read_string
from pagemill.pdf.sheet import Annotation, AnnotationKind, Sheet

_UNSEEN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
# The kinds whose `Contents` is a reader's comment. That of the others describes or repeats them.
_MARKUP = "TEXT", "HIGHLIGHT", "UNDERLINE", "SQUIGGLY", "STRIKEOUT", "CARET"
_SHAPES = "LINE", "SQUARE", "CIRCLE", "POLYGON", "POLYLINE", "INK"
_COMMENTED = frozenset(getattr(raw, f"FPDF_ANNOT_{name}") for name in _MARKUP + _SHAPES)

_TOUCHING = 0.25  # of a bar's height, by which it may reach into the line above or below


def each_annotation(page: pdfium.PdfPage) -> Iterator[Any]:
    """A handle is good until the next is asked for."""
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        if annotation := raw.FPDFPage_GetAnnot(page, index):
            try:
                yield annotation
            finally:
                raw.FPDFPage_CloseAnnot(annotation)


def find_annotations(page: pdfium.PdfPage) -> list[Annotation]:
    """Kind by kind, in PDF coordinates."""
    shown = (x for x in each_annotation(page) if not raw.FPDFAnnot_GetFlags(x) & _UNSEEN)
    found = [part for annotation in shown for part in _read(page, annotation)]
    return sorted(found, key=lambda part: get_args(AnnotationKind).index(part.kind))


def box_of(annotation: Any) -> Box:
    rect = raw.FS_RECTF()
    raw.FPDFAnnot_GetRect(annotation, rect)
    return around([(rect.left, rect.bottom), (rect.right, rect.top)])


def _read(page: pdfium.PdfPage, annotation: Any) -> Iterator[Annotation]:
    subtype = raw.FPDFAnnot_GetSubtype(annotation)
    if subtype == raw.FPDF_ANNOT_STRIKEOUT:
        yield from (Annotation(*box.rect, "strike", "") for box in _quadrilaterals(annotation))
    if subtype == raw.FPDF_ANNOT_LINK and (uri := _uri(page, annotation)):
        yield from (Annotation(*box.rect, "link", uri) for box in _quadrilaterals(annotation))
    kind, text = _kind_and_text(page, annotation, subtype)
    if text.strip():
        is_drawn = kind != "note" and bool(_appearance(annotation).strip()) and text not in "☐☒"
        yield Annotation(*box_of(annotation).rect, kind, text.strip(), is_drawn)


def _kind_and_text(
    page: pdfium.PdfPage, annotation: Any, subtype: int
) -> tuple[AnnotationKind, str]:
    if subtype == raw.FPDF_ANNOT_WIDGET:
        return "field", _value(page, annotation)
    if subtype == raw.FPDF_ANNOT_FREETEXT:
        return "typed", _contents(annotation) or _appearance(annotation)
    if subtype == raw.FPDF_ANNOT_STAMP:
        return "stamp", _appearance(annotation) or _contents(annotation)
    return "note", _contents(annotation) if subtype in _COMMENTED else ""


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


def _quadrilaterals(annotation: Any) -> list[Box]:
    """One for each line that it covers, or else its rectangle."""
    boxes, q = [], raw.FS_QUADPOINTSF()
    for index in range(raw.FPDFAnnot_CountAttachmentPoints(annotation)):
        if raw.FPDFAnnot_GetAttachmentPoints(annotation, index, q):
            boxes.append(around([(q.x1, q.y1), (q.x2, q.y2), (q.x3, q.y3), (q.x4, q.y4)]))
    return boxes or [box_of(annotation)]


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
    bars = _quadrilaterals(mark)
    left, bottom, right, top = Box.around(bars).rect
    raw.FPDFAnnot_SetRect(mark, raw.FS_RECTF(left, top, right, bottom))
    raw.FPDFAnnot_SetFlags(mark, raw.FPDF_ANNOT_FLAG_PRINT)
    fills = (f"{bar.x0:f} {bar.y0:f} {bar.width:f} {bar.height:f} re f" for bar in bars)
    drawing = ctypes.create_string_buffer(" ".join(["0 g", *fills, "\0"]).encode("utf-16-le"))
    normal = raw.FPDF_ANNOT_APPEARANCEMODE_NORMAL
    raw.FPDFAnnot_SetAP(mark, normal, ctypes.cast(drawing, raw.FPDF_WIDESTRING))
    return bars


def _hide_if_under(annotation: Any, bars: list[Box]) -> None:
    box = box_of(annotation)
    if any(bar.gap(box) < -_TOUCHING * min(bar.width, bar.height, box.height) for bar in bars):
        raw.FPDFAnnot_SetFlags(annotation, raw.FPDF_ANNOT_FLAG_HIDDEN)


def with_annotations(sheet: Sheet, annotations: list[Annotation]) -> Sheet:
    """With what is filled in as words, and what is stamped and noted as notes."""
    # What is typed over the page's own words would be spliced into their sentences.
    typed = [x for x in annotations if x.kind == "typed"]
    letters = [word for word in sheet.words if word.text.isalpha()] if typed else []
    over = [x for x in typed if sum(map(x.holds, letters)) > 1]
    notes = [x for x in annotations if x.kind in ("stamp", "note")]
    values = [x for x in annotations if x.kind in ("field", "typed") and x not in over]
    words = [word for value in values for word in _as_words(value, sheet.words)]
    return replace(sheet, words=sheet.words + words, notes=notes + over)


def _as_words(box: Annotation, printed: list[Word]) -> Iterator[Word]:
    """A word for each line of a value."""
    size = min(max(0.8 * box.height, 4), 9)
    nearest = min(printed, key=lambda w: abs(w.x1 - box.x0) + 9 * abs(w.y - box.y), default=None)
    lines = [" ".join(box.text.split())]
    if box.height > 3 * size:
        lines = textwrap.wrap(box.text, max(int(2 * box.width / size), 10))
    step = min(1.2 * size, box.height / len(lines))
    for row, text in enumerate(lines):
        base = box.y + 0.3 * size if box.height <= 3 * size else box.y0 + (row + 1) * step
        if nearest and len(lines) == 1 and abs(nearest.base - base) < 0.7 * size:
            base = nearest.base
        right = box.x0 + min(max(box.width - 1, 2), 0.5 * size * len(text))
        yield Word.on_baseline(text, box.x0 + 1, right, base, size, nearest.order if nearest else 0)
