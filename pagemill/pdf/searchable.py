"""Writes a copy of a PDF or an image with a new text layer. It runs in a page process."""

import io
import math
import struct
import zlib
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pikepdf
from pikepdf import Dictionary, Name, Object, Pdf
from PIL import ExifTags, Image

from pagemill.document.geometry import Box
from pagemill.document.page import PlacedWord
from pagemill.errors import DocumentError
from pagemill.pdf.fonts import FONT_NAME
from pagemill.pdf.handle import Handle
from pagemill.pdf.image_file import ImageFile
from pagemill.pdf.old_text import OldText, count_covering_images
from pagemill.pdf.pdf_file import PdfFile
from pagemill.pdf.repair import open_with_qpdf
from pagemill.pdf.scripts import as_seen

_LEAST_DPI, _USUAL_DPI = 50, 200  # an image that states less has no true resolution
_LONGEST_PAGE = 14400  # points
_COLOURS = {"L": Name.DeviceGray, "RGB": Name.DeviceRGB, "CMYK": Name.DeviceCMYK}
# By EXIF's orientation: from the stored image to the upright one, both as unit squares.
_UPRIGHT = {
    2: "-1 0 0 1 1 0",
    3: "-1 0 0 -1 1 1",
    4: "1 0 0 -1 0 1",
    5: "0 -1 -1 0 1 1",
    6: "0 -1 1 0 0 1",
    7: "0 1 1 0 0 0",
    8: "0 1 -1 0 1 0",
}
# The namespaces in which XMP claims PDF/UA, and declares such things as Well-Tagged PDF.
_ACCESSIBILITY_CLAIMS = "{http://www.aiim.org/pdfua/ns/id/}", "{http://pdfa.org/declarations/}"

_EM, _ADVANCE, _ASCENT, _DESCENT = 1000, 500, 800, -200
_MAPPINGS_A_BLOCK = 100  # the most that a CMap may have


@dataclass(slots=True, eq=False)
class _View(Box):
    """The part of a page that is displayed, in PDF coordinates, and its /Rotate."""

    rotation: int = 0

    @property
    def size(self) -> tuple[float, float]:
        return (self.height, self.width) if self.rotation % 180 else (self.width, self.height)

    @property
    def matrix(self) -> str:
        """From the displayed page, with its origin at the bottom left."""
        return {
            0: f"1 0 0 1 {self.x0:f} {self.y0:f}",
            90: f"0 1 -1 0 {self.x1:f} {self.y0:f}",
            180: f"-1 0 0 -1 {self.x1:f} {self.y1:f}",
            270: f"0 -1 1 0 {self.x0:f} {self.y1:f}",
        }[self.rotation]


def is_signed(handle: Handle) -> bool:
    with open_with_qpdf(handle.path, handle.credentials.passwords) as pdf:
        return "/Perms" in pdf.Root or bool(_signed_fields(pdf))


def _signed_fields(pdf: Pdf) -> list[Object]:
    own = (field.obj for field in pdf.acroform.fields if field.field_type == "/Sig")
    # A field with several widgets has its value in their parent.
    return [
        each for field in own for each in (field, field.get("/Parent")) if each and "/V" in each
    ]


def write_searchable(
    file: PdfFile | ImageFile,
    handle: Handle,
    words: Mapping[int, Sequence[PlacedWord]],
    wrong_layers: Container[int],
    target: Path,
) -> None:
    """Both are by page number. The text that `wrong_layers` show is hidden from search.

    The file is written anew, since an incremental update would keep the text that was removed.
    """
    with _open(file, handle) if isinstance(file, PdfFile) else pikepdf.new() as pdf:
        if isinstance(file, PdfFile):
            views = _prepare(pdf, file, [*words], wrong_layers)
        else:
            views = {n: _add_image(pdf, file, n, handle.path) for n in range(1, file.pages + 1)}
        font = InvisibleFont(word.text for own in words.values() for word in own)
        reference = font.add_to(pdf)
        for number, own in words.items():
            page, view = pdf.pages[number - 1], views[number]
            # It comes first, so whatever state the page's own content leaves cannot move it.
            text = f"q {view.matrix} cm\n{font.show(own, *view.size)}\nQ\n"
            page.contents_add(text.encode(), prepend=True)
            # The resources are copied, as other pages may share them.
            fonts = {**dict(page.resources.get("/Font") or {}), FONT_NAME: reference}
            page.obj.Resources = Dictionary({**dict(page.resources), "/Font": fonts})
        pdf.save(target, encryption=pdf.is_encrypted, fix_metadata_version=False)


def _open(file: PdfFile, handle: Handle) -> Pdf:
    source: Path | io.BytesIO = handle.path
    if file.was_rebuilt:  # qpdf might find other objects in it than PDFium did
        with file.page(1) as page:
            page.pdf.save(source := io.BytesIO())
    return open_with_qpdf(source, handle.credentials.passwords)


def _prepare(
    pdf: Pdf, file: PdfFile, numbers: Sequence[int], wrong_layers: Container[int]
) -> dict[int, _View]:
    """Takes the old text off those pages, and out of the file what will not be true of it."""
    if len(pdf.pages) != file.pages:
        raise DocumentError("its list of pages is damaged")
    views, old_text = {}, OldText(pdf)
    for number in numbers:
        with file.page(number) as page:
            left, bottom, right, top = page.get_bbox()
            views[number] = _View(left, bottom, right, top, page.get_rotation())
            if page.get_textpage().count_chars():  # a page of outlines is slow to go through
                covering = count_covering_images(page)
                old_text.take_out(pdf.pages[number - 1], covering, mute=number in wrong_layers)
    old_text.remove_traces()
    _withdraw_claims(pdf)
    return views


def _withdraw_claims(pdf: Pdf) -> None:
    """The new text has no tags, and no signature covers it."""
    for field in _signed_fields(pdf):  # the fields stay, or what they draw would go
        if "/V" in field:
            del field.V
    if "/Perms" in pdf.Root:
        del pdf.Root.Perms
    if isinstance(marks := pdf.Root.get("/MarkInfo"), Dictionary) and marks.get("/Marked"):
        marks.Suspects = True
    metadata = pdf.open_metadata(set_pikepdf_as_editor=False, update_docinfo=False)
    claims = [key for key in metadata if key.startswith(_ACCESSIBILITY_CLAIMS)]
    is_level_a = metadata.pdfa_status.endswith("A")
    if claims or is_level_a:
        with metadata:
            for key in claims:
                del metadata[key]
            if is_level_a:
                metadata["pdfaid:conformance"] = "B"


def _add_image(pdf: Pdf, file: ImageFile, number: int, path: Path) -> _View:
    """A JPEG goes in as it is, and any other image without loss."""
    shown = file.frame(number)
    dpi = float(max(shown.info.get("dpi") or (0,)))
    scale = min(72 / (dpi if dpi >= _LEAST_DPI else _USUAL_DPI), _LONGEST_PAGE / max(shown.size))
    width, height = shown.width * scale, shown.height * scale
    drawing = f"{width:f} 0 0 {height:f} 0 0 cm"
    with Image.open(path) as stored:
        is_jpeg = stored.format in ("JPEG", "MPO")  # a phone's photo has previews after it
        image = stored if is_jpeg else shown
        picture = pdf.make_stream(
            path.read_bytes() if is_jpeg else zlib.compress(shown.tobytes()),
            Filter=Name.DCTDecode if is_jpeg else Name.FlateDecode,
            Subtype=Name.Image,
            Width=image.width,
            Height=image.height,
            ColorSpace=_COLOURS[image.mode],
            BitsPerComponent=8,
        )
        if is_jpeg and (turn := _UPRIGHT.get(stored.getexif().get(ExifTags.Base.Orientation, 1))):
            drawing += f" {turn} cm"
        if image.mode == "CMYK":
            picture.Decode = [1, 0] * 4  # JPEG stores ink inverted
    page = Dictionary(
        Type=Name.Page,
        MediaBox=[0, 0, width, height],
        Contents=pdf.make_stream(f"q {drawing} /Scan Do Q".encode()),
        Resources=Dictionary(XObject=Dictionary(Scan=picture)),
    )
    pdf.pages.append(pikepdf.Page(page))
    return _View(0, 0, width, height)


class InvisibleFont:
    """Text that can be searched and selected but is not drawn, in any script.

    It has one glyph for every character. Its map to Unicode says which is which.
    """

    def __init__(self, texts: Iterable[str]) -> None:
        characters = sorted({" ", *(character for text in texts for character in text)})
        self._codes = {character: f"{code:04x}" for code, character in enumerate(characters, 1)}

    def add_to(self, pdf: Pdf) -> Object:
        name, program = Name(FONT_NAME), _truetype()
        descriptor = Dictionary(
            Type=Name.FontDescriptor,
            FontName=name,
            Flags=5,  # fixed pitch, symbolic
            FontBBox=[0, _DESCENT, _ADVANCE, _ASCENT],
            ItalicAngle=0,
            Ascent=_ASCENT,
            Descent=_DESCENT,
            CapHeight=_ASCENT,
            StemV=80,
            FontFile2=pdf.make_stream(program, Length1=len(program)),
        )
        glyphs = Dictionary(
            Type=Name.Font,
            Subtype=Name.CIDFontType2,
            BaseFont=name,
            CIDSystemInfo=Dictionary(Registry="Adobe", Ordering="Identity", Supplement=0),
            FontDescriptor=pdf.make_indirect(descriptor),
            DW=_ADVANCE,
            CIDToGIDMap=pdf.make_stream(b"\0\1" * (len(self._codes) + 1)),
        )
        font = Dictionary(
            Type=Name.Font,
            Subtype=Name.Type0,
            BaseFont=name,
            Encoding=Name("/Identity-H"),
            DescendantFonts=[pdf.make_indirect(glyphs)],
            ToUnicode=pdf.make_stream("\n".join(self._cmap()).encode()),
        )
        return pdf.make_indirect(font)

    def show(self, words: Iterable[PlacedWord], width: float, height: float) -> str:
        """The operators for a page of this size, with its origin at the bottom left."""
        lines = ["BT 3 Tr"]
        for text, x0, y0, x1, y1, size in words:
            across, up = (x1 - x0) * width, (y0 - y1) * height
            length, points, letters = math.hypot(across, up), size * height, text.rstrip()
            if not (letters and points):
                continue
            cos, sin = (across / length, up / length) if length else (1, 0)
            stretch = max(100 * length * _EM / (len(letters) * _ADVANCE * points), 1)
            # A PDF has its glyphs from left to right, and its readers turn Arabic and Hebrew back.
            seen = "".join(as_seen(letters)) + text[len(letters) :]
            codes = "".join(map(self._codes.__getitem__, seen))
            lines.append(
                f"{FONT_NAME} {points:.2f} Tf {stretch:.1f} Tz {cos:.3f} {sin:.3f} {-sin:.3f} "
                f"{cos:.3f} {x0 * width:.2f} {(1 - y0) * height:.2f} Tm <{codes}> Tj"
            )
        return "\n".join([*lines, "ET"])

    def _cmap(self) -> Iterator[str]:
        yield "/CIDInit /ProcSet findresource begin 12 dict begin begincmap"
        yield "/CIDSystemInfo << /Registry (Adobe) /Ordering (UCS) /Supplement 0 >> def"
        yield "/CMapName /Adobe-Identity-UCS def /CMapType 2 def"
        yield "1 begincodespacerange\n<0000> <ffff>\nendcodespacerange"
        pairs = [
            f"<{code}> <{character.encode('utf-16-be', 'replace').hex()}>"
            for character, code in self._codes.items()
        ]
        for start in range(0, len(pairs), _MAPPINGS_A_BLOCK):
            block = pairs[start : start + _MAPPINGS_A_BLOCK]
            yield "\n".join([f"{len(block)} beginbfchar", *block, "endbfchar"])
        yield "endcmap CMapName currentdict /CMap defineresource pop end end"


def _truetype() -> bytes:
    """The tables that a PDF needs of a font. Its glyph is a box, which viewers select by."""
    bounds = struct.pack(">4h", 0, _DESCENT, _ADVANCE, _ASCENT)
    tall = _ASCENT - _DESCENT
    steps = struct.pack(">8h", 0, 0, _ADVANCE, 0, _DESCENT, tall, 0, -tall)  # in x, then in y
    glyph = struct.pack(">h8sHH4B", 1, bounds, 3, 0, 1, 1, 1, 1) + steps + b"\0\0"
    tables = {
        b"glyf": glyph,
        b"head": struct.pack(
            ">4I2H16x8s5h", 1 << 16, 0, 0, 0x5F0F3CF5, 3, _EM, bounds, 0, 3, 2, 0, 0
        ),
        b"hhea": struct.pack(
            ">I8h12xH", 1 << 16, _ASCENT, _DESCENT, 0, _ADVANCE, 0, 0, _ADVANCE, 1, 2
        ),
        b"hmtx": struct.pack(">4h", _ADVANCE, 0, _ADVANCE, 0),
        b"loca": struct.pack(">3H", 0, 0, len(glyph) // 2),
        b"maxp": struct.pack(">I6H16x", 1 << 16, 2, 4, 1, 0, 0, 1),
    }
    directory, body = struct.pack(">I4H", 1 << 16, len(tables), 64, 2, 32), b""
    for tag, data in tables.items():
        padded = data + b"\0" * (-len(data) % 4)
        checksum = sum(word for (word,) in struct.iter_unpack(">I", padded)) % (1 << 32)
        directory += struct.pack(
            ">4s3I", tag, checksum, 12 + 16 * len(tables) + len(body), len(data)
        )
        body += padded
    return directory + body
