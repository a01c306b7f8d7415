"""--apply_filter and --max_page_error_rate."""

import textwrap

import pytest
from PIL import Image, ImageDraw
from reportlab.pdfgen.canvas import Canvas

from pagemill.engines.filter import objection
from tests.support import command, runs
from tests.support.corpus import page_text, write_pdf
from tests.support.simulator import Reply, Simulator

pytestmark = pytest.mark.usefixtures("in_process")

GERMAN = (
    "Der Gemeinderat hat am Dienstag beschlossen, die alte Brücke nicht abzureißen. Sie wird im "
    "Frühjahr mit Mitteln des Landes saniert und ist dann auch für den Radverkehr offen. Eine "
    "Umleitung führt bis dahin über das Wehr. "
)
SPAM = (
    "Download The Silent Harbour ebook for free in PDF or EPUB. Read online or download this "
    "book now. Free download of The Silent Harbour PDF, no account needed, for your Kindle. "
) * 3
FOREIGN = {
    "German": GERMAN,
    "French": "Le conseil a décidé que le vieux pont ne sera pas démoli dans les années qui "
    "viennent, et les travaux sont prévus pour le printemps. ",
    "Spanish": "El ayuntamiento decidió que el puente viejo no se derribará, y las obras "
    "empezarán en primavera con una ayuda del gobierno. ",
    "Finnish": "Kaupunginvaltuusto päätti tiistaina, että vanhaa siltaa ei pureta, ja työt "
    "alkavat keväällä, kun jäät ovat lähteneet. ",
    "Vietnamese": "Hội đồng thành phố đã quyết định không phá dỡ cây cầu cũ vào mùa xuân. ",
    "Russian": "Городской совет решил не сносить старый мост, работы начнутся весной. ",
    "Chinese": "市议会决定不拆除旧桥，维修工程将于明年春天开始，预计秋天完工。",
}
KEPT = {
    "prose": page_text(1, 1),
    "too short to tell": "Das ist nicht viel.",
    "a parts list": "Bolt M8 steel 20 mm 4 EA\nWasher zinc plated 8 EA\nBracket left 1 EA\n" * 20,
    "addresses": "Acme Corp, Wilmington DE 19801\nBayou Supply, Baton Rouge LA 70801\n" * 20,
    "a quotation": page_text(1, 1) + GERMAN,
    "a manual": page_text(1, 1) + "Download the free driver, then download the PDF guide. " * 2,
    "figures": "12.5 13.7 99.1\n" * 100,
}


@pytest.mark.parametrize("language", FOREIGN)
def test_other_languages_are_left_out(language):
    assert objection(FOREIGN[language] * 6).startswith("not in English")


@pytest.mark.parametrize("kind", KEPT)
def test_english_and_doubtful_text_is_kept(kind):
    assert objection(KEPT[kind]) == ""


def typeset(path, *pages, field=False):
    canvas = Canvas(str(path))
    for page in pages:
        for row, line in enumerate(textwrap.wrap(page, 80)):
            canvas.drawString(72, 750 - 16 * row, line)
        if field and page is pages[-1]:
            canvas.acroForm.textfield(name="surname", x=72, y=100)
        canvas.showPage()
    canvas.save()


async def test_filtered_documents_get_a_reason_and_no_request(tmp_path):
    folder, workspace = tmp_path / "in", tmp_path / "work"
    write_pdf(folder / "english.pdf", 1, 2)
    typeset(folder / "german.pdf", "The abstract of this thesis is in English.", *[GERMAN * 3] * 6)
    typeset(folder / "spam.pdf", SPAM)
    typeset(folder / "form.pdf", *(page_text(2, page) for page in range(1, 9)), field=True)
    scan = Image.new("L", (600, 800), 255)
    ImageDraw.Draw(scan).text((50, 50), "Nur ein Bild", font_size=40)
    scan.save(folder / "scan.pdf")
    with Simulator() as server:
        for _ in range(2):
            summary = await runs.convert(workspace, folder, server=server.url, apply_filter=True)
            assert summary.exit_code == 0
            assert server.requests == {(1, 1): 1, (1, 2): 1, None: 1}
    rows = command.documents(workspace).itertuples()
    assert {row.source.split("/")[-1]: (row.status, row.reason.split(":")[0]) for row in rows} == {
        "english.pdf": ("done", ""),
        "scan.pdf": ("done", ""),
        "german.pdf": ("filtered", "not in English"),
        "spam.pdf": ("filtered", "download spam"),
        "form.pdf": ("filtered", "a form"),
    }
    assert len(command.records(workspace)) == len(runs.markdown(workspace)) == 2

    summary = await runs.convert(workspace, folder)
    assert summary.documents["done"] == 5


async def test_the_error_rate_keeps_a_document_out_of_results_but_keeps_its_pages(tmp_path):
    for number in (1, 2):
        write_pdf(tmp_path / f"in/{number}.pdf", number, 4)
    workspace = tmp_path / "work"
    with Simulator(script=lambda page, *_: Reply(raw="") if page == (2, 3) else None) as server:
        settings = {"server": server.url, "max_page_retries": 1, "max_page_error_rate": 0.004}
        await runs.convert(workspace, tmp_path / "in", **settings)
        assert len(command.records(workspace)) == 1
        assert (len(runs.markdown(workspace)), len(command.pages(workspace))) == (2, 8)
        server.script = None
        await runs.retry(workspace)
    assert len(command.records(workspace)) == 2
    assert sum(n for page, n in server.requests.items() if page) == 9
