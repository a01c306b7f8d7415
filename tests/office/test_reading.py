import asyncio
import io
import os
import random
import shutil
import tempfile
import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil
import pypdf
import pytest
from PIL import Image, ImageDraw

import pagemill
from pagemill.errors import DocumentError
from pagemill.pdf.office import conversion
from tests.office.making import (
    cell,
    comment,
    frame,
    open_document,
    paragraph,
    row,
    saved_as,
    sheet,
    slide,
)
from tests.sources.making import zipped

pytestmark = pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")

SENTENCE = "The harbour opens at seven."
LETTER = open_document(
    "text",
    '<text:tracked-changes><text:changed-region text:id="one"><text:deletion><office:change-info>'
    "<dc:creator>A</dc:creator><dc:date>2020-01-01T00:00:00</dc:date></office:change-info>"
    f"{paragraph('SECRET')}</text:deletion></text:changed-region></text:tracked-changes>"
    '<text:h text:outline-level="1">Notice</text:h>'
    + paragraph(
        f'The harbour opens <text:change text:change-id="one"/>at seven.{comment("SECRET")}'
    ),
)
WIDE = [[f"Heading number {n}" for n in range(30)]]
WIDE += [[1_000_000 * line + n for n in range(30)] for line in range(1, 6)]
BOOK = open_document(
    "spreadsheet",
    sheet(
        "Wide",
        [
            *WIDE[:2],
            row(["SECRET"], 'table:visibility="collapse"'),
            *WIDE[2:-1],
            [cell(WIDE[-1][0], comment("SECRET")), *WIDE[-1][1:]],
        ],
        'table:print-ranges="Wide.A1:Wide.B2"',
    )
    + sheet("Hidden", [["SECRET"]], 'table:style-name="hidden"'),
)
SLIDES = open_document(
    "presentation",
    slide(SENTENCE) + slide("SECRET", 'draw:style-name="skipped"') + slide("It closes at dusk."),
)


def in_format(data, own, wanted, folder):
    (path := folder / f"file.{own}").write_bytes(data)
    return data if own == wanted else saved_as(path, wanted).read_bytes()


def formats(own, *others):
    return [own, *(pytest.param(each, marks=pytest.mark.slow) for each in others)]


def cells(document):
    (table,) = [part.table for part in document.parts if part.table]
    return [[each.text for each in line] for line in table.grid]


def as_text(rows):
    return [list(map(str, line)) for line in rows]


@pytest.mark.parametrize("extension", formats("odt", "docx", "doc", "rtf"))
def test_a_text_is_read_without_its_comments_and_deletions(extension, tmp_path):
    document = pagemill.read(in_format(LETTER, "odt", extension, tmp_path))
    assert document.text.lstrip("# *").split()[0].strip("*") == "Notice"
    assert document.text.endswith(SENTENCE) and "SECRET" not in document.text
    assert all(block.box for block in document.pages[0].reading.blocks)


@pytest.mark.parametrize("extension", formats("ods", "xlsx", "xls"))
def test_a_wide_sheet_is_one_table_without_what_is_hidden(extension, tmp_path):
    document = pagemill.read(in_format(BOOK, "ods", extension, tmp_path))
    assert cells(document) == as_text(WIDE)
    assert len(document.pages) == 1 and "SECRET" not in document.text


@pytest.mark.parametrize("extension", formats("odp", "pptx", "ppt"))
def test_each_slide_that_is_shown_is_a_page(extension, tmp_path):
    document = pagemill.read(in_format(SLIDES, "odp", extension, tmp_path))
    assert [page.reading.text for page in document.pages] == [SENTENCE, "It closes at dusk."]


def test_a_long_sheet_is_one_table_of_whole_cells():
    rows = [["Vessel", "Note", "Tonnes"]]
    rows += [[f"Vessel number {n}", f"Quay {n % 7}", 1001 * n] for n in range(130)]
    rows[9][1] = " ".join(["It lay at anchor in the roads until the wind had dropped."] * 4)
    document = pagemill.read(open_document("spreadsheet", sheet("Long", rows)))
    assert len(document.pages) > 2
    assert cells(document) == as_text(rows)


def test_a_column_of_currencies_stays_a_column():
    rows = [["Item", "Currency", "Amount", "Note"]]
    rows += [[f"Item {n}", "$€£"[n % 3], 37 * n, "paid" * (n % 2)] for n in range(120)]
    document = pagemill.read(open_document("spreadsheet", sheet("Dues", rows)))
    assert (cells(document), document.doubts) == (as_text(rows), [])


def random_sheet(seed):
    """With blank rows, cells longer than a page, and columns that most pages leave empty."""
    draw = random.Random(seed)
    words = SENTENCE.lower().strip(".").split()
    kinds = [
        lambda: draw.randrange(10 ** draw.randrange(1, 9)),
        lambda: draw.choice([*words, "Total", "Page 2"]),
        lambda: " ".join(draw.choices(words, k=draw.choice([3, 9] * 20 + [200, 1500]))),
    ]
    columns = [(draw.choice(kinds), draw.choice([0.02, 0.5, 0.9, 1])) for _ in range(3 + seed % 5)]
    rows = [[f"Column {n}" for n in range(len(columns))]]
    return rows + [
        [x() if draw.random() < share else "" for x, share in columns] for _ in range(90)
    ]


@pytest.mark.parametrize("seed", [0, 1, 4, 7])
def test_any_sheet_comes_back_cell_for_cell(seed):
    rows = random_sheet(seed)
    document = pagemill.read(open_document("spreadsheet", sheet("A", rows)))
    assert cells(document) == [line for line in as_text(rows) if any(line)]


@pytest.mark.slow
def test_a_sheet_too_large_for_one_table_goes_on_in_another():
    rows = [[f"Column {n}" for n in range(40)], *([line] * 40 for line in range(1700))]
    parts = pagemill.read(
        open_document("spreadsheet", sheet("A", rows)), max_page_seconds=600
    ).parts
    one, two = ([[each.text for each in line] for line in part.table.grid] for part in parts)
    assert one[0] == two[0] and one + two[1:] == as_text(rows)


def test_sheets_have_their_names_and_formulas_their_values():
    sums = [["a", "b", "sum"], [2, 3, '<table:table-cell table:formula="of:=[.A2]+[.B2]"/>']]
    sheets = sheet("R &amp; D", sums) + sheet("Empty", []) + sheet("May", [["x", "y"], [1, 2]])
    parts = pagemill.read(open_document("spreadsheet", sheets)).parts
    assert [x.title if x.kind == "heading" else x.table.cells[-1].text for x in parts] == [
        *("R & D", "5", "May", "2")
    ]


def test_slides_keep_a_title_that_they_share():
    def titled(text):
        title = frame(f"<draw:text-box>{paragraph('Results')}</draw:text-box>")
        title = title.replace('"3cm"', '"0.5cm"').replace(
            "<text:p>", '<text:p text:style-name="large">'
        )
        return slide(text).replace("<draw:frame", f"{title}<draw:frame", 1)

    slides = "".join(titled(f"{SENTENCE} {word}") for word in ("Rain.", "Wind.", "Fog.", "Snow."))
    assert pagemill.read(open_document("presentation", slides)).text.count("Results") == 4


def test_a_hidden_column_stays_hidden():
    visible = "<table:table-column/>"
    first = f'{visible}<table:table-column table:visibility="collapse"/>'
    rows = [["Vessel", "SECRET", "Tonnes"], ["Anna", "SECRET", 10], ["Berta", "SECRET", 20]]
    document = pagemill.read(open_document("spreadsheet", sheet("A", rows, first=first)))
    assert cells(document) == as_text(line[::2] for line in rows)


def test_a_merged_cell_is_whole():
    heading = "A heading that is longer than its two columns are wide"
    merged = cell(heading).replace("-cell ", '-cell table:number-columns-spanned="2" ')
    rows = [[merged, "<table:covered-table-cell/>", "End"], [1, 2, 3], [4, 5, 6]]
    assert cells(pagemill.read(open_document("spreadsheet", sheet("A", rows))))[0][0] == heading


@pytest.fixture
def web():
    """A server on loopback, with the paths that it was asked for."""

    class Handler(BaseHTTPRequestHandler):
        def log_request(self, *_):
            server.asked.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def outside(tmp_path, web):
    """Gives the addresses of a file on disk, in several spellings, and of one on the web."""
    picture = Image.new("RGB", (700, 300), "white")
    ImageDraw.Draw(picture).text((50, 100), "SECRET", "black", font_size=90)
    picture.save(tmp_path / "secret.png")
    (tmp_path / "secret.odt").write_bytes(open_document("text", paragraph("SECRET")))
    (tmp_path / "secret.csv").write_text("SECRET,SECRET\n")
    climbing = "../" * 12 + str(tmp_path).lstrip("/")
    through_its_own = f"{Path(shutil.which('soffice')).resolve().parent.as_uri()}/{climbing}"
    encoded = "../" + climbing.replace("..", "%2E%2E"), "../" + climbing.replace("../", "..%2F")
    places = tmp_path.as_uri(), climbing, through_its_own, *encoded
    return lambda kind: [f"{place}/secret.{kind}" for place in (*places, web.url)]


def link(element, url, more=""):
    return f'<{element} xlink:href="{url}" xlink:type="simple" {more}/>'


def linked_text(outside):
    pictures = [paragraph(frame(link("draw:image", url))) for url in outside("png")]
    objects = [paragraph(frame(link("draw:object", url))) for url in outside("odt")]
    objects += [paragraph(frame(link("draw:floating-frame", url))) for url in outside("odt")]
    sections = [
        f'<text:section text:name="s{n}">{link("text:section-source", url)}<text:p/></text:section>'
        for n, url in enumerate(outside("odt"))
    ]
    return open_document("text", "".join([paragraph(SENTENCE), *pictures, *objects, *sections]))


def linked_book(outside):
    formulas = [f"COM.MICROSOFT.WEBSERVICE(&quot;{url}&quot;)" for url in outside("csv")]
    formulas += [f"['{url}'#$secret.A1]" for url in outside("csv")]
    rows = [[SENTENCE], *([f'<table:table-cell table:formula="of:={x}"/>'] for x in formulas)]
    pictures = "".join(frame(link("draw:image", url)) for url in outside("png"))
    sheets = [sheet("Own", rows, first=f"<table:shapes>{pictures}</table:shapes>")]
    how = 'table:mode="copy-all" table:filter-name="Text - txt - csv (StarCalc)"'
    for n, url in enumerate(outside("csv")):
        sheets.append(sheet(f"Linked{n}", [[""]], first=link("table:table-source", url, how)))
    return open_document("spreadsheet", "".join(sheets))


def linked_slides(outside):
    pictures = "".join(frame(link("draw:image", url)) for url in outside("png"))
    return open_document("presentation", f"{slide(SENTENCE)}<draw:page>{pictures}</draw:page>")


def linked_docx(outside):
    base = "http://schemas.openxmlformats.org"
    kinds = f"{base}/officeDocument/2006/relationships"

    def relations(*each):
        items = "".join(f'<Relationship Id="r{n}" {text}/>' for n, text in enumerate(each))
        return f'<Relationships xmlns="{base}/package/2006/relationships">{items}</Relationships>'

    drawing = (
        '<w:p><w:r><w:drawing><p:inline><p:extent cx="4000000" cy="2000000"/>'
        f'<p:docPr id="1" name="a"/><a:graphic><a:graphicData uri="{base}/drawingml/2006/picture">'
        '<c:pic><c:blipFill><a:blip r:link="r{0}"/></c:blipFill><c:spPr/></c:pic></a:graphicData>'
        "</a:graphic></p:inline></w:drawing></w:r></w:p>"
        '<w:p><w:r><w:pict><v:shape style="width:300pt;height:100pt"><v:imagedata r:id="r{0}"/>'
        "</v:shape></w:pict></w:r></w:p>"
    )
    urls = outside("png")
    body = f"<w:p><w:r><w:t>{SENTENCE}</w:t></w:r></w:p>"
    body += "".join(map(drawing.format, range(len(urls))))
    document = (
        f'<w:document xmlns:w="{base}/wordprocessingml/2006/main" xmlns:r="{kinds}" '
        f'xmlns:p="{base}/drawingml/2006/wordprocessingDrawing" '
        f'xmlns:a="{base}/drawingml/2006/main" xmlns:c="{base}/drawingml/2006/picture" '
        f'xmlns:v="urn:schemas-microsoft-com:vml"><w:body>{body}</w:body></w:document>'
    )
    types = (
        f'<Types xmlns="{base}/package/2006/content-types"><Override PartName="/word/document.xml" '
        'ContentType="application/vnd.openxmlformats-officedocument.wordprocessingml.document.'
        'main+xml"/></Types>'
    )
    pictures = (f'Type="{kinds}/image" Target="{x}" TargetMode="External"' for x in urls)
    parts = {
        "[Content_Types].xml": types,
        "_rels/.rels": relations(f'Type="{kinds}/officeDocument" Target="word/document.xml"'),
        "word/document.xml": document,
        "word/_rels/document.xml.rels": relations(*pictures),
    }
    return zipped(parts.items())


def converted(data, folder):
    """The PDF's text, and how many pictures it has of the size of the one that is linked."""
    (folder / "input").write_bytes(data)
    conversion.convert(folder / "input", folder / "output.pdf")
    pages = pypdf.PdfReader(folder / "output.pdf").pages
    pictures = [each for page in pages for each in page.images if each.image.size == (700, 300)]
    return " ".join(page.extract_text() for page in pages), len(pictures)


@pytest.mark.parametrize("make", [linked_text, linked_book, linked_slides, linked_docx])
def test_nothing_outside_the_file_is_loaded(make, outside, web, tmp_path):
    text, pictures = converted(make(outside), tmp_path)
    assert SENTENCE in text
    assert ("SECRET" in text, pictures, web.asked) == (False, 0, [])


def test_a_document_s_macro_does_not_run(tmp_path):
    library = 'xmlns:library="http://openoffice.org/2000/library"'
    files = {
        "Basic/script-lc.xml": f"<library:libraries {library}>"
        '<library:library library:name="Standard" library:link="false"/></library:libraries>',
        "Basic/Standard/script-lb.xml": f'<library:library {library} library:name="Standard">'
        '<library:element library:name="Own"/></library:library>',
        "Basic/Standard/Own.xml": '<script:module xmlns:script="http://openoffice.org/2000/script" '
        'script:name="Own" script:language="StarBasic">Sub Main\n'
        'ThisComponent.Text.String = "The macro ran."\nEnd Sub</script:module>',
    }
    macro = "vnd.sun.star.script:Standard.Own.Main?language=Basic&amp;location=document"
    event = 'script:language="ooo:script" script:event-name="dom:load"'
    listeners = f"<office:event-listeners>{link('script:event-listener', macro, event)}"
    scripts = f"<office:scripts>{listeners}</office:event-listeners></office:scripts>"
    data = open_document("text", paragraph(SENTENCE), scripts, files)
    assert converted(data, tmp_path)[0].strip() == SENTENCE


def with_part(data, name, change):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = {each: archive.read(each) for each in archive.namelist()}
    return zipped((parts | {name: change(parts[name])}).items(), zipfile.ZIP_STORED)


def locked(manifest):
    entry = b'manifest:full-path="content.xml" manifest:media-type="text/xml"'
    encryption = (
        b' manifest:size="9"><manifest:encryption-data manifest:checksum-type="SHA1/1K" '
        b'manifest:checksum="AAAAAAAAAAAAAAAAAAAAAAAAAAA="><manifest:algorithm '
        b'manifest:algorithm-name="Blowfish CFB" manifest:initialisation-vector="AAAAAAAAAAA="/>'
        b'<manifest:key-derivation manifest:key-derivation-name="PBKDF2" '
        b'manifest:iteration-count="1024" manifest:salt="AAAAAAAAAAAAAAAAAAAAAA=="/>'
        b"</manifest:encryption-data></manifest:file-entry>"
    )
    return manifest.replace(entry + b"/>", entry + encryption)


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (LETTER[:600], "is damaged"),
        (with_part(LETTER, "content.xml", lambda content: content[:-200]), "is damaged"),
        (with_part(LETTER, "META-INF/manifest.xml", locked), "is password-protected"),
    ],
    ids=["cut", "garbled", "locked"],
)
def test_a_file_that_does_not_open_says_why(data, reason):
    with pytest.raises(DocumentError, match=f"the Office file {reason}"):
        pagemill.read(data)


def test_without_libreoffice_the_reason_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda *_, **__: None)
    with pytest.raises(DocumentError, match="apt install libreoffice-writer") as caught:
        converted(LETTER, tmp_path)
    assert not caught.value.lasting


def test_those_who_want_the_same_copy_share_one_conversion(tmp_path):
    (tmp_path / "input").write_bytes(LETTER)

    def version(name):
        conversion.convert(tmp_path / "input", tmp_path / name)
        status = (tmp_path / name).stat()
        return status.st_ino, status.st_mtime_ns

    with ThreadPoolExecutor() as threads:
        first, second, other = threads.map(version, ["a.pdf", "a.pdf", "b.pdf"])
    assert first == second != other


class Traces:
    """Of the LibreOffice processes whose files are in a folder."""

    def __init__(self, folder):
        self.folder, self.sockets = folder, set()

    def processes(self):
        everyone = psutil.process_iter(["cmdline"])
        return [p for p in everyone if self.folder.as_uri() in " ".join(p.info["cmdline"] or ())]

    def is_listening(self):
        own = (each.laddr for p in self.processes() for each in p.net_connections("unix"))
        self.sockets |= {path for path in own if "OSL_PIPE" in path}
        return bool(self.sockets)

    def left(self):
        deadline = time.monotonic() + 20
        while True:
            left = [
                *self.processes(),
                *self.folder.iterdir(),
                *filter(os.path.exists, self.sockets),
            ]
            if not left or time.monotonic() > deadline:
                return left
            time.sleep(0.05)


@pytest.fixture
def traces(tmp_path, monkeypatch):
    """Page processes must be new to see its folder, so each test has limits of its own."""
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return Traces(Path(folder))


def endless():
    values = '<table:table-cell table:number-columns-repeated="50" office:value-type="float" '
    rows = row([f'{values}office:value="1"/>'], 'table:number-rows-repeated="200000"')
    return open_document("spreadsheet", sheet("Endless", [rows]))


@pytest.mark.parametrize(
    ("limit", "flag"),
    [({"max_page_seconds": 2}, "--max-page-seconds"), ({"max_page_memory_mb": 250}, "-memory-mb")],
)
def test_libreoffice_ends_at_a_limit_and_leaves_nothing(limit, flag, traces):
    with pytest.raises(DocumentError, match=flag):
        pagemill.read(endless(), **limit)
    assert traces.left() == []


async def test_libreoffice_ends_when_the_reading_is_cancelled(traces):
    reading = asyncio.create_task(pagemill.aread(endless(), max_page_seconds=61))
    while not reading.done() and not (traces.processes() and traces.is_listening()):
        await asyncio.sleep(0.3)
    assert reading.cancel()
    assert await asyncio.to_thread(traces.left) == []
