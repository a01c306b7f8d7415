"""Pages drawn for a test. Coordinates run from the top left."""

import io
import string
import textwrap

import pypdfium2 as pdfium
from PIL import Image
from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, NameObject
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas

from pagemill.layout.reading import to_reading
from pagemill.pdf.textlayer import TextLayer
from tests.support.layers import read_text

HARBOUR = (
    "The harbour was dredged twice during the winter, and the spoil was carried out beyond the "
    "bar in open barges. Nobody had expected that the channel would fill again before the spring "
    "tides, yet the soundings taken in March showed barely two fathoms at low water."
)
ORCHARD = (
    "An orchard needs shelter from the wind more than it needs rich soil. Growers along the river "
    "plant alders in double rows, prune them hard every third year, and sell the poles to pay for "
    "the labour that the pruning costs them."
)
RAILWAY = (
    "When the railway reached the valley, wages rose within a single season. Farmers who had kept "
    "six men now managed with four, and several bought their first reaping machines with money "
    "borrowed against the coming harvest."
)


class Page:
    def __init__(self, width=612, height=792):
        self.height = height
        self.file = io.BytesIO()
        self.canvas = Canvas(self.file, (width, height))

    def text(self, x, y, text, font="Times-Roman", size=10, mode=0):
        line = self.canvas.beginText(x, self.height - y)
        line.setFont(font, size)
        line.setTextRenderMode(mode)
        line.textOut(text)
        self.canvas.drawText(line)
        return self

    def paragraph(self, x, y, text, width=100, **style):
        for row, line in enumerate(textwrap.wrap(text, width)):
            self.text(x, y + 12 * row, line, **style)
        return self

    def rows(self, xs, y, rows, step=16):
        for at, row in enumerate(rows):
            for x, cell in zip(xs, row, strict=True):
                self.text(x, y + at * step, cell)
        return self

    def rule(self, x0, y0, x1, y1):
        self.canvas.line(x0, self.height - y0, x1, self.height - y1)
        return self

    def picture(self, x=0, y=0, width=612, height=792, image=None):
        image = ImageReader(image or Image.new("L", (20, 20), 200))
        self.canvas.drawImage(image, x, self.height - y - height, width, height)
        return self

    def box(self, x, y, width, height, fill=False):
        self.canvas.rect(x, self.height - y - height, width, height, fill=fill)
        return self

    def chart(self, x, y):
        """A plot of 300 by 120 points, with its scales."""
        for at in range(5):
            self.text(x - 22, y + 30 * at, str(500 - 100 * at), size=8)
        for at, season in enumerate(("Spring", "Summer", "Autumn", "Winter")):
            self.text(x + 20 + 70 * at, y + 134, season, size=8)
            self.rule(x + 70 * at, y + 90 - 25 * at, x + 70 + 70 * at, y + 65 - 20 * at)
        return self.rule(x, y - 4, x, y + 120).rule(x, y + 120, x + 300, y + 120)

    def layer(self, rotate=0, crop=None):
        self.canvas.showPage()
        self.canvas.save()
        document = pdfium.PdfDocument(self.file.getvalue())
        document.init_forms()
        page = document[0]
        if crop:
            page.set_cropbox(*crop)
            page = document[0]  # a page's size is read when it is loaded
        page.set_rotation(rotate)
        return TextLayer(page)

    def read(self, keep_margins=False):
        return read_text(self.layer(), keep_margins=keep_margins)

    def blocks(self):
        return self.read().text.split("\n\n")


def foreign(pieces, font="Courier"):
    """A layer of (x, y, text) in any script. Latin glyphs stand in, so that no font is needed."""
    chars = sorted({char for _, _, text in pieces for char in text} - {" "})
    codes = dict(zip(chars, string.ascii_letters, strict=False))
    page = Page()
    for x, y, text in pieces:
        page.text(x, y, text.translate(str.maketrans(codes)), font, 12)
    return layer_of(remapped(page, {code: char for char, code in codes.items()}, font))


def remapped(page, characters, font="Helvetica", content=None):
    """The page's file, in which one font says that some of its glyphs are other text.

    `content` takes the place of what was drawn.
    """
    page.canvas.save()
    writer = PdfWriter(clone_from=io.BytesIO(page.file.getvalue()))
    pairs = " ".join(
        f"<{ord(a):02x}> <{b.encode('utf-16-be').hex()}>" for a, b in characters.items()
    )
    cmap = f"begincmap {len(characters)} beginbfchar {pairs} endbfchar endcmap"
    for found in writer.pages[0]["/Resources"]["/Font"].values():
        if found["/BaseFont"] == f"/{font}":
            found.get_object()[NameObject("/ToUnicode")] = add_stream(writer, cmap)
    if content:
        writer.pages[0][NameObject("/Contents")] = add_stream(writer, content)
    writer.write(file := io.BytesIO())
    return file.getvalue()


def add_stream(writer, text):
    stream = DecodedStreamObject()
    stream.set_data(text.encode())
    return writer._add_object(stream)


def layer_of(data):
    return TextLayer(pdfium.PdfDocument(data)[0])


def points(box):
    """A box of a letter-sized page, as it was drawn."""
    return tuple(round(edge * side) for edge, side in zip(box, (612, 792) * 2, strict=True))


def sheet_of(layer):
    """Every word and rule, seen or not."""
    return layer.corrected_sheet({}, layer.annotations)


def unaudited(layer):
    """The layout alone, for a layer of stand-in glyphs, which the audit would read as they look."""
    return to_reading(sheet_of(layer), "text", keep_margins=False)
