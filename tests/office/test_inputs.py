import hashlib
import io
from email.message import EmailMessage

import pandas as pd
import pypdf
import pytest

from pagemill.config.credentials import Credentials
from pagemill.pdf.handle import Handle, stamp_of
from pagemill.pdf.pool import Pool
from pagemill.report.jobs import RENDERER, RenderPicture
from pagemill.settings import Settings
from pagemill.workspace.paths import MarkdownPaths
from tests.office.making import needs_libreoffice, open_document, paragraph, slide
from tests.sources.conftest import inputs  # noqa: F401
from tests.sources.making import touch, write, zipped
from tests.support import runs


def mail(*attachments):
    message = EmailMessage()
    message["From"] = "master@example.org"
    message.set_content("See the attachments.")
    message.add_alternative('<img src="cid:logo@example.org">', "html")
    html = message.get_payload()[1]
    html.add_related(b"logo", "image", "png", cid="<logo@example.org>", filename="logo.png")
    for name, kind, data in attachments:
        message.add_attachment(data, *kind.split("/"), filename=name)
    return message


def test_office_files_are_found_and_their_lock_files_are_not(inputs):  # noqa: F811
    touch("in/a.docx", "in/b.XLS", "in/~$a.docx", "in/.~lock.a.docx#")
    write("in/set.zip", zipped([("c.odp", b""), ("~$c.pptx", b"")]))
    assert inputs.names("in") == ["in/a.docx", "in/b.XLS", "in/set.zip::c.odp"]
    assert inputs.skipped == ["in/.~lock.a.docx#", "in/set.zip::~$c.pptx", "in/~$a.docx"]
    assert inputs.names("in/*.docx") == ["in/a.docx"]


def test_a_list_s_column_of_pdfs_wins_over_one_of_their_originals(inputs):  # noqa: F811
    touch("a.docx", "a.pdf")
    write("both.csv", b"original,copy\na.docx,a.pdf\n")
    write("one.csv", b"title,file\nNotice,a.docx\n")
    assert inputs.names("both.csv", "one.csv") == ["a.pdf", "a.docx"]


def test_a_mail_s_attachments_are_inputs_and_the_rest_is_listed(inputs):  # noqa: F811
    message = mail(
        ("../../a.pdf", "application/pdf", b"one"),
        ("Größe.xlsx", "application/octet-stream", b"two"),
        ("scan.png", "image/png", b"three"),
        ("scan.png", "image/png", b"four"),
        (None, "application/pdf", b"five"),
        ("more.zip", "application/zip", b""),
    )
    message.add_attachment(mail(("Invoice no. 7", "application/pdf", b"six")))
    write("in/m.eml", bytes(message))
    found = inputs.find("in")
    assert inputs.contents(found) == [b"one", b"two", b"three", b"four", b"five", b"six"]
    names = ["../../a.pdf", "Größe.xlsx", "scan.png", "scan.png#2", "attachment.pdf"]
    assert [source.member for source in found] == [*names, "Invoice no. 7.pdf"]
    assert MarkdownPaths().assign(found[0]) == "markdown/m/a.md"
    rest = {"body.txt", "body.html", "logo.png (inline)", "more.zip"}
    assert {name.removeprefix("in/m.eml::") for name in inputs.skipped} == rest
    assert inputs.contents(inputs.find("in/m.eml::scan.png#2")) == [b"four"]


def test_a_pdf_keeps_its_name_beside_the_office_files_that_it_was_made_from(inputs):  # noqa: F811
    for name in ("a.docx", "a.pdf", "a.xlsx"):
        write(f"in/{name}", name.encode())
    paths = map(MarkdownPaths().assign, inputs.find("in"))
    assert list(paths) == [f"markdown/in/{name}.md" for name in ("a.docx", "a", "a.xlsx")]


def test_a_bad_mail_has_a_reason(inputs):  # noqa: F811
    whole = bytes(mail(("a.pdf", "application/pdf", bytes(1 << 20))))
    write("cut.eml", whole[:-500])
    write("junk.eml", b"\0\1\2")
    write("large.eml", whole)
    assert "cut off" in inputs.find("cut.eml")[-1].problem
    assert "no e-mail's headers" in inputs.find("junk.eml")[-1].problem
    assert "--max-file-mb" in inputs.find("large.eml", max_file_mb=1)[-1].problem
    assert inputs.names("large.eml") == ["large.eml::a.pdf"]


@needs_libreoffice
async def test_the_viewer_and_the_report_get_pictures(tmp_path):
    (path := tmp_path / "a.odp").write_bytes(open_document("presentation", slide("A") + slide("B")))
    handle = Handle(path, stamp_of(path), Credentials(), 100)
    async with Pool(RENDERER, 1, Settings()) as pool:
        jobs = [RenderPicture(handle, tmp_path / "copy.pdf", page, 0) for page in (1, 2)]
        first, second = [await pool.run(job) for job in jobs]
    assert first.width > first.height and first.webp != second.webp


@needs_libreoffice
@pytest.mark.slow
@pytest.mark.usefixtures("in_process")
async def test_the_manual_s_run_converts_each_file_once(tmp_path):
    def letter(text):
        return open_document("text", paragraph(text))

    write(tmp_path / "letters/notice.odt", letter("The harbour opens at seven."))
    attachment = "reply.odt", "application/octet-stream", letter("It closes at dusk.")
    write(tmp_path / "mail/m.eml", bytes(mail(attachment)))
    workspace, folders = tmp_path / "out", (tmp_path / "letters", tmp_path / "mail")
    await runs.convert(workspace, *folders, export="pdf")
    texts = {name: text.strip() for name, text in runs.markdown(workspace).items()}
    assert texts == {
        "notice.odt.md": "The harbour opens at seven.",
        "reply.odt.md": "It closes at dusk.",
    }
    assert set(pd.read_parquet(workspace / "documents.parquet").status) == {"done"}
    original = hashlib.sha256((tmp_path / "letters/notice.odt").read_bytes()).hexdigest()
    assert list(workspace.glob(f"state/pages/*/{original}"))
    copy = (workspace / "pdf/m/reply.odt.pdf").read_bytes()
    assert "/StructTreeRoot" in pypdf.PdfReader(io.BytesIO(copy)).root_object

    def written():
        files = (*workspace.glob("markdown/**/*.md"), *workspace.glob("pdf/**/*.pdf"))
        return {path: path.stat().st_mtime_ns for path in files}

    before = written()
    await runs.convert(workspace, *folders, export="pdf")
    assert written() == before
