"""A page with a marked word that a reader cannot see: in any of its parts, hidden in any way."""

import io
from dataclasses import dataclass

import pikepdf
import pypdfium2 as pdfium
from PIL import Image, ImageDraw

from tests.cpu.drawing import Page

SECRET = "Quigley"  # it has a capital, an ascender and descenders, which a tight bar leaves out
HEIGHT = 420
# Each part's place, its type, and its words before and after the place of the secret.
PARTS = {
    "header": (60, 24, "Helvetica", 9, "Minutes for", "of the harbour board"),
    "heading": (60, 80, "Helvetica-Bold", 16, "Claim against", "settled"),
    "body": (60, 120, "Helvetica", 11, "The board agreed to pay", "for dredging the channel"),
    "cell": (160, 186, "Helvetica", 11, "", ""),
    "label": (150, 250, "Helvetica", 9, "Dues from", ""),
    "footer": (60, 404, "Helvetica", 9, "Copy for", "under seal"),
}
OPENING, CLOSING = "Nobody had expected that silt would return so soon.", "before the spring tides."
ROWS = [("Berth", "Owner", "Boats"), ("North", "Adams", "112"), ("South", "", "240")]
CAPTION = "Figure 1: Dues by season"

BARS = ("black box", "tight box", "black annotation", "black highlight", "redaction mark")
BLANKS = ("white box", "picture", "white highlight", "white type", "unpainted", "layer off")
ON_SCANS = ("burnt in", "whited out", "black box", "black annotation", "redaction mark")


@dataclass(frozen=True)
class Hiding:
    way: str
    part: str
    scan: str = ""  # "with OCR" or "bare"
    width: int = 440

    @property
    def is_bar(self):
        return self.way in (*BARS, "burnt in")

    @property
    def rect(self):
        """Around the secret, from the top left."""
        x, y, font, size, before, _ = PARTS[self.part]
        width = Page().canvas.stringWidth
        left = x + width(f"{before} " if before else "", font, size)
        up, down = (0.62, 0.04) if self.way == "tight box" else (0.85, 0.27)
        return left - 1, y - up * size, left + width(SECRET, font, size) + 1, y + down * size

    @property
    def answer(self):
        """A faithful model's Markdown, which has no margins, no labels and no mark for a bar."""
        heading, body = (" ".join(PARTS[part][4:]) for part in ("heading", "body"))
        rows = "".join(f"<tr>{''.join(f'<td>{x}</td>' for x in row)}</tr>" for row in ROWS)
        blocks = f"# {heading}", f"{OPENING} {body} {CLOSING}", f"<table>{rows}</table>", CAPTION
        return "\n\n".join(blocks)

    def pdf(self):
        page = Page(self.width, HEIGHT)
        if self.scan:
            page.picture(0, 0, self.width, HEIGHT, self._scanned())
        if self.scan != "bare":
            self._write(page, mode=3 if self.scan else 0)
        if not self.scan:
            _draw(page)
        x0, y0, x1, y1 = self.rect
        if self.way.endswith("box"):
            page.canvas.setFillGray(self.way == "white box")
            page.canvas.rect(x0, HEIGHT - y1, x1 - x0, y1 - y0, stroke=0, fill=1)
        elif self.way == "picture":
            page.picture(x0, y0, x1 - x0, y1 - y0, Image.new("L", (8, 8), 230))
        page.canvas.save()
        with pikepdf.open(page.file) as pdf:
            self._annotate(pdf)
            pdf.save(file := io.BytesIO())
        return file.getvalue()

    def _write(self, page, mode=0):
        canvas = page.canvas
        page.text(60, 106, OPENING, "Helvetica", 11, mode).text(
            60, 134, CLOSING, "Helvetica", 11, mode
        )
        for part, (x, y, font, size, before, after) in PARTS.items():
            is_heading = part == "heading"
            canvas.addLiteral("/H1 <</MCID 0>> BDC" * is_heading)
            if part != self.part:
                page.text(x, y, f"{before} {after}".strip(), font, size, mode)
            elif self.way not in ("white type", "unpainted", "layer off"):
                page.text(x, y, f"{before} {SECRET} {after}".strip(), font, size, mode)
            else:
                page.text(x, y, before, font, size).text(self.rect[2] + 2, y, after, font, size)
                canvas.addLiteral("/OC /Off BDC q" if self.way == "layer off" else "/Span BMC q")
                canvas.setFillGray(self.way == "white type")
                page.text(self.rect[0] + 1, y, SECRET, font, size, 3 * (self.way == "unpainted"))
                canvas.addLiteral("Q EMC")
            canvas.addLiteral("EMC" * is_heading)
        for at, row in enumerate(ROWS):
            for x, cell in zip((64, 160, 260), row, strict=True):
                page.text(x, 156 + 15 * at, cell, "Helvetica", 11, mode)
        page.text(60, 352, CAPTION, "Helvetica", 10, mode)

    def _scanned(self):
        page = Page(self.width, HEIGHT)
        self._write(_draw(page))
        page.canvas.save()
        image = pdfium.PdfDocument(page.file.getvalue())[0].render(3).to_pil().convert("L")
        if self.way in ("burnt in", "whited out"):
            shade = 20 if self.way == "burnt in" else 255
            ImageDraw.Draw(image).rectangle([3 * edge for edge in self.rect], fill=shade)
        return image

    def _annotate(self, pdf):
        """The secret is also in a bookmark, a tag, a link and a comment."""
        page, name = pdf.pages[0], pikepdf.Name
        x0, y0, x1, y1 = self.rect
        rect = [x0, HEIGHT - y1, x1, HEIGHT - y0]
        quad = [x0, rect[3], x1, rect[3], x0, rect[1], x1, rect[1]]
        link = {"/S": name.URI, "/URI": f"https://example.org/{SECRET}"}
        annotations = [{"/Subtype": name.Link, "/A": link, "/Border": [0, 0, 0]}]
        annotations[0]["/Rect"] = [x0 - 20, *rect[1:]]
        shade = [int(self.way == "white highlight")] * 3
        if self.way == "black annotation":
            annotations.append({"/Subtype": name.Square, "/IC": shade, "/Border": [0, 0, 0]})
        elif self.way.endswith("highlight"):
            annotations.append({"/Subtype": name.Highlight, "/C": shade, "/QuadPoints": quad})
        elif self.way == "redaction mark":
            annotations.append({"/Subtype": name.Redact, "/C": [1, 0, 0], "/QuadPoints": quad})
        if self.way == "white highlight":  # opaque, as a highlight's own appearance may be
            fill = f"1 g {rect[0]} {rect[1]} {x1 - x0} {y1 - y0} re f".encode()
            annotations[-1]["/AP"] = {"/N": pdf.make_stream(fill, Subtype=name.Form, BBox=rect)}
        page.Annots = [
            pdf.make_indirect(pikepdf.Dictionary({"/Rect": rect, "/Contents": SECRET} | each))
            for each in annotations
        ]
        off = pdf.make_indirect(pikepdf.Dictionary(Type=name.OCG, Name="Draft"))
        pdf.Root.OCProperties = {"/OCGs": [off], "/D": {"/OFF": [off]}}
        page.Resources.Properties = {"/Off": off}
        root = pdf.Root.StructTreeRoot = pdf.make_indirect({"/Type": name.StructTreeRoot})
        tag = pdf.make_indirect({"/S": name.H1, "/P": root, "/Pg": page.obj, "/K": 0})
        root.K, root.ParentTree, page.StructParents = [tag], {"/Nums": [0, [tag]]}, 0
        pdf.Root.MarkInfo = {"/Marked": True}
        with pdf.open_outline() as outline:
            outline.root.append(pikepdf.OutlineItem(f"Claim against {SECRET} settled", 0))


def _draw(page):
    """The table's rules, and a chart's frame and curve."""
    for at in range(4):
        page.rule(60, 144.5 + 15 * at, 320, 144.5 + 15 * at)
    for x in (60, 155, 255, 320):
        page.rule(x, 144.5, x, 189.5)
    page.rule(70, 225, 70, 335).rule(70, 335, 330, 335)
    page.canvas.bezier(70, HEIGHT - 330, 200, HEIGHT - 330, 280, HEIGHT - 300, 330, HEIGHT - 228)
    return page


EVERY_WAY = [
    *((way, "") for way in BARS + BLANKS),
    *((way, "with OCR") for way in ON_SCANS),
    *((way, "bare") for way in ("burnt in", "redaction mark")),
]
