"""Writes the example PDFs. Their text is invented. Needs the dev extra."""

import io
from pathlib import Path

import numpy as np
import pypdfium2
from PIL import Image, ImageFilter
from reportlab import rl_config
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import getSampleStyleSheet
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import (
    BaseDocTemplate,
    Flowable,
    Frame,
    FrameBreak,
    PageBreak,
    PageTemplate,
    Paragraph,
    Table,
)

EXAMPLES = Path(__file__).parent.parent / "examples"
STYLES = getSampleStyleSheet()
WIDTH, HEIGHT = A4


def text(content: str, style: str = "BodyText") -> Flowable:
    return Paragraph(content, STYLES[style])


def typeset(story: list[Flowable], columns: int = 1, header: str = "") -> bytes:
    def margins(canvas: Canvas, document: BaseDocTemplate) -> None:
        if header:
            canvas.setFont("Helvetica", 8)
            canvas.drawString(66, HEIGHT - 36, header)
            canvas.drawCentredString(WIDTH / 2, 30, str(document.page))

    step = (WIDTH - 120) / columns
    frames = [Frame(60 + n * step, 60, step - 8, HEIGHT - 130) for n in range(columns)]
    pdf = io.BytesIO()
    template = PageTemplate(frames=frames, onPage=margins)
    BaseDocTemplate(pdf, pagesize=A4, pageTemplates=[template], title="", author="").build(story)
    return pdf.getvalue()


def report() -> bytes:
    rows = [
        ["Quarter", "Wheat (t)", "Rye (t)", "Days milling"],
        ["First", "412", "96", "71"],
        ["Second", "388", "104", "74"],
        ["Third", "251", "60", "49"],
        ["Fourth", "467", "131", "77"],
    ]
    look = [("GRID", (0, 0), (-1, -1), 0.5, "grey"), ("FONT", (0, 0), (-1, 0), "Helvetica-Bold")]
    story = [
        text("A Year at the Watermill", "Title"),
        text("Output", "Heading2"),
        text(
            "The mill ground more flour this year than in any since its wheel was rebuilt. Only "
            "the third quarter fell short, when the river ran too low to turn both pairs of stones."
        ),
        Table(rows, style=look, spaceBefore=14, hAlign="LEFT"),
        PageBreak(),
        text("Work for next year", "Heading2"),
        text("Three repairs cannot wait for another winter:"),
        text("1. Replace the oak paddles on the north side of the wheel."),
        text("2. Dredge the channel above the sluice gate."),
        text("3. Dress the rye stones, which have worn smooth."),
    ]
    return typeset(story, header="Watermill annual report")


def article() -> bytes:
    story = [
        text("How paper is made", "Heading1"),
        text(
            "Paper begins as a thin soup of fibres in water. A fine screen lifts a layer of them "
            "from the vat, and as the water drains away the fibres lock together into a sheet."
        ),
        text(
            "The wet sheet is too weak to lift. It is turned out onto felt, stacked with others, "
            "and squeezed in a press until it can be hung up to dry."
        ),
        FrameBreak(),
        text("Sizing and finishing", "Heading2"),
        text(
            "A dry sheet drinks ink like a blotter. To make it fit for writing, it is dipped in "
            "gelatine or starch, dried a second time, and rubbed or rolled until it is smooth."
        ),
        text(
            "Machines now do each of these steps on an endless belt, but the order has not "
            "changed in many centuries."
        ),
    ]
    return typeset(story, columns=2)


def scan() -> bytes:
    """A notice as a scanner would give it: pixels only, a little skewed, on grey paper."""
    story = [
        text("Notice to Customers", "Heading1"),
        text(
            "The mill will be closed during the first week of August while the channel is dredged. "
            "Grain that arrives before the end of July will be ground as usual."
        ),
        text("Empty sacks may be returned at the side gate on any weekday morning."),
    ]
    page = pypdfium2.PdfDocument(typeset(story))[0].render(scale=150 / 72, grayscale=True).to_pil()
    page = page.rotate(0.8, Image.Resampling.BICUBIC, fillcolor=255)
    grain = np.random.default_rng(1).normal(0, 2, (page.height, page.width))
    shades = np.asarray(page.filter(ImageFilter.GaussianBlur(0.4))) * 0.85 + 20 + grain
    pdf = io.BytesIO()
    Image.fromarray(shades.astype(np.uint8)).save(pdf, "PDF", resolution=150, quality=50)
    return pdf.getvalue()


if __name__ == "__main__":
    rl_config.invariant = True
    for make in (report, article, scan):
        (EXAMPLES / f"{make.__name__}.pdf").write_bytes(make())
