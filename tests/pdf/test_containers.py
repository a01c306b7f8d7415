import io
import random
import zipfile
from email.message import EmailMessage

import pypdf
import pytest

from pagemill.config.credentials import Credentials
from pagemill.errors import DocumentError
from pagemill.pdf import containers
from pagemill.pdf.handle import Handle, stamp_of
from pagemill.pdf.opening import OpenFiles
from tests.sources.making import tarball, zipped
from tests.support.corpus import write_pdf

FORM_UPLOAD = (
    b"Content-Type: multipart/form-data\r\n\r\n--x\r\nContent-Disposition: form-data\r\n\r\n"
)


@pytest.fixture
def pdfs(tmp_path):
    return [write_pdf(tmp_path / f"{n}.pdf", n, 2, sparse=True).read_bytes() for n in (1, 2, 3)]


@pytest.fixture
def pages(tmp_path):
    def count(data):
        path = tmp_path / "input.pdf"
        path.write_bytes(data)
        handle = Handle(path, stamp_of(path), Credentials(), 100)
        return OpenFiles().inspect(handle, tmp_path / "repaired.pdf").pages

    return count


def warc(pdfs):
    header = b"WARC/1.0\r\nWARC-Type: resource\r\nContent-Length: %d\r\n\r\n"
    return b"".join(header % len(pdf) + pdf + b"\r\n\r\n" for pdf in pdfs)


def mail(pdfs):
    message = EmailMessage()
    message.set_content("See the attachment.")
    message.add_attachment(b"PLACE", "application", "pdf", cte="8bit")
    return bytes(message).replace(b"PLACE", pdfs[0])


def with_attachments(pdf, *attachments):
    writer, output = pypdf.PdfWriter(clone_from=io.BytesIO(pdf)), io.BytesIO()
    for number, data in enumerate(attachments):
        writer.add_attachment(f"file {number}", data)
    writer.write(output)
    assert all(data in output.getvalue() for data in attachments)  # not compressed
    return output.getvalue()


def updated(pdf, header=b""):
    writer, output = pypdf.PdfWriter(io.BytesIO(pdf + header), incremental=True), io.BytesIO()
    writer.add_metadata({"/Title": "Revised"})
    writer.write(output)
    return output.getvalue()


def stored_zip(pdfs):
    return zipped([(f"{n}.pdf", pdf) for n, pdf in enumerate(pdfs)], zipfile.ZIP_STORED)


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (warc, "web archive"),
        (lambda pdfs: warc(pdfs[:1]), "web archive"),
        (lambda pdfs: tarball([("a.pdf", pdfs[0]), ("b.png", b"image")], ""), "tar archive"),
        (stored_zip, "zip archive"),
        (mail, "MIME message"),
        (b"".join, "3 PDFs"),
        (lambda pdfs: b"an unknown container\0".join([b"", *pdfs, b""]), "3 PDFs"),
        (lambda pdfs: FORM_UPLOAD + b"\r\n--x\r\n\r\n".join(pdfs[:2]), "2 PDFs"),
        (lambda pdfs: pdfs[0] + pdfs[1][:-200], "2 PDFs"),
        (lambda pdfs: pdfs[0][: pdfs[0].index(b"endstream") - 5] + pdfs[1], "2 PDFs"),
        (lambda pdfs: with_attachments(pdfs[0], pdfs[1]) + updated(pdfs[2]), "2 PDFs"),
    ],
)
def test_a_container_is_refused_with_what_it_is(pdfs, pages, make, reason):
    with pytest.raises(DocumentError, match=reason):
        pages(make(pdfs))


@pytest.mark.parametrize(
    "make",
    [
        lambda pdfs: b"HTTP/1.1 200 OK\r\nContent-Type: application/pdf\r\n\r\n" + pdfs[0],
        lambda pdfs: FORM_UPLOAD + pdfs[0] + b"\r\n--x--\r\n",
        lambda pdfs: b"%PDF-1.4\n" + pdfs[0],
        lambda pdfs: updated(updated(pdfs[0])),
        lambda pdfs: updated(pdfs[0], header=b"%PDF-1.4\n"),
        lambda pdfs: with_attachments(pdfs[0], pdfs[1], pdfs[2]),
        lambda pdfs: with_attachments(pdfs[0], stored_zip(pdfs), warc(pdfs)),
        lambda pdfs: with_attachments(pdfs[0], with_attachments(pdfs[1], pdfs[2])),
        lambda pdfs: pdfs[0] * 2,
        lambda pdfs: pdfs[0][:700] + pdfs[0],
    ],
)
def test_a_single_pdf_opens_whatever_is_around_or_inside_it(pdfs, pages, make):
    assert pages(make(pdfs)) == 2


def test_the_verdict_does_not_depend_on_where_chunks_end(pdfs, pages, monkeypatch):
    nested = with_attachments(pdfs[0], pdfs[1])
    for size in random.Random(0).sample(range(7, 400), 30):
        monkeypatch.setattr(containers, "_CHUNK", size)
        assert pages(nested) == 2
        with pytest.raises(DocumentError, match="2 PDFs"):
            pages(nested + pdfs[2])
