"""Text that can be searched and selected but is not drawn, in any script and with no font file."""

import math
import re
import struct
from collections.abc import Iterable, Iterator

from pikepdf import Dictionary, Name, Object, Pdf

from pagemill.document.page import PlacedWord
from pagemill.pdf.scripts import RIGHT_TO_LEFT

FONT_NAME = "/PagemillInvisible"
_EM, _ADVANCE, _ASCENT, _DESCENT = 1000, 500, 800, -200
_MAPPINGS_A_BLOCK = 100  # the most that a CMap may have
_LEFT_TO_RIGHT_RUN = re.compile(r"[\dA-Za-z]+(?:[.,:/-][\dA-Za-z]+)*|.", re.DOTALL)


class InvisibleFont:
    """It has one glyph for every character. Its map to Unicode says which is which."""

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
            codes = "".join(map(self._codes.__getitem__, _as_seen(letters) + text[len(letters) :]))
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


def _as_seen(word: str) -> str:
    """A PDF has its glyphs from left to right, and its readers turn Arabic and Hebrew back."""
    return "".join(_LEFT_TO_RIGHT_RUN.findall(word)[::-1]) if RIGHT_TO_LEFT.search(word) else word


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
