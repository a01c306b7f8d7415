"""Generated PDFs whose pages can be recognised from their pixels.

Every page has a sound text layer, and a bar code along each of its four edges. Whichever edge is
on top of an image tells the simulated server which page it shows, and which way up.
"""

import io
import random
import struct
import zlib
from pathlib import Path
from typing import NamedTuple

WIDTH, HEIGHT = 612, 792
CELLS = 48
BAR_START, BAR_DEPTH = 4, 10  # points from the edge
BAR_MARGIN = 0.05  # share of the edge left free at each end

NOUNS = (
    "river garden window letter market harbour teacher village engine kitchen mountain library "
    "bridge farmer station painter forest island council doctor winter road museum captain"
)
ADJECTIVES = "old quiet small bright narrow early careful distant common green heavy plain"
VERBS = "follows crosses reaches changes describes supports finds shows joins keeps"
LINKS = "near behind beside after before with under beyond"


class PageId(NamedTuple):
    document: int
    page: int  # from 1


class Stamp(NamedTuple):
    id: PageId
    sparse: bool
    turn: int  # the counter-clockwise turn, in degrees, that sets the image upright


def title(document, page):
    return f"Document {document} page {page}"


def page_text(document, page, sparse=False):
    """What the page's text layer holds: its title, then its paragraphs."""
    paragraphs = [" ".join(lines) for lines in _paragraphs(document, page, sparse)]
    return "\n\n".join([title(document, page), *paragraphs])


def answer_text(document, page, sparse=False):
    """The model's Markdown for the page. Only the model makes the title bold."""
    heading = title(document, page)
    return page_text(document, page, sparse).replace(heading, f"**{heading}**", 1)


def write_pdf(path, document, pages, *, sparse=False, sideways=()):
    """Write a PDF and return its path. The pages in `sideways` lie turned clockwise."""
    objects = [b"<</Type/Catalog/Pages 2 0 R>>", b""]
    objects.append(b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>")
    kids = []
    for page in range(1, pages + 1):
        content, size = _content(document, page, sparse), (WIDTH, HEIGHT)
        if page in sideways:
            content, size = f"0 -1 1 0 0 {WIDTH} cm\n{content}", (HEIGHT, WIDTH)
        objects.append(b"<</Length %d>>\nstream\n%s\nendstream" % (len(content), content.encode()))
        objects.append(
            b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 %d %d]/Contents %d 0 R"
            b"/Resources<</Font<</F1 3 0 R>>>>>>" % (*size, len(objects))
        )
        kids.append(b"%d 0 R" % len(objects))
    objects[1] = b"<</Type/Pages/Count %d/Kids[%s]>>" % (pages, b" ".join(kids))

    pdf, table = bytearray(b"%PDF-1.4\n"), bytearray(b"0000000000 65535 f \n")
    for number, body in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(pdf)
        pdf += b"%d 0 obj\n%s\nendobj\n" % (number, body)
    count, start = len(objects) + 1, len(pdf)
    pdf += b"xref\n0 %d\n%strailer\n<</Size %d/Root 1 0 R>>\n" % (count, table, count)
    pdf += b"startxref\n%d\n%%%%EOF\n" % start
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(pdf)
    return path


def read_stamp(data):
    """The stamp on an encoded image of a whole page, or None. Raises OSError for a non-image."""
    from PIL import Image

    image = Image.open(io.BytesIO(data))
    width, height = image.size
    row = min(height - 1, int(max(width, height) * (BAR_START + BAR_DEPTH / 2) / HEIGHT))
    if image.format == "PNG" and not image.info.get("interlace"):
        # Declaring fewer rows spares the decoding of all the others.
        header = data[12:20] + struct.pack(">I", row + 1) + data[24:29]
        shorter = data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]
        image = Image.open(io.BytesIO(shorter))
    line = image.crop((0, row, width, row + 1)).convert("L").tobytes()
    code = 0
    for cell in range(CELLS):
        code = code << 1 | (line[int(width * _along(cell + 0.5))] < 128)
    value = code >> 9
    if code != _sealed(value):
        return None
    page = PageId(value >> 19, value >> 3 & 0xFFFF)
    return Stamp(page, sparse=bool(value & 4), turn=(value & 3) * 90)


def _paragraphs(document, page, sparse):
    chance = random.Random(f"{document}/{page}")

    def pick(words):
        return chance.choice(words.split())

    def sentence():
        things = [f"{pick(ADJECTIVES)} {pick(NOUNS)}" for _ in range(3)]
        return f"The {things[0]} {pick(VERBS)} the {things[1]} {pick(LINKS)} the {things[2]}."

    if sparse:
        return [[sentence()]]
    return [_wrapped(" ".join(sentence() for _ in range(5))) for _ in range(4)]


def _wrapped(text, width=84):
    lines = []
    while len(text) > width:
        cut = text.rindex(" ", 0, width)
        lines.append(text[:cut])
        text = text[cut + 1 :]
    return [*lines, text]


def _content(document, page, sparse):
    parts = [f"BT /F1 11 Tf 14 TL 72 640 Td ({title(document, page)}) Tj"]
    for lines in _paragraphs(document, page, sparse):
        parts += ["T*", *(f"({line}) '" for line in lines)]
    parts.append("ET")
    # The top, left, bottom and right edges come to the top as the page turns clockwise.
    edges = [
        (f"1 0 0 -1 0 {HEIGHT}", WIDTH),
        ("0 1 1 0 0 0", HEIGHT),
        (f"-1 0 0 1 {WIDTH} 0", WIDTH),
        (f"0 -1 -1 0 {WIDTH} {HEIGHT}", HEIGHT),
    ]
    for quarter, (matrix, length) in enumerate(edges):
        code = _sealed(document << 19 | page << 3 | sparse << 2 | quarter)
        cell = length * (_along(1) - _along(0))
        bars = (
            f"{length * _along(index):.1f} {BAR_START} {cell:.1f} {BAR_DEPTH} re"
            for index, bit in enumerate(f"{code:0{CELLS}b}")
            if bit == "1"
        )
        parts.append(f"q {matrix} cm {' '.join(bars)} f Q")
    return "\n".join(parts)


def _along(cell):
    return BAR_MARGIN + (1 - 2 * BAR_MARGIN) * cell / CELLS


def _sealed(value):
    """39 bits and a 9-bit check that neither a white row nor a black one passes."""
    return value << 9 | zlib.crc32(value.to_bytes(5)) % 509 + 1
