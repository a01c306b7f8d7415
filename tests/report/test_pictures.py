"""Pictures of the right page, from any source, and a plain word where there can be none."""

import io
import tarfile
import threading
from dataclasses import replace

from PIL import Image
from pypdf import PdfWriter

from pagemill import sources
from pagemill.config.recipe import ADOPTED
from pagemill.report.findings import find_pages
from pagemill.report.pictures import TOO_LARGE, TOO_LATE, FetchBudget, render_pictures
from pagemill.settings import Settings
from tests.report.making import PATIENT, page
from tests.support.corpus import read_stamp, write_pdf

DOUBTED = page(status="suspect", reason="doubted")


async def pictures(workspace, **changes):
    """By the file's name."""
    limits = replace(PATIENT, **{"flagged": 20, "sample": 0} | changes)
    shown = find_pages(workspace.store, workspace.ledger.entries.values(), limits).flagged
    rendered = await render_pictures(shown, Settings(), limits)
    return {shown_page.entry.name.rpartition("/")[2]: rendered[shown_page] for shown_page in shown}


def in_tarball(workspace, pdf, **options):
    with tarfile.open(pdf.with_suffix(".tar.gz"), "w:gz") as archive:
        archive.add(pdf, f"inner/{pdf.name}")
    source = workspace.source(pdf.with_suffix(".tar.gz"))
    workspace.add(source, DOUBTED, **{"data": pdf.read_bytes()} | options)


async def test_each_kind_of_source_and_of_trouble(workspace, tmp_path):
    def pdf(name, document, **options):
        return write_pdf(tmp_path / name, document, 2, **options)

    workspace.add(pdf("plain.pdf", 1), page(), DOUBTED)
    workspace.add(pdf("turned.pdf", 2, sideways=[1]), page(status="suspect", rotation=90))
    in_tarball(workspace, pdf("packed.pdf", 3))
    in_tarball(workspace, pdf("adopted.pdf", 4), data=b"no hash", recipes=(ADOPTED,))
    workspace.add(pdf("touched.pdf", 5), DOUBTED)
    (tmp_path / "touched.pdf").unlink()
    pdf("touched.pdf", 5)
    workspace.add(pdf("changed.pdf", 6), DOUBTED)
    pdf("changed.pdf", 777)
    workspace.add("gone.pdf", DOUBTED)
    Image.new("RGB", (300, 150), "teal").save(tmp_path / "photo.png")
    workspace.add(tmp_path / "photo.png", DOUBTED)
    locked = PdfWriter(pdf("locked.pdf", 8))
    locked.encrypt("sesame")
    locked.write(tmp_path / "locked.pdf")
    workspace.add(tmp_path / "locked.pdf", DOUBTED)

    rendered = await pictures(workspace)
    assert "has changed" in rendered.pop("changed.pdf")
    assert "no such file" in rendered.pop("gone.pdf")
    assert "password-protected" in rendered.pop("locked.pdf")
    assert Image.open(io.BytesIO(rendered.pop("photo.png").webp)).size == (1100, 550)
    stamps = {name: read_stamp(picture.webp) for name, picture in rendered.items()}
    assert {name: (*stamp.id, stamp.turn) for name, stamp in stamps.items()} == {
        "plain.pdf": (1, 2, 0),
        "turned.pdf": (2, 1, 0),
        "packed.pdf": (3, 1, 0),
        "adopted.pdf": (4, 1, 0),
        "touched.pdf": (5, 1, 0),
    }


async def test_a_source_past_the_budget_is_not_fetched(workspace, tmp_path):
    in_tarball(workspace, write_pdf(tmp_path / "packed.pdf", 1, 1))
    assert await pictures(workspace, fetched_mb=0) == {"packed.pdf": TOO_LARGE}


def test_what_lies_before_a_member_counts_only_in_a_stream():
    def member(archive, offset):
        return sources.Source(f"{archive}::m", "m", size=10, archive=archive, offset=offset)

    budget = FetchBudget(150)
    assert budget.take(member("/a.zip", 10**9)) and budget.take(member("/a.tar", 10**9))
    assert not budget.take(member("/a.tar.gz", 200))
    assert budget.take(member("/a.tar.gz", 100)) and budget.take(member("/a.tar.gz", 110))
    assert not budget.take(member("/b.tar.gz", 5))


async def test_a_fetch_that_hangs_is_left_behind(workspace, tmp_path, monkeypatch):
    in_tarball(workspace, write_pdf(tmp_path / "packed.pdf", 1, 1))
    release, daemons = threading.Event(), []

    def hang(*_):
        daemons.append(threading.current_thread().daemon)
        release.wait()
        raise OSError

    monkeypatch.setattr(sources.Fetcher, "fetch", hang)
    try:
        assert await pictures(workspace, render_seconds=0.5) == {"packed.pdf": TOO_LATE}
        assert all(daemons)  # any other thread would hold up the exit
    finally:
        release.set()
