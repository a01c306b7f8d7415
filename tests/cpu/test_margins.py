import subprocess
import sys
import textwrap

from msgspec.structs import replace

from pagemill.document import Block, Reading, parse_blocks
from pagemill.document import Page as FinishedPage
from pagemill.document.repetition import settle_margins
from tests.cpu.drawing import HARBOUR, ORCHARD, RAILWAY, Page


def move_running_margins(readings, keep_margins):
    pages = [
        FinishedPage(number=at, recipe="", status="ok", reading=replace(reading, engine="text"))
        for at, reading in enumerate(readings, 1)
    ]
    return settle_margins(pages, keep_margins=keep_margins)


def furnished():
    page = Page().text(72, 40, "Estuary Review", size=8).paragraph(72, 100, HARBOUR)
    page.text(300, 760, "17")
    page.canvas.rotate(90)
    page.canvas.drawString(300, -25, "Library copy")
    return page


def test_header_page_number_and_stamp_leave_the_text():
    reading = furnished().read()
    assert (reading.text, reading.margins) == (HARBOUR, ["Estuary Review", "17", "Library copy"])


def test_margins_can_be_kept():
    blocks = furnished().read(keep_margins=True).text.split("\n\n")
    assert blocks == ["Estuary Review", HARBOUR, "17", "Library copy"]


def test_a_heading_at_the_top_and_a_footnote_at_the_foot_stay():
    page = Page().text(72, 60, "3. Results", "Times-Bold").paragraph(72, 85, HARBOUR)
    page.text(72, 750, "† Soundings are at www.example.org.", size=8)
    assert page.blocks() == ["## 3. Results", HARBOUR, "† Soundings are at www.example.org."]


def test_the_only_word_of_a_page_stays_wherever_it_is():
    assert Page().text(300, 770, "Fin", size=7).blocks() == ["Fin"]


def test_the_line_numbers_of_a_manuscript_leave_the_text():
    page = Page().paragraph(72, 140, f"{HARBOUR} {ORCHARD} {RAILWAY}", 90)
    for row in range(8):
        page.text(45, 140 + 12 * row, str(101 + row), size=6)
    assert page.blocks() == [f"{HARBOUR} {ORCHARD} {RAILWAY}"]


def test_a_header_that_only_its_repetition_betrays():
    texts = HARBOUR, ORCHARD, RAILWAY
    pages = [
        Page()
        .text(72, 95, f"Estuary Review, sheet {at}.", "Times-Bold")
        .paragraph(72, 140, text)
        .read()
        for at, text in enumerate(texts, 9)
    ]
    assert all("Estuary" in page.text for page in pages)
    stripped = move_running_margins(
        [*pages, Reading(blocks=parse_blocks("By a model"))], keep_margins=False
    )
    assert [page.text for page in stripped] == [*texts, "By a model"]
    assert stripped[1].margins == ["Estuary Review, sheet 10."]
    kept = move_running_margins(pages, keep_margins=True)
    assert (kept[1].text, kept[1].margins) == (pages[1].text, stripped[1].margins)


def test_numbered_headings_and_changing_figures_are_not_running():
    for tops in (["## Exercise 1", "## Exercise 2", "## Exercise 3"], ["Sum 5", "Sum 90", "Sum 2"]):
        edges = [replace(parse_blocks(top)[0], edge_y=0.1) for top in tops]
        pages = [Reading(blocks=[edge, Block("paragraph", "Body")]) for edge in edges]
        assert [p.text for p in move_running_margins(pages, keep_margins=False)] == [
            p.text for p in pages
        ]


def test_the_coordinator_imports_nothing_heavy():
    code = (
        "import sys, pagemill.document.repetition, pagemill.engines.vlm.jobs;"
        "print(*{'pypdfium2', 'numpy', 'PIL', 'cv2'} & sys.modules.keys())"
    )
    assert not subprocess.check_output([sys.executable, "-c", code]).strip()


def test_a_table_that_runs_to_the_foot_of_the_page_keeps_its_last_row():
    rows = [(f"Berth {name}", str(10 + at), str(900 + at)) for at, name in enumerate("ABCDEFG")]
    reading = Page().rows((72, 250, 400), 610, rows, 24).read()
    assert (reading.margins, reading.text.count("<tr>")) == ([], 7)


def test_a_double_spaced_line_that_ends_in_a_number_is_no_header():
    lines = ["Dredging of the outer harbour began in 1898", *textwrap.wrap(HARBOUR, 45)]
    reading = Page().rows([72], 80, zip(lines), 24).read()
    assert not reading.margins
