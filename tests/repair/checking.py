"""Pages to check answers against. OCR is played by a look-up, except where a test wants it real."""

from pagemill.document import Reading, parse_blocks
from pagemill.engines.vlm.profiles.markdown import normalise
from pagemill.verify.repair.mend import mend
from pagemill.verify.repair.reference import LayerReference
from tests.cpu.drawing import HARBOUR, ORCHARD, Page

INVOICE = (
    "Invoice KX-20931 of 14 March asks for 1,284.50 pounds, less 12.5 percent for the damaged "
    "crates. The terms are at https://example.org/terms/8841 and apply to every later order."
)
ROWS = [
    ("Harbour", "Boats", "Dues", "Change"),
    ("Northwick", "112", "4,310", "-3.5"),
    ("Eastmouth", "87", "2,965", "1.25"),
    ("Southsea", "240", "9,118", "0.75"),
    ("Westbay", "53", "1,472", "-12.5"),
]


def table(rows):
    cells = (
        "".join(f"<{tag}>{cell}</{tag}>" for cell in row)
        for tag, row in zip(["th", *["td"] * len(rows)], rows, strict=False)
    )
    return "\n".join(["<table>", *(f"<tr>{row}</tr>" for row in cells), "</table>"])


BLOCKS = ["# Notes from the coast", HARBOUR, INVOICE, table(ROWS), ORCHARD]
RIGHT = "\n\n".join(BLOCKS)


def coast():
    """The page that RIGHT is the answer for."""
    page = Page().text(72, 160, "Notes from the coast", "Times-Bold", 18)
    page.paragraph(72, 190, HARBOUR).paragraph(72, 245, INVOICE)
    return page.rows((72, 200, 300, 400), 300, ROWS).paragraph(72, 410, ORCHARD)


class PerfectOcr(LayerReference):
    def ocr(self, box):
        return " ".join(word.text for word in self.words if box.holds(word.box))


class BlindOcr(LayerReference):
    def ocr(self, box):
        return ""


def mended(answer, reference, **options):
    return mend(Reading(blocks=parse_blocks(normalise(answer))), reference, **options)
