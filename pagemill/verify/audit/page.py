"""All four checks, in order, for a page that is read from its text layer."""

from collections.abc import Sequence
from functools import cached_property

from msgspec.structs import replace

from pagemill.document import Reading
from pagemill.document.geometry import Box, Sheet
from pagemill.layout.escaping import escape
from pagemill.layout.levelling import levelled
from pagemill.layout.reading import displayed_box, to_reading
from pagemill.ocr.pictures import with_captioned_pictures
from pagemill.pdf.textlayer import TextLayer
from pagemill.verify.audit.doubt import Doubt, with_doubts
from pagemill.verify.audit.layer import AuditedLayer, audit_layer
from pagemill.verify.audit.output import check_output
from pagemill.verify.audit.placing import insert, merge, without_false_headings
from pagemill.verify.audit.visible import VisibleLayer
from pagemill.verify.audit.writing import Backdrop, Passage


def read_layer(
    visible: VisibleLayer, languages: Sequence[str], *, keep_margins: bool, only_plain: bool = False
) -> Reading | None:
    """None if the page needs a model and is to be read `only_plain`, or if it shows no text."""
    from pagemill.verify.routing import needs_model

    audit = PageAudit(visible.layer, languages, visible)
    if only_plain and needs_model(audit):
        return None
    reading = audit.reading(keep_margins=keep_margins)
    # If all of its text was hidden, its pixels say whether it is blank.
    return reading if reading.blocks or reading.margin_blocks else None


class PageAudit:
    """Owns what the checks found on one page. Each runs when it is first needed, and once."""

    def __init__(
        self, layer: TextLayer, languages: Sequence[str] = (), visible: VisibleLayer | None = None
    ) -> None:
        self.layer, self._languages = layer, languages
        self._visible = visible or VisibleLayer(layer)

    @cached_property
    def audited(self) -> AuditedLayer:
        return audit_layer(self.layer, visible=self._visible)

    @property
    def has_unexplained_writing(self) -> bool:
        """Whether the page shows writing, other than a logo, that its layer lacks."""
        if self._backdrop and self._backdrop.has_much_writing:
            return True
        return any(not passage.is_logo for passage in self._passages)

    def reading(self, *, keep_margins: bool) -> Reading:
        if self.layer.is_scan:
            sheet = with_captioned_pictures(self.audited.sheet, self.layer, self._visible.page)
            return _checked(levelled(self._visible.with_redactions(sheet)), keep_margins)
        sheet, overlays, logos = merge(self.audited.sheet, self._passages, self._explained)
        sheet = self._visible.with_redactions(sheet)
        reading = _checked(sheet, keep_margins)
        blocks = without_false_headings(reading.blocks, self._passages, sheet)
        if keep_margins:
            overlays += [replace(logo, text=escape(logo.text)) for logo in logos]
        for block in overlays:
            blocks = insert(blocks, block, sheet.rotation)
        doubts = list(self.audited.doubts)
        for passage in self._passages:
            if passage.doubt:
                reason = f"in writing that the text layer lacks, {passage.doubt}"
                doubts.append(Doubt(reason, displayed_box(passage.box.rect, sheet)))
        reading = replace(reading, blocks=blocks, margin_blocks=reading.margin_blocks + logos)
        return with_doubts(reading, doubts)

    @cached_property
    def _explained(self) -> list[Box]:
        """Where the layer has words for what the backdrop shows."""
        quarters, annotated = self.audited.sheet.quarters, self._visible.annotations.boxes
        return self.audited.transcribed + [self.layer.box(rect, quarters) for rect in annotated]

    @cached_property
    def _backdrop(self) -> Backdrop | None:
        page = self.audited.page
        return Backdrop(page, self.audited.sheet, self._explained) if page else None

    @cached_property
    def _passages(self) -> list[Passage]:
        return self._backdrop.read(self._languages) if self._backdrop else []


def _checked(sheet: Sheet, keep_margins: bool) -> Reading:
    return with_doubts(*check_output(to_reading(sheet, "text", keep_margins=keep_margins), sheet))
