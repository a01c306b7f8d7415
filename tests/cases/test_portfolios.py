"""Files whose pages are not their content, and image formats beyond the usual ones."""

import io
import zipfile

import pandas as pd
import pikepdf
import pytest
from PIL import Image
from pypdf import PdfWriter
from pypdf.generic import ArrayObject, BooleanObject, DictionaryObject, NameObject, StreamObject

from pagemill.config.credentials import Credentials
from pagemill.engines.jobs import ListAttachments
from pagemill.errors import DocumentError
from pagemill.pdf.handle import Handle, stamp_of
from pagemill.pdf.opening import OpenFiles
from tests.cpu.drawing import HARBOUR, ORCHARD, RAILWAY, Page
from tests.support import runs

NOTICE = "For the best experience, open this PDF portfolio in Acrobat."


def pdf(text, files=(), password=None, **catalog):
    page = Page().paragraph(72, 140, text)
    page.canvas.save()
    writer = PdfWriter(clone_from=io.BytesIO(page.file.getvalue()))
    for name, data in files:
        writer.add_attachment(name, data)
    writer.root_object.update({NameObject(f"/{key}"): value for key, value in catalog.items()})
    if "NeedsRendering" in catalog:
        form = {"/Fields": ArrayObject(), "/XFA": writer._add_object(StreamObject())}
        form = DictionaryObject({NameObject(key): value for key, value in form.items()})
        writer.root_object[NameObject("/AcroForm")] = form
    if password:
        writer.encrypt(password)
    writer.write(file := io.BytesIO())
    return file.getvalue()


def portfolio(*files, cover=NOTICE, **options):
    return pdf(cover, files, Collection=DictionaryObject(), **options)


def inspect(folder, data, *passwords):
    (path := folder / "input").write_bytes(data)
    handle = Handle(path, stamp_of(path), Credentials(passwords=passwords), 100)
    return OpenFiles().inspect(handle, folder / "spare")


def statuses(workspace):
    rows = pd.read_parquet(workspace / "documents.parquet")
    return {row.source.rpartition("/")[2]: row.status for row in rows.itertuples()}


def skipped(workspace):
    rows = pd.read_parquet(workspace / "skipped.parquet")
    return [source.rpartition("/")[2] for source in rows.source]


async def test_a_portfolio_s_documents_are_inputs(tmp_path, workspace):
    (inputs := tmp_path / "in").mkdir()
    inner = portfolio(("deep.pdf", pdf(RAILWAY)), cover=ORCHARD)
    files = [("<0>a.pdf", pdf(HARBOUR)), ("notes.epub", b"PK"), ("bad.pdf", b""), ("in.pdf", inner)]
    (inputs / "case.pdf").write_bytes(portfolio(*files))
    (inputs / "empty.pdf").write_bytes(portfolio(("notes.epub", b"PK")))
    with zipfile.ZipFile(inputs / "set.zip", "w") as archive:
        archive.writestr("p.pdf", portfolio(("../../b.pdf", pdf(ORCHARD))))
    (inputs / "bill.pdf").write_bytes(pdf(HARBOUR, [("bill.xml", b"<a/>")]))
    (inputs / "memo.epub").touch()
    expected = {
        "bill.pdf": "done",
        "case.pdf::a.pdf": "done",
        "case.pdf::bad.pdf": "failed",
        "case.pdf::in.pdf::cover sheet": "done",
        "case.pdf::in.pdf::deep.pdf": "done",
        "empty.pdf": "failed",
        "b.pdf": "done",
    }
    await runs.convert(workspace, inputs)
    assert statuses(workspace) == expected
    texts = {name: text.strip() for name, text in runs.markdown(workspace).items()}
    assert texts == {
        "a.md": HARBOUR,
        "bill.md": HARBOUR,
        "cover sheet.md": ORCHARD,
        "deep.md": RAILWAY,
        "b.md": ORCHARD,
    }
    assert (workspace / "markdown/set/p/b.md").exists()
    others = ["memo.epub", "bill.pdf::bill.xml", "empty.pdf::notes.epub", "case.pdf::notes.epub"]
    assert skipped(workspace) == others

    written = {path: path.stat().st_mtime_ns for path in workspace.glob("markdown/**/*.md")}
    await runs.convert(workspace, inputs)
    assert statuses(workspace) == expected
    assert {path: path.stat().st_mtime_ns for path in written} == written

    (inputs / "case.pdf").write_bytes(portfolio(("a.pdf", pdf(RAILWAY))))
    await runs.convert(workspace, inputs / "case.pdf")
    assert statuses(workspace) == expected
    assert runs.markdown(workspace)["a.md"].strip() == RAILWAY
    assert skipped(workspace) == others[:-1]


async def test_a_document_leaves_with_the_run_that_reads_its_portfolio(tmp_path, workspace):
    files = [("a.pdf", pdf(HARBOUR)), ("b.pdf", pdf(ORCHARD))]
    for count in (2, 1):
        (tmp_path / "case.pdf").write_bytes(portfolio(*files[:count]))
        await runs.convert(workspace, tmp_path / "case.pdf", prune=True)
    assert statuses(workspace) == {"case.pdf::a.pdf": "done"}
    assert list(runs.markdown(workspace)) == ["a.md"]


def test_a_pdf_with_attachments_is_no_portfolio(tmp_path):
    assert inspect(tmp_path, pdf(HARBOUR, [("a.pdf", pdf(ORCHARD))])).contents is None


def test_files_that_are_attached_to_a_pdf_or_its_pages_are_named_once_each(tmp_path):
    with pikepdf.open(io.BytesIO(pdf(HARBOUR, [("a.xml", b"<a/>")]))) as file:
        clipped = pikepdf.AttachedFileSpec(file, b"1,2", filename="é.csv")
        clips = [
            pikepdf.Dictionary(Subtype=pikepdf.Name.FileAttachment, FS=each, Rect=[0, 0, 9, 9])
            for each in (clipped.obj, file.attachments["a.xml"].obj, "elsewhere.txt")
        ]
        file.pages[0].Annots = pikepdf.Array([*clips, None])
        file.save(saved := io.BytesIO(), encryption=pikepdf.Encryption(user="key", owner="own"))
    handle = inspect(tmp_path, saved.getvalue(), "wrong", "key").handle
    assert ListAttachments(handle).run(OpenFiles()) == ("a.xml", "é.csv")


def test_a_portfolio_with_a_password_is_refused(tmp_path):
    with pytest.raises(DocumentError, match="portfolio has a password"):
        inspect(tmp_path, portfolio(("a.pdf", pdf(ORCHARD)), password="key"), "key")


@pytest.mark.parametrize("dynamic", [True, False])
def test_an_xfa_placeholder_fails(tmp_path, dynamic):
    form = pdf(
        "Please wait... Your viewer cannot show this.", NeedsRendering=BooleanObject(dynamic)
    )
    with pytest.raises(DocumentError, match="XFA form with only a placeholder"):
        inspect(tmp_path, form)


def test_an_xfa_form_with_pages_of_its_own_is_read(tmp_path):
    assert inspect(tmp_path, pdf(HARBOUR, NeedsRendering=BooleanObject(False))).damage == ""
    assert (
        "dynamic XFA" in inspect(tmp_path, pdf(HARBOUR, NeedsRendering=BooleanObject(True))).damage
    )


def test_webp_is_read(tmp_path):
    Image.new("RGB", (40, 30), "navy").save(file := io.BytesIO(), "WEBP", lossless=True)
    inspection = inspect(tmp_path, file.getvalue())
    frame = OpenFiles().get(inspection.handle).frame(1)
    assert (inspection.pages, frame.size, frame.getpixel((0, 0))) == (1, (40, 30), (0, 0, 128))


def test_heic_is_refused_by_name(tmp_path):
    with pytest.raises(DocumentError, match=r"HEIC image.*save it as JPEG"):
        inspect(tmp_path, b"\0\0\0\x18ftypheic\0\0\0\0mif1heic")
