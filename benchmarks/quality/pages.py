"""Six kinds of page, each in seeded variations."""

import io
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pypdfium2 as pdfium
from PIL import Image, ImageFilter

from benchmarks.quality.composer import Composer, Piece, Truth


@dataclass
class Sample:
    name: str
    kind: str
    pdf: bytes
    truth: Truth


def _prose(page: Composer, sections: int) -> list[Piece]:
    pieces = []
    for number in range(1, sections + 1):
        pieces += [page.heading(prefix=f"{number}. ")]
        pieces += [page.paragraph() for _ in range(page.luck.randint(1, 3))]
    return pieces


def paper(seed: str) -> tuple[bytes, Truth]:
    page = Composer(seed)
    page.furnish()
    top = 715.0
    if page.luck.random() < 0.5:
        front = [page.heading(1.7, centred=True), page.paragraph(3, 4, 0.9)]
        top = page.pour(front, page.columns(1, top, margin=95)) - 16
    elif page.luck.random() < 0.6:
        top = page.pour([page.note("Table 1. "), page.table(492, 4, 5)], page.columns(1, top)) - 8
    frames = page.columns(2, top, bottom=110)
    body = _prose(page, 9)
    if page.luck.random() < 0.6:
        body[3:3] = [page.note("Table 2. "), page.table(frames[0][2], 5, 3)]
    page.pour(body, frames)
    page.pour([page.note("* ")], [(60, 102, frames[0][2], 55)])
    return page.finish(), page.truth


def report(seed: str) -> tuple[bytes, Truth]:
    page = Composer(seed, (595, 842))
    page.furnish(70)
    numbered = page.luck.random() < 0.5
    items = [page.item(f"{at}." if numbered else "•") for at in range(1, 4)]
    table = [page.note("Table 3. "), page.table(455, page.luck.randint(3, 6), 3)]
    page.pour([*_prose(page, 1), *items, *table, *_prose(page, 4)], page.columns(1, 765, margin=70))
    return page.finish(), page.truth


def accounts(seed: str) -> tuple[bytes, Truth]:
    page = Composer(seed, (792, 612) if seed[-1] in "27" else (612, 792))
    page.furnish()
    pieces = []
    for _ in range(2):
        rows, columns = page.luck.randint(5, 12), page.luck.randint(2, 6)
        pieces += [page.heading(), page.table(page.width - 120, rows, columns, money=True)]
        pieces.append(page.paragraph(1, 2))
    page.pour(pieces, page.columns(1, page.height - 75))
    return page.finish(), page.truth


def magazine(seed: str) -> tuple[bytes, Truth]:
    page = Composer(seed)
    page.size = page.luck.choice((6.5, 8, 9, 9.5))
    page.furnish(45)
    top = page.pour([page.heading(2.6)], page.columns(1, 725, margin=45)) - 6
    frames = page.columns(page.luck.choice((3, 3, 4)), top, margin=45)
    left, _, width, bottom = frames[-1]
    match page.luck.choice(("sidebar", "quote", "picture")):
        case "sidebar":
            page.canvas.setFillGray(0.9)
            page.canvas.rect(left - 4, bottom, width + 8, top - bottom + 4, stroke=0, fill=1)
            page.canvas.setFillGray(0)
            page.pour([page.heading(), *(page.item() for _ in range(6))], [frames.pop()])
        case "quote":
            x, _, width, _ = frames[1]
            page.pour([page.paragraph(1, 1, 1.5)], [(x, 450, width, 290)])
            frames[1:2] = [(x, top, width, 465), (x, 280, width, bottom)]
        case "picture":
            x = frames[-2][0]
            page.canvas.rect(x, top - 170, left + width - x, 170, stroke=0, fill=1)
            page.pour([page.note()], [(x, top - 176, left + width - x, top - 215)])
            frames[-2:] = [(frame[0], top - 220, width, bottom) for frame in frames[-2:]]
    page.pour([page.paragraph() for _ in range(40)], frames)
    return page.finish(shuffled=page.luck.random() < 0.6), page.truth


def slide(seed: str) -> tuple[bytes, Truth]:
    page = Composer(seed, (720, 405))
    page.size = page.luck.choice((14, 16))
    footer = f"{page.words.label()} briefing"
    page.canvas.setFont(page.font, 9)
    page.canvas.drawString(40, 14, footer)
    page.canvas.drawRightString(680, 14, "1017")
    page.truth.furniture += [footer, "1017"]
    top = page.pour([page.heading(1.6)], page.columns(1, 380, margin=40)) - 10
    match page.luck.choice(("list", "halves", "table")):
        case "list":
            page.pour([page.item("•", at % 3 > 0) for at in range(7)], page.columns(1, top, 40, 40))
        case "halves":
            for frame in page.columns(2, top, 40, 40):
                page.pour([page.heading(1), *(page.item() for _ in range(3))], [frame])
            page.truth.flows = [[sentence for flow in page.truth.flows for sentence in flow]]
        case "table":
            page.pour([page.table(640, 4, 3), page.item()], page.columns(1, top, 40, 40))
    return page.finish(), page.truth


def scan(seed: str) -> tuple[bytes, Truth]:
    """A page of another kind, askew, blurred and noisy; one in three is turned."""
    luck = Composer(seed).luck
    pdf, truth = luck.choice((paper, report, accounts))(seed)
    with pdfium.PdfDocument(pdf) as document:
        image = document[0].render(200 / 72, grayscale=True).to_pil().convert("L")
    image = image.rotate(luck.uniform(-2, 2), Image.Resampling.BICUBIC, fillcolor=255)
    noise = np.random.default_rng(luck.getrandbits(32)).normal(0, 8, image.size[::-1])
    pixels = np.asarray(image.filter(ImageFilter.GaussianBlur(0.6))) * 0.85 + 20 + noise
    image = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
    file = io.BytesIO()
    turn = luck.choice((0, 0, 0, 0, 0, 0, 90, 180, 270))
    undated = {"creationDate": None, "modDate": None}
    image.rotate(turn, expand=True).save(file, "PDF", resolution=200, quality=60, **undated)
    return file.getvalue(), truth


KINDS = paper, report, accounts, magazine, slide, scan


def samples(seed: int, each: int, *, scans: bool = True) -> Iterator[Sample]:
    for kind in KINDS if scans else KINDS[:-1]:
        for number in range(each):
            name = f"{kind.__name__}-{seed}-{number}"
            yield Sample(name, kind.__name__, *kind(name))
