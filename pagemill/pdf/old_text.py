"""Takes a page's own text out of a searchable copy: removed if it is unseen, or else muted."""

from contextlib import closing
from typing import NamedTuple

import pikepdf
import pikepdf.sanitize
import pypdfium2 as pdfium
import pypdfium2.raw as raw
from pikepdf import Array, Dictionary, Name, Object, Operator, Page, Pdf, Stream

from pagemill.errors import DocumentError
from pagemill.pdf.pdf_file import render
from pagemill.pdf.textlayer import TextLayer

_SHOWS_TEXT = ("Tj", "TJ", "'", '"')
_PLACES_TEXT = ("BT", "Td", "TD", "Tm", "T*", "'", '"')
_INVISIBLE = 3  # a text rendering mode. The higher ones clip
_MUTE, _UNMUTE = b"/Span << /ActualText ( ) >> BDC\n", b"\nEMC"
_ENCODING = ("/Length", "/Filter", "/DecodeParms")

Instruction = tuple[list[Object], Operator]


class _Content(NamedTuple):
    data: bytes
    resources: Dictionary


def count_covering_images(page: pdfium.PdfPage) -> int:
    """All of a scan's images, if the text that is painted before the last of them does not show."""
    kinds = raw.FPDF_PAGEOBJ_TEXT, raw.FPDF_PAGEOBJ_IMAGE
    objects = list(page.get_objects(kinds))
    images = [at for at, each in enumerate(objects) if each.type == raw.FPDF_PAGEOBJ_IMAGE]
    under = [each for each in objects[: max(images, default=0)] if each.type == kinds[0]]
    if all(raw.FPDFTextObj_GetTextRenderMode(text) == _INVISIBLE for text in under):
        return 0
    with closing(TextLayer(page)) as layer:
        if not layer.is_scan:
            return 0
    scale = 1000 / max(page.get_size())
    shown = render(page, scale)
    for text in under:
        raw.FPDFPageObj_SetIsActive(text, False)
    return len(images) if shown.tobytes() == render(page, scale).tobytes() else 0


class OldText:
    """A form XObject is copied and not changed, since pages that stay as they are may use it."""

    def __init__(self, pdf: Pdf) -> None:
        self._pdf = pdf
        self._copies: dict[tuple[object, ...], Object] = {}  # by the form and how it is drawn
        self._replaced: dict[tuple[int, int], Object] = {}
        self._pages: set[tuple[int, int]] = set()
        self._mutes, self._images_to_come = False, 0

    def take_out(self, page: Page, covering_images: int, *, mute: bool) -> None:
        """Text that shows must stay. With `mute` it is marked as standing for a space."""
        self._mutes, self._images_to_come = mute, covering_images
        if content := self._cleaned(page, page.resources, 0, ()):
            page.obj.Contents = self._pdf.make_stream(content.data)
            page.obj.Resources = content.resources
            self._pages.add(page.obj.objgen)

    def remove_traces(self) -> None:
        """Tags, a search index and other pages' resources can all hold what was taken out."""
        if self._pages:
            self._clean_tags(self._pdf.Root.get("/StructTreeRoot"), None, set())
            pikepdf.sanitize.remove_search_index(self._pdf)
        if self._replaced:
            self._pdf.remove_unreferenced_resources()

    def _cleaned(
        self, source: Page | Object, resources: Object, mode: int, within: tuple[object, ...]
    ) -> _Content | None:
        """None if it needs no change. `mode` is the text's at its start."""
        listed = dict(resources.get("/XObject") or {})
        objects = {name: each for name, each in listed.items() if not _is_form(each)}
        kept: list[Instruction | pikepdf.ContentStreamInlineImage] = []
        modes, is_changed, follows_removed = [mode], False, False
        for instruction in pikepdf.parse_content_stream(source):
            if isinstance(instruction, pikepdf.ContentStreamInlineImage):
                self._images_to_come -= 1
                kept.append(instruction)
                continue
            operands, operator = list(instruction.operands), str(instruction.operator)
            follows_removed &= operator not in _PLACES_TEXT
            if operator == "q":
                modes.append(modes[-1])
            elif operator == "Q" and len(modes) > 1:
                modes.pop()
            elif operator == "Tr" and operands:
                modes[-1] = int(operands[0])
            elif operator == "Do" and operands and (name := str(operands[0])) in listed:
                drawn = self._drawn(listed[name], resources, modes[-1], within)
                is_changed |= drawn.objgen != listed[name].objgen
                while objects.setdefault(name, drawn).objgen != drawn.objgen:
                    name += "+"  # it is drawn again, in another mode
                operands = [Name(name)]
            elif operator in _SHOWS_TEXT:
                is_covered = self._images_to_come > 0 and modes[-1] < _INVISIBLE
                if is_covered or modes[-1] == _INVISIBLE:
                    operands = _without_text(operator, operands)
                    is_changed = follows_removed = True
                elif follows_removed:
                    raise DocumentError(
                        "its invisible text cannot be removed: drawn text would move"
                    )
                is_changed |= self._mutes
            kept.append((operands, instruction.operator))
        if not is_changed:
            return None
        _remove_actual_text(kept, resources)
        data = pikepdf.unparse_content_stream(kept)
        resources = Dictionary({**dict(resources), "/XObject": Dictionary(objects)})
        return _Content(_MUTE + data + _UNMUTE if self._mutes else data, resources)

    def _drawn(self, form: Object, outer: Object, mode: int, within: tuple[object, ...]) -> Object:
        """What to draw in an XObject's place. A mark around a form does not reach into it."""
        if not _is_form(form):
            self._images_to_come -= 1
            return form
        if form.objgen in within:
            return form
        key = form.objgen, mode, self._mutes
        is_shareable = self._images_to_come <= 0 and "/Resources" in form
        if is_shareable and key in self._copies:
            return self._copies[key]
        resources = form.get("/Resources") or outer
        content = self._cleaned(form, resources, mode, (*within, form.objgen))
        if not content and "/Resources" not in form:  # the page's lose the forms that it lists
            content = _Content(form.read_bytes(), Dictionary(dict(resources)))
        copy = form
        if content:
            entries = {name: value for name, value in form.items() if name not in _ENCODING}
            copy = self._pdf.make_stream(content.data, entries | {"/Resources": content.resources})
            self._replaced[form.objgen] = copy
        if is_shareable:
            self._copies[key] = copy
        return copy

    def _clean_tags(self, node: object, page: Object | None, seen: set[tuple[int, int]]) -> bool:
        """Gives whether the tag has content on a page that was changed."""
        if isinstance(node, Array | Dictionary) and node.is_indirect:
            if node.objgen in seen:
                return False
            seen.add(node.objgen)
        if isinstance(node, Array):
            return sum(self._clean_tags(kid, page, seen) for kid in node) > 0
        if not isinstance(node, Dictionary):
            return page is not None and page.objgen in self._pages
        is_changed = self._clean_tags(node.get("/K"), node.get("/Pg", page), seen)
        if is_changed and "/ActualText" in node:
            del node.ActualText
        if is_changed and "/Stm" in node:
            node.Stm = self._replaced.get(node.Stm.objgen, node.Stm)
        return is_changed


def _is_form(xobject: object) -> bool:
    return isinstance(xobject, Stream) and xobject.get("/Subtype") == Name.Form


def _without_text(operator: str, operands: list[Object]) -> list[Object]:
    """The operator stays, as it may also move to the next line and set the spacing."""
    return [*operands[:-1], Array() if operator == "TJ" else pikepdf.String("")]


def _remove_actual_text(
    instructions: list[Instruction | pikepdf.ContentStreamInlineImage], resources: Object
) -> None:
    named = resources.get("/Properties") or Dictionary()
    for each in instructions:
        if isinstance(each, tuple) and str(each[1]) == "BDC" and each[0]:
            mark = named.get(each[0][-1]) if isinstance(each[0][-1], Name) else each[0][-1]
            if isinstance(mark, Dictionary) and "/ActualText" in mark:
                del mark.ActualText
