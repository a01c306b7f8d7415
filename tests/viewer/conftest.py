"""One small workspace, and one viewer of it, for every test that leaves it as it is."""

import pytest
from msgspec.structs import replace

from pagemill.document import Block, BoundingBox, Doubt, Reading, Repair
from pagemill.document.page import OtherReading
from pagemill.viewer.rendering import address_of
from tests.report.making import Workspace, page
from tests.report.test_browser import MARKUP
from tests.support.corpus import write_pdf
from tests.support.s3 import s3  # noqa: F401
from tests.viewer.running import viewer

TABLE = f"<table><tr><td>\\(x^2\\)</td>{'<td>1,234,567</td>' * 30}</tr></table>"
ARABIC = "هذه صفحة مكتوبة باللغة العربية، وتقرأ من اليمين إلى اليسار."
MIXED = f"Linux {ARABIC}"
LONG_NAME = f"{'quarterly-statement-' * 4}2031-final.pdf"
MISMATCH = 'the answer differs from the text layer: "480" for "430"'
RESTORED = "\n".join(f"Line {number} of a passage that the model left out." for number in range(20))


def boxed(*blocks, status="ok", reason="", **reading):
    """Each block is a tenth of the page high, and the first begins a tenth down."""
    placed = [
        Block(kind, text, (BoundingBox(0.1, n / 10, 0.6, n / 10 + 0.08),), level=int(n == 1))
        for n, (kind, text) in enumerate(blocks, 1)
    ]
    reading = Reading(blocks=placed, engine="vlm", **reading)
    return {"status": status, "reason": reason, "reading": reading, "model": "small"}


@pytest.fixture(scope="package")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    workspace = Workspace(folder / "out")
    mended = boxed(
        ("paragraph", "It rose by 12 points."),
        ("paragraph", "It fell by 12 points."),
        repairs=[Repair("17", "12")],
        raw_answer="It rose by 12 points.\n\nIt fell by 17 points.",
    )
    doubted = boxed(
        ("paragraph", "The total is 480 tonnes."),
        ("paragraph", "A smudged line."),
        status="suspect",
        reason=MISMATCH,
        doubts=[
            Doubt("mismatch", MISMATCH, block=0, seen="430"),
            Doubt("ocr", "a doubt", BoundingBox(0.2, 0.21, 0.3, 0.25)),
        ],
    )
    doubted["others"] = (OtherReading("large", "The total is 486 tonnes.\n\nA smudged line."),)
    workspace.add(
        write_pdf(folder / "Études.pdf", 1, 4),
        boxed(("heading", "Results"), ("table", TABLE), ("formula", "\\[\\frac{a}{b}\\]")),
        mended,
        boxed(("paragraph", "Sideways."), rotation=90),
        doubted,
    )
    arabic = workspace.add("gone-arabic.pdf", page(ARABIC), page(ARABIC, "fallback", "a loop"))
    workspace.ledger.record(replace(arabic, result=replace(arabic.result, language="ar")))
    workspace.fail("broken.pdf", "the file is empty")
    for markup in MARKUP:
        texts = [markup, f"\\(\\text{{{markup}}}\\)", f"<table><tr><td>\\({markup}\\)"]
        hostile = page("\n\n".join(texts), "suspect", markup, repairs=[Repair(markup, "title")])
        others = (OtherReading(markup, markup, markup),)
        workspace.add(markup, hostile | {"label": markup, "model": markup, "others": others})
    filler = ("paragraph", "Filler. " * 250)
    long = boxed(
        ("paragraph", MIXED),
        *[filler] * 2,
        ("paragraph", RESTORED),
        *[filler] * 4,
        ("paragraph", f"{filler[1]}It came to 480."),
        status="suspect",
        reason=MISMATCH,
        doubts=[Doubt("unknown", MISMATCH)],
        repairs=[Repair("", RESTORED)],
    )
    workspace.add(write_pdf(folder / LONG_NAME, 2, 2), long, page())
    return workspace


@pytest.fixture(scope="package")
def visitor(library):
    with viewer(library.store) as visitor:
        yield visitor


@pytest.fixture(scope="package")
def path_of(library):
    """path_of(0, 2) is the address of the first document's second page."""
    return lambda document, *more: address_of(library.ledger.in_order()[document], *more)
