"""Every input gets its row, and a bad one stops nothing."""

import hashlib
import io
import os
import tarfile
import zipfile

import numpy as np
import pypdf
import pypdfium2
import pytest
from PIL import Image
from reportlab.pdfgen.canvas import Canvas

from tests.support.command import documents, pages, records
from tests.support.corpus import answer_text, page_text
from tests.support.reading import rows
from tests.support.runs import convert, markdown


def encrypt(path, user, owner):
    writer = pypdf.PdfWriter(clone_from=path)
    writer.encrypt(user, owner, algorithm="AES-256")
    writer.write(path)
    return path


def edit(path, change):
    path.write_bytes(change(path.read_bytes()))
    return path


def picture(path):
    return pypdfium2.PdfDocument(path)[0].render(scale=1.5).to_pil()


async def test_each_bad_file_has_its_own_reason(workspace, pdf, tmp_path):
    files = {
        "empty": edit(pdf(1), lambda _: b""),
        "truncated": edit(pdf(2), lambda data: data[:60]),
        "password": encrypt(pdf(3), "sesame", "boss"),
        "HTML": edit(pdf(4), lambda _: b"<!DOCTYPE html><title>Sign in</title>"),
        "not a PDF": edit(pdf(5), lambda _: b"PK\x03\x04"),
        "image is damaged": edit(pdf(6, name="6.png"), lambda _: b"\x89PNG\r\n"),
        "missing": tmp_path / "absent.pdf",
    }
    good = pdf(7), encrypt(pdf(8), "", "boss")
    summary = await convert(workspace, *files.values(), *good)
    table = documents(workspace)
    assert list(table.status) == ["failed"] * 7 + ["done"] * 2
    for cause, reason in zip(files, table.reason, strict=False):
        assert cause in reason
    assert (summary.exit_code, len(records(workspace))) == (3, 2)

    await convert(workspace, *files.values(), passwords=["wrong", "sesame"])
    assert documents(workspace).status[2] == "done"
    assert not any(
        b"sesame" in path.read_bytes() for path in workspace.rglob("*") if path.is_file()
    )


async def test_a_file_cut_half_way_is_never_taken_for_whole(workspace, pdf):
    await convert(workspace, edit(pdf(pages=8), lambda data: data[: len(data) // 2]))
    (row,) = documents(workspace).itertuples()
    assert row.status == "partial"
    assert "truncated" in row.reason
    assert page_text(1, 2).split("\n\n")[1] in markdown(workspace)["1.md"]


async def test_pages_are_found_without_their_list(workspace, pdf):
    lost = edit(pdf(), lambda data: data.replace(b"/Catalog/Pages 2 0 R", b"/Catalog/Pages 0 0 R"))
    await convert(workspace, pdf(name="clean.pdf"), lost)
    assert markdown(workspace)["1.md"] == markdown(workspace)["clean.md"]
    assert list(documents(workspace).status) == ["done", "partial"]


async def test_a_repaired_file_that_lacks_a_page_says_so(workspace, pdf):
    def damage(data):
        return data.replace(b"/Root 1 0 R", b"/Root 99 0 R").replace(b"5 0 R 7 0", b"5 0 R 0 0")

    await convert(workspace, edit(pdf(), damage))
    (row,) = documents(workspace).itertuples()
    assert row.status == "partial" and "pages may be missing" in row.reason


@pytest.mark.parametrize(
    "habit",
    [
        lambda data: b"\xef\xbb\xbf\r\n" + data,
        lambda data: data + b"\0" * 3000,
        lambda data: data.replace(b"startxref\n", b"startxref\n9"),
        lambda data: data.replace(b"/Root 1 0 R", b"/Root 99 0 R"),
    ],
    ids=["prefix", "padding", "wrong offset", "wrong root"],
)
async def test_a_harmless_flaw_gives_the_same_text(workspace, pdf, habit):
    summary = await convert(workspace, pdf(name="clean.pdf"), edit(pdf(), habit))
    assert markdown(workspace)["1.md"] == markdown(workspace)["clean.md"]
    assert summary.exit_code == 0


async def test_one_broken_page_leaves_the_others(workspace, pdf, server):
    broken = edit(pdf(), lambda data: data.replace(b"5 0 R 7 0 R", b"5 0 R 0 0 R"))
    await convert(workspace, broken, server=server.url)
    assert list(pages(workspace).status) == ["ok", "failed", "ok"]
    assert list(documents(workspace).status) == ["partial"]
    assert markdown(workspace)["1.md"] == f"{answer_text(1, 1)}\n\n{answer_text(1, 3)}"


async def test_huge_and_thin_pages_stay_within_the_pixel_budget(read, tmp_path, server):
    canvas = Canvas(str(tmp_path / "odd.pdf"))
    for size in ((14400, 14400), (14400, 3)):
        canvas.setPageSize(size)
        canvas.rect(1000, 0, 5000, size[1] / 2, fill=1)
        canvas.showPage()
    canvas.save()
    document = await read(tmp_path / "odd.pdf", server=server.url, max_page_memory_mb=400)
    assert list(rows(document).status) == ["ok", "ok"]


async def test_a_filled_field_is_read(workspace, tmp_path, server):
    canvas = Canvas(str(tmp_path / "form.pdf"))
    canvas.acroForm.textfield(
        name="name", value="Harbour Works", x=100, y=500, borderWidth=0, fillColor=None
    )
    canvas.showPage()
    canvas.save()
    await convert(workspace, tmp_path / "form.pdf")
    assert "Harbour Works" in markdown(workspace)["form.md"]
    await convert(workspace, server=server.url)
    assert server.bodies  # the model is not spared it as blank


async def test_images_as_scanners_and_cameras_save_them(workspace, pdf, tmp_path, server):
    sheets = [picture(pdf(number, pages=1)) for number in range(1, 7)]
    folder = tmp_path / "images"
    folder.mkdir()
    sheets[0].save(folder / "1.TIF", save_all=True, append_images=[sheets[1]])
    exif = Image.Exif()
    exif[0x0112] = 6
    sheets[2].rotate(90, expand=True).save(folder / "3.jpg", exif=exif)
    clear = Image.new("RGBA", sheets[3].size)
    clear.putalpha(sheets[3].convert("L").point(lambda shade: 255 - shade))
    clear.save(folder / "4.png")
    Image.fromarray(np.asarray(sheets[4].convert("L"), np.uint16) * 257).save(folder / "5.png")
    sheets[5].save(folder / "6.pdf", format="PNG")
    await convert(workspace, folder, server=server.url)
    assert markdown(workspace) == {"1.md": f"{answer_text(1, 1)}\n\n{answer_text(2, 1)}"} | {
        f"{number}.md": answer_text(number, 1) for number in range(3, 7)
    }
    assert set(pages(workspace).attempts) == {1}


async def test_names_that_collide_or_climb_get_their_own_outputs(workspace, pdf, tmp_path, server):
    names = ["a/x.pdf", "b/x.pdf", "a/X.PDF", "../../up.pdf", "/root.pdf", "é #?[1]" * 30 + ".pdf"]
    with tarfile.open(tmp_path / "pile.tar.gz", "w:gz") as tar:
        for number, name in enumerate(names, 1):
            data, member = pdf(number, pages=1).read_bytes(), tarfile.TarInfo(name)
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    with zipfile.ZipFile(tmp_path / "pile.zip", "w") as archive:
        archive.write(pdf(7, pages=1), "a/x.pdf")
    loose = pdf(8, pages=1, name="{0} [2].pdf"), pdf(9, pages=1, name=os.fsdecode(b"caf\xe9.pdf"))
    archives = tmp_path / "pile.tar.gz", tmp_path / "pile.zip"
    await convert(workspace, *archives, *loose, server=server.url)
    table = documents(workspace)
    assert table.source.nunique() == 9
    for number, path in enumerate(table.markdown, 1):
        assert (workspace / path).resolve().is_relative_to(workspace / "markdown")
        assert (workspace / path).read_text() == answer_text(number, 1)
    assert records(workspace)[0]["metadata"]["Source-File"] == f"{archives[0]}::a/x.pdf"


async def test_the_same_bytes_under_two_names_cost_one_inference(workspace, pdf, server):
    await convert(workspace, pdf(name="a.pdf"), pdf(name="b.pdf"), server=server.url)
    await convert(workspace, pdf(name="c.pdf"), server=server.url)
    assert len({record["id"] for record in records(workspace)}) == 1
    assert (len(records(workspace)), len(server.bodies)) == (3, 3)


async def test_labels_and_spans(workspace, pdf, server):
    writer = pypdf.PdfWriter(clone_from=pdf(pages=2))
    writer.insert_blank_page(index=1)
    writer.set_page_label(0, 1, style="/r")
    writer.set_page_label(2, 2, style="/D")
    writer.write(path := pdf())
    texts = [answer_text(1, 1) + " 𝛑\u2028é", "", answer_text(1, 2)]
    server.script = lambda page, *_: texts[0] if page == (1, 1) else None
    await convert(workspace, path, server=server.url)
    table, (record,) = pages(workspace), records(workspace)
    assert table[["page", "label", "status"]].values.tolist() == [
        [1, "i", "ok"],
        [2, "ii", "blank"],
        [3, "1", "ok"],
    ]
    spans = record["attributes"]["pdf_page_numbers"]
    assert [record["text"][start:end] for start, end, _ in spans] == [
        texts[0] + "\n\n",
        "",
        texts[2],
    ]
    assert spans == table[["start", "end", "page"]].values.tolist()
    assert record["id"] == hashlib.sha1(record["text"].encode()).hexdigest()


async def test_inputs_past_a_limit_are_refused_until_it_is_raised(workspace, pdf, tmp_path, server):
    Image.new("1", (1500, 1000)).save(tmp_path / "wide.png")
    writer = pypdf.PdfWriter(clone_from=pdf(2, pages=1))
    writer.add_attachment("ballast", bytes(1 << 20))
    writer.write(heavy := pdf(2))
    files = pdf(pages=3), tmp_path / "wide.png", heavy
    limits = {"max_file_pages": 2, "max_image_megapixels": 1, "max_file_mb": 1}
    await convert(workspace, *files, server=server.url, **limits)
    for name, reason in zip(limits, documents(workspace).reason, strict=True):
        assert f"--{name.replace('_', '-')}" in reason
    assert not server.bodies
    assert (await convert(workspace, *files, server=server.url)).exit_code == 0


async def test_a_file_that_changes_under_the_run_is_not_mixed(workspace, pdf, server):
    path = pdf(pages=40)

    def script(page, attempt, body):
        if page == (1, 1):
            pdf(2, pages=40, name="1.pdf")

    server.script = script
    await convert(workspace, path, server=server.url)
    assert "changed" in documents(workspace).reason[0]
    await convert(workspace, path, server=server.url)
    assert markdown(workspace)["1.md"] == "\n\n".join(answer_text(2, n) for n in range(1, 41))
