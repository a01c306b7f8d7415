"""Random tables of wrapped text and figures, set in the styles that reports use."""

import html
import re

from reportlab.lib import colors
from reportlab.lib.styles import ParagraphStyle
from reportlab.platypus import Paragraph, Table

from tests.cpu.drawing import HARBOUR, ORCHARD, RAILWAY, Page

WORDS = re.findall(r"[a-z]{3,}", f"{HARBOUR} {ORCHARD} {RAILWAY}".lower())
_ALL = (0, 0), (-1, -1)
_TOP = ("LINEABOVE", (0, 0), (-1, 0), 0.5, colors.black)
STYLES = {
    "grid": [("GRID", *_ALL, 0.5, colors.black)],
    "level rules": [_TOP, ("LINEBELOW", *_ALL, 0.5, colors.black)],
    "boxed rows": [("BOX", *_ALL, 0.5, colors.black), ("LINEBELOW", *_ALL, 0.5, colors.black)],
    "stripes": [("ROWBACKGROUNDS", *_ALL, [colors.lightgrey, None])],
    "white rules": [("BACKGROUND", *_ALL, colors.lightblue), ("GRID", *_ALL, 1, colors.white)],
    "three rules": [
        _TOP,
        ("LINEBELOW", (0, 0), (-1, 0), 0.5, colors.black),
        ("LINEBELOW", (0, -1), (-1, -1), 0.5, colors.black),
    ],
}


def random_rows(chance):
    def phrase(most):
        words = chance.choices(WORDS, k=chance.randint(1, most))
        capitals = [word.title() if chance.random() < 0.2 else word for word in words]
        return " ".join([words[0].title(), *capitals[1:]])

    def figure():
        return f"{chance.randint(1, 9999):,}"

    kinds = chance.choices([figure, lambda: phrase(4), lambda: phrase(16)], k=chance.randint(1, 3))
    header = [phrase(4) for _ in range(len(kinds) + 1)]
    return [
        header,
        *([phrase(7), *(kind() for kind in kinds)] for _ in range(chance.randint(3, 6))),
    ]


def typeset(rows, style, valign="TOP"):
    font = ParagraphStyle("cell", fontName="Helvetica", fontSize=9, leading=11)
    cells = [[Paragraph(text, font) for text in row] for row in rows]
    table = Table(cells, 460 / len(rows[0]), style=[*STYLES[style], ("VALIGN", *_ALL, valign)])
    page = Page().paragraph(72, 100, HARBOUR)
    _, height = table.wrapOn(page.canvas, 460, 600)
    table.drawOn(page.canvas, 72, page.height - 150 - height)
    return page.paragraph(72, 180 + height, ORCHARD)


def cells_of(text):
    """The texts of the cells of all tables, row by row."""
    rows = re.findall("<tr>(.*?)</tr>", text)
    cells = (re.findall("<t[dh][^>]*>(.*?)</t[dh]>", row) for row in rows)
    return [[html.unescape(re.sub("<[^>]+>", "", cell)) for cell in row] for row in cells]
