"""Writes a copy of a PDF or an image with a new text layer. It runs in a page process."""

import io
import logging
import secrets
from collections.abc import Container, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, cast

from PIL import Image
from pypdf import PageObject, PdfReader, PdfWriter
from pypdf.generic import ContentStream, DictionaryObject, NameObject, PdfObject, StreamObject

from pagemill.document.page import PlacedWord
from pagemill.errors import DocumentError
from pagemill.pdf.handle import Handle
from pagemill.pdf.image_file import ImageFile
from pagemill.pdf.invisible_text import FONT_NAME, InvisibleFont, add_stream, to_pdf
from pagemill.pdf.pdf_file import PdfFile

_SHOWS_TEXT = (b"Tj", b"TJ", b"'", b'"')
_INVISIBLE = 3  # a text rendering mode
_MUTE, _UNMUTE = b"/Span << /ActualText ( ) >> BDC\n", b"\nEMC"
_ENCODING = ("/Length", "/Filter", "/DecodeParms")
_LEAST_DPI, _USUAL_DPI = 50, 200  # an image that states less has no true resolution
_LONGEST_PAGE = 14400  # points
_ORIENTATION = 0x0112  # of EXIF


class _View(NamedTuple):
    """The part of a page that is displayed, in its own coordinates, and its /Rotate."""

    left: float
    bottom: float
    right: float
    top: float
    rotation: int = 0

    @property
    def size(self) -> tuple[float, float]:
        width, height = self.right - self.left, self.top - self.bottom
        return (height, width) if self.rotation % 180 else (width, height)

    @property
    def matrix(self) -> str:
        """From the displayed page, with its origin at the bottom left."""
        return {
            0: f"1 0 0 1 {self.left:f} {self.bottom:f}",
            90: f"0 1 -1 0 {self.right:f} {self.bottom:f}",
            180: f"-1 0 0 -1 {self.right:f} {self.top:f}",
            270: f"0 -1 1 0 {self.left:f} {self.top:f}",
        }[self.rotation]


def write_searchable(
    file: PdfFile | ImageFile,
    handle: Handle,
    words: Mapping[int, Sequence[PlacedWord]],
    wrong_layers: Container[int],
    target: Path,
) -> None:
    """Both are by page number. The text that `wrong_layers` have is hidden from search."""
    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    if isinstance(file, PdfFile):
        writer, views = _copy(file, handle), {number: _view(file, number) for number in words}
    else:
        writer, views = _from_image(file, handle.path)
    font = InvisibleFont(word.text for own in words.values() for word in own)
    reference = font.add_to(writer)
    forms: dict[int, PdfObject] = {}
    for number, own in words.items():
        page, view = writer.pages[number - 1], views[number]
        # It comes first, so whatever state the page's own content leaves cannot move it.
        text = f"q {view.matrix} cm\n{font.show(own, *view.size)}\nQ\n"
        old, resources = _streams(page), _dictionary(page, "/Resources")
        if number in wrong_layers:
            old, resources = _muted(writer, page), _with_muted_forms(writer, resources, forms)
        page[NameObject("/Contents")] = to_pdf([add_stream(writer, text.encode()), *old])
        # The resources are copied, as other pages may share them.
        fonts = {**_dictionary(resources, "/Font"), FONT_NAME: reference}
        page[NameObject("/Resources")] = to_pdf({**resources, "/Font": fonts})
    writer.write(target)


def _copy(file: PdfFile, handle: Handle) -> PdfWriter:
    """An encrypted file stays so, with the password that opened it and the same permissions."""
    source: Path | io.BytesIO = handle.path
    if file.was_rebuilt:  # pypdf might find other objects in it than PDFium did
        with file.page(1) as page:
            page.pdf.save(source := io.BytesIO())
    reader, password = PdfReader(source), None
    if reader.is_encrypted:
        password = next(filter(reader.decrypt, ("", *handle.credentials.passwords)), "")
    writer = PdfWriter(clone_from=reader)
    writer.pdf_header = max(reader.pdf_header, "%PDF-1.7")
    if len(writer.pages) != file.pages:
        raise DocumentError("its list of pages is damaged")
    if password is not None and (permissions := reader.user_access_permissions) is not None:
        owner = secrets.token_hex()
        writer.encrypt(password, owner, permissions_flag=permissions, algorithm="AES-256")
    return writer


def _view(file: PdfFile, number: int) -> _View:
    with file.page(number) as page:
        left, bottom, right, top = page.get_bbox()
        return _View(left, bottom, right, top, page.get_rotation())


def _from_image(file: ImageFile, path: Path) -> tuple[PdfWriter, dict[int, _View]]:
    """A JPEG goes in as it is, and any other image without loss."""
    writer, views = PdfWriter(), {}
    for number in range(1, file.pages + 1):
        image = file.frame(number)
        entries: dict[str, object] = {
            "/Subtype": "/Image",
            "/Width": image.width,
            "/Height": image.height,
            "/ColorSpace": "/DeviceGray" if image.mode == "L" else "/DeviceRGB",
            "/BitsPerComponent": 8,
        }
        if _is_plain_jpeg(path, image):
            picture = add_stream(writer, path.read_bytes(), entries | {"/Filter": "/DCTDecode"})
        else:
            picture = add_stream(writer, image.tobytes(), entries)
        dpi = float((image.info.get("dpi") or (0, 0))[0])
        scale = min(
            72 / (dpi if dpi >= _LEAST_DPI else _USUAL_DPI), _LONGEST_PAGE / max(image.size)
        )
        width, height = image.width * scale, image.height * scale
        page = writer.add_blank_page(width, height)
        drawing = f"q {width:f} 0 0 {height:f} 0 0 cm /Scan Do Q".encode()
        page[NameObject("/Contents")] = add_stream(writer, drawing)
        page[NameObject("/Resources")] = to_pdf({"/XObject": {"/Scan": picture}})
        views[number] = _View(0, 0, width, height)
    return writer, views


def _is_plain_jpeg(path: Path, shown: Image.Image) -> bool:
    with Image.open(path) as stored:
        is_as_shown = (stored.size, stored.mode) == (shown.size, shown.mode)
        return (
            stored.format == "JPEG" and is_as_shown and stored.getexif().get(_ORIENTATION, 1) == 1
        )


def _dictionary(parent: DictionaryObject, key: str) -> DictionaryObject:
    found = parent[key] if key in parent else None  # noqa: SIM401 - `get` follows no reference
    return found if isinstance(found, DictionaryObject) else DictionaryObject()


def _streams(page: PageObject) -> list[PdfObject]:
    if "/Contents" not in page:
        return []
    contents = page["/Contents"]
    return list(contents) if isinstance(contents, list) else [page.raw_get("/Contents")]


def _muted(writer: PdfWriter, page: PageObject) -> list[PdfObject]:
    """Its content without invisible text. Drawn text must stay, and is marked as a space."""
    streams = _streams(page)
    if (content := page.get_contents()) is not None and _drop_invisible_text(content):
        streams = [add_stream(writer, content.get_data())]
    return [add_stream(writer, _MUTE), *streams, add_stream(writer, _UNMUTE)]


def _with_muted_forms(
    writer: PdfWriter, resources: DictionaryObject, copies: dict[int, PdfObject]
) -> DictionaryObject:
    """A mark does not reach into a form XObject. Sound pages may use it too, so it is copied.

    `copies` are by the id of their originals. Forms may list each other in their resources.
    """
    objects = _dictionary(resources, "/XObject")
    muted = dict(objects)
    for name in objects:
        form = objects[name]
        if not isinstance(form, StreamObject) or form.get("/Subtype") != "/Form":
            continue
        if id(form) not in copies:
            _drop_invisible_text(content := ContentStream(form, writer))
            entries = {key: value for key, value in form.items() if key not in _ENCODING}
            copy = add_stream(writer, _MUTE + content.get_data() + _UNMUTE, entries)
            copies[id(form)] = copy
            if own := _dictionary(form, "/Resources"):
                stream = cast(StreamObject, copy.get_object())
                stream[NameObject("/Resources")] = _with_muted_forms(writer, own, copies)
        muted[name] = copies[id(form)]
    return DictionaryObject({**resources, NameObject("/XObject"): to_pdf(muted)})


def _drop_invisible_text(content: ContentStream) -> bool:
    """Gives whether it had any. A text object that also draws is left: that text would move."""
    if b"Tr" not in content.get_data():
        return False
    modes, shown, dropped = [0], {}, set()
    for at, (operands, operator) in enumerate(content.operations):
        if operator == b"q":
            modes.append(modes[-1])
        elif operator == b"Q" and len(modes) > 1:
            modes.pop()
        elif operator == b"Tr" and operands:
            modes[-1] = operands[0]
        elif operator in _SHOWS_TEXT:
            shown[at] = modes[-1]
        elif operator == b"ET":
            dropped |= set(shown) if set(shown.values()) == {_INVISIBLE} else set()
            shown = {}
    content.operations = [each for at, each in enumerate(content.operations) if at not in dropped]
    return bool(dropped)
