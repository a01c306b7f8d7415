"""Work for the page processes. A job is pickled to one of them, which calls its `run`.

Jobs import PDFium, NumPy and the like inside `run`, so that the main process never loads them.
"""

from __future__ import annotations

import time
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Generic, Protocol, TypeVar

from msgspec import Struct

from pagemill.document import BoundingBox, OutlineEntry
from pagemill.pdf.handle import Handle, Inspection

if TYPE_CHECKING:
    from pagemill.engines.source_page import SourcePage
    from pagemill.pdf.opening import OpenFiles

T_co = TypeVar("T_co", covariant=True)
WORKER = "pagemill.engines.worker"


class Inspect(Struct):
    handle: Handle
    spare: Path  # for a repaired copy

    def run(self, files: OpenFiles) -> Inspection:
        return files.inspect(self.handle, self.spare)


class Screen(Struct):
    handle: Handle

    def run(self, files: OpenFiles) -> str:
        """Why --apply-filter leaves the document out, or "" if it does not."""
        from pagemill.engines.filter import screen
        from pagemill.pdf.pdf_file import PdfFile

        file = files.get(self.handle)
        return screen(file) if isinstance(file, PdfFile) else ""


class ListAttachments(Struct):
    handle: Handle

    def run(self, files: OpenFiles) -> tuple[str, ...]:
        from pagemill.pdf.attachments import attachment_names
        from pagemill.pdf.pdf_file import PdfFile

        return attachment_names(self.handle) if isinstance(files.get(self.handle), PdfFile) else ()


class CountCharacters(Struct):
    handle: Handle
    pages: list[int]

    def run(self, files: OpenFiles) -> list[int]:
        from pagemill.pdf.pdf_file import PdfFile

        file = files.get(self.handle)
        return [file.characters(n) if isinstance(file, PdfFile) else 0 for n in self.pages]


class PageJob(Protocol[T_co]):
    def run(self, page: SourcePage) -> T_co: ...


class PageResult(Struct, Generic[T_co], frozen=True):
    """A page job's value, and what it happened to learn about the page."""

    value: T_co
    label: str
    layer_problem: str
    turn: int
    size: tuple[float, float] | None
    seconds: float
    tagged_headings: tuple[OutlineEntry, ...] = ()


class OnPage(Struct, Generic[T_co]):
    handle: Handle
    number: int
    job: PageJob[T_co]
    is_first: bool = False  # of the page's jobs, which also fetches what only needs fetching once

    def run(self, files: OpenFiles) -> PageResult[T_co]:
        from pagemill.engines.source_page import SourcePage

        began = time.perf_counter()
        with closing(SourcePage(files, self.handle, self.number)) as page:
            value = self.job.run(page)
            headings = page.tagged_headings() if self.is_first else ()
            return PageResult(value, *page.learnt(), time.perf_counter() - began, headings)


class ImageSize(Struct, frozen=True):
    longest_side: int
    dpi: float | None = None  # if given, `longest_side` is only the ceiling


SMALL_IMAGE = ImageSize(1024)  # enough to tell a blank page


class Render(Struct, frozen=True):
    size: ImageSize
    turn: int = 0  # counter-clockwise, in degrees
    region: BoundingBox | None = None

    def run(self, page: SourcePage) -> bytes:
        from pagemill.engines.source_page import to_png

        return to_png(page.render(self.size), self.turn, self.region)


class TextLengthEstimate(Struct, frozen=True):
    """How much text a page has, by its sound text layer or else by the look of it."""

    in_layer: int = 0  # characters
    letters: tuple[int, int] | None = None  # the fewest and the most that its image can hold
    has_bars: bool = False  # its image has solid black shapes, which may be redactions


class Prefetch(Struct):
    size: ImageSize
    upright: bool

    def run(self, page: SourcePage) -> tuple[bytes, TextLengthEstimate]:
        """The page as a PNG, or nothing if it is blank."""
        from pagemill.engines.source_page import to_png
        from pagemill.pdf.pixels import is_blank

        layer, pixels, scan = page.sound_layer, page.render(self.size), None
        if layer:
            text_length = TextLengthEstimate(in_layer=len(layer.text))
        elif is_blank(pixels):
            return b"", TextLengthEstimate()
        else:
            from pagemill.layout.redactions import may_be_redacted
            from pagemill.ocr.orientation import ScanContrast
            from pagemill.verify.answer import count_letters

            scan = ScanContrast.of(pixels)
            text_length = TextLengthEstimate(
                letters=count_letters(scan), has_bars=may_be_redacted(scan.grey)
            )
        return to_png(page.upright(pixels, scan) if self.upright else pixels), text_length
