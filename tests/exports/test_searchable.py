"""The searchable PDF, as Poppler and PDFium read and draw it."""

import html
import io
import re
import shutil
import subprocess
import zipfile

import numpy as np
import pypdfium2 as pdfium
import pytest
from PIL import Image
from pypdf import PdfReader, PdfWriter
from pypdf.generic import RectangleObject
from reportlab.lib.utils import ImageReader

from pagemill.cli import main
from pagemill.document import BoundingBox, Reading, parse_blocks
from pagemill.document.geometry import Word
from pagemill.document.page import PlacedWord
from pagemill.exporters.pdf import INCOMPLETE_LAYERS
from pagemill.exporters.word_places import PageFrame, Passage, place_passages
from pagemill.ocr.scan import read_scan
from pagemill.ocr.words import placed_words
from pagemill.pdf.sheet import Sheet
from pagemill.verify.text_layer import distrust
from tests.cpu.drawing import HARBOUR, Page
from tests.support.stored import pages_of, store

needs_poppler = pytest.mark.skipif(not shutil.which("pdftotext"), reason="Poppler is not installed")
WIDTH, HEIGHT = 360, 160
SCRIPTS = ["Привет", "港口疏浚", "שלום", "مرحبا", "नमस्ते", "𠮷田"]


def saved(page):
    page.canvas.save()
    return page.file.getvalue()


def drawn(image):
    page = Page(*(side / 3 for side in image.size))
    page.canvas.drawImage(ImageReader(image), 0, 0, image.width / 3, image.height / 3)
    return page


def edited(data, *, rotate=0, crop=None, password=None):
    writer = PdfWriter(clone_from=io.BytesIO(data))
    writer.pages[0].rotate(rotate)
    if crop:
        writer.pages[0].cropbox = RectangleObject(crop)
    if password:
        writer.encrypt(password)
    writer.write(file := io.BytesIO())
    return file.getvalue()


def pixels(data, password=None):
    return pdfium.PdfDocument(data, password)[0].render(3).to_pil()


def found(data):
    """The middle of each word, in points from the top left of the page as it is displayed."""
    command = ["pdftotext", "-bbox", "-cropbox", "-", "-"]
    listing = subprocess.run(command, input=data, capture_output=True, check=True)
    assert not listing.stderr
    words = re.findall(
        r'"(\S+)" yMin="(\S+)" xMax="(\S+)" yMax="(\S+)">(.*)<', listing.stdout.decode()
    )
    return [(html.unescape(w[4]), np.reshape([*map(float, w[:4])], (2, 2)).mean(0)) for w in words]


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """By name: the input, its export, and the typeset page that it shows."""
    folder = tmp_path_factory.mktemp("searchable")
    typeset = saved(Page(WIDTH, HEIGHT).paragraph(40, 50, HARBOUR, 60))
    image = pixels(typeset)
    scan = saved(drawn(image))
    turned = {"rotate": 90, "crop": (20, 10, 340, 150)}
    by_ocr = read_scan(image, keep_margins=False)
    foreign = [PlacedWord(f"{t} ", 0.1, n / 8, 0.4, n / 8, 0.08) for n, t in enumerate(SCRIPTS, 1)]
    shifted = drawn(image).text(40, 140, "Uif ibscpvs")
    shifted.canvas.beginForm("form")
    shifted.text(200, 140, "xbt esfehfe").canvas.endForm()
    shifted.canvas.doForm("form")
    image.save(jpeg := io.BytesIO(), "JPEG", dpi=(216, 216))
    cases = {
        "scan.pdf": (scan, by_ocr, "no text layer", typeset),
        "turned.pdf": (edited(scan, **turned), None, "no text layer", edited(typeset, **turned)),
        "model.pdf": (scan, HARBOUR, "no text layer", typeset),
        "photo.jpg": (jpeg.getvalue(), by_ocr, "no text layer", typeset),
        "old-ocr.pdf": (
            saved(drawn(image).text(40, 50, "Tbe barb0ur", mode=3)),
            by_ocr,
            "bad earlier OCR",
            typeset,
        ),
        "shifted.pdf": (
            saved(shifted),
            by_ocr,
            "shifted letters",
            typeset,
        ),
        "sound.pdf": (typeset, HARBOUR, "", typeset),
        "locked.pdf": (edited(scan, password="sesame"), by_ocr, "no text layer", typeset),
        "scripts.pdf": (
            scan,
            Reading(blocks=parse_blocks(" ".join(SCRIPTS)), words=foreign),
            "no text layer",
            None,
        ),
    }

    def read(name):
        data, reading, problem, _ = cases[name.rpartition("::")[2]]
        return pages_of(reading or read_scan(pixels(data), keep_margins=False), layer=problem)

    with zipfile.ZipFile(folder / "in.zip", "w") as archive:
        for name, (data, *_) in cases.items():  # other bytes, or they would share checkpoints
            archive.writestr(name, data + f"%{name}\n".encode())
    store(folder / "out", [folder / "in.zip"], read)
    assert (
        main.run(["export", str(folder / "out"), "pdf", "--password=sesame", "--processes=1"]) == 0
    )
    return {
        name: (data, (folder / "out/pdf/in" / name).with_suffix(".pdf").read_bytes(), shown)
        for name, (data, _, _, shown) in cases.items()
    }


@needs_poppler
@pytest.mark.parametrize(
    "name", ["scan.pdf", "turned.pdf", "model.pdf", "photo.jpg", "old-ocr.pdf", "shifted.pdf"]
)
def test_words_are_found_at_their_places_and_no_others(exported, name):
    _, export, typeset = exported[name]
    words, expected = found(export), found(typeset)
    assert [word for word, _ in words] == HARBOUR.split()
    assert max(abs(a - b).max() for (_, a), (_, b) in zip(words, expected, strict=True)) < 3
    assert pdfium.PdfDocument(export)[0].get_textpage().get_text_range().split() == HARBOUR.split()


def test_every_page_looks_as_it_did(exported):
    for name, (data, export, _) in exported.items():
        before = Image.open(io.BytesIO(data)) if name == "photo.jpg" else pixels(data, "sesame")
        difference = np.asarray(pixels(export, "sesame"), int) - np.asarray(before)
        assert abs(difference).max() <= (name == "photo.jpg"), name


def test_a_sound_file_is_copied_and_a_locked_one_stays_locked(exported):
    assert exported["sound.pdf"][1] == exported["sound.pdf"][0] + b"%sound.pdf\n"
    locked = PdfReader(io.BytesIO(exported["locked.pdf"][1]))
    assert not locked.decrypt("") and locked.decrypt("sesame")
    assert "dredged" in locked.pages[0].extract_text()


@needs_poppler
def test_any_script_can_be_searched(exported):
    done = subprocess.run(
        ["pdftotext", "-", "-"], input=exported["scripts.pdf"][1], capture_output=True
    )
    assert [word for word in SCRIPTS if word not in done.stdout.decode()] == []


def test_an_input_that_has_changed_or_is_gone_is_tried_again(tmp_path, capsys):
    data = saved(Page().text(72, 72, "Harbours"))
    (pdf := tmp_path / "a.pdf").write_bytes(data)
    store(tmp_path / "out", [pdf], lambda _: pages_of("Harbours"))
    command = ["export", str(tmp_path / "out"), "pdf", "docling"]
    for change, said in (
        (lambda: pdf.write_bytes(data + b"\n"), "has changed"),
        (pdf.unlink, "missing"),
    ):
        change()
        assert main.run(command) == 3
        assert said in capsys.readouterr().err
    assert list(tmp_path.glob("out/docling/**/a.json")) and not (tmp_path / "out/pdf").exists()
    pdf.write_bytes(data)
    assert main.run(command) == 0
    assert next(tmp_path.glob("out/pdf/**/a.pdf")).read_bytes() == data


def test_a_stamp_over_a_scan_counts_as_right():
    assert distrust(Page().picture().text(500, 770, "ABC000123").layer()) in INCOMPLETE_LAYERS


def spots(text):
    return [
        PlacedWord(f"{word} ", 0.1, n / 20, 0.3, n / 20, 0.02)
        for n, word in enumerate(text.split(), 1)
    ]


def test_a_models_words_take_the_places_of_ocrs_in_any_order():
    passages = [Passage("the harbour was dredged", None), Passage("open barges went out", None)]
    placed = place_passages(
        passages, spots("open barges went out the barb0ur was dredged"), PageFrame(1, 0)
    )
    assert [round(word.y0 * 20) for word in placed] == [5, 6, 7, 8, 1, 2, 3, 4]
    assert placed[1].text == "harbour "


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
def test_words_that_ocr_cannot_see_fill_their_box(rotation):
    box = BoundingBox(0.2, 0.5, 0.6, 0.7)
    placed = place_passages([Passage(HARBOUR, box)], [], PageFrame(0.75, rotation))
    assert "".join(word.text for word in placed).split() == HARBOUR.split()
    assert all(0.199 <= w.x0 <= 0.601 and 0.499 <= w.y1 <= 0.701 for w in placed)
    first = placed[0]
    direction = np.sign([round(first.x1 - first.x0, 5), round(first.y1 - first.y0, 5)])
    assert tuple(direction) == {0: (1, 0), 90: (0, 1), 180: (-1, 0), 270: (0, -1)}[rotation]


def test_ocrs_words_run_along_the_rows_in_the_scripts_direction():
    def word(text, x, base, spaced=True):
        return Word(x, base - 8, x + 9, base + 2, text, 10, base, 0, spaced)

    hebrew = [
        word("ב", 10, 50),
        word("א", 20, 50, False),
        word("ד", 50, 50),
        word("ג", 60, 50, False),
    ]
    sheet = Sheet(100, 100, [word("2", 60, 19), word("1", 10, 20), *hebrew])
    assert "".join(word.text for word in placed_words(sheet)) == "1 2 גד אב "
