"""Heading levels hold for the whole document, whichever engine read its pages."""

import io

import pypdfium2 as pdfium
import pytest
from msgspec.structs import replace
from pypdf import PdfWriter
from pypdf.generic import ArrayObject, DictionaryObject, NameObject, NumberObject

from pagemill.document import Block, OutlineEntry, Typography
from pagemill.pdf.structure import read_bookmarks, read_tagged_headings
from pagemill.settings import Settings
from pagemill.workspace.checkpoints import Checkpoints
from pagemill.workspace.store import Store
from tests.cpu import drawing
from tests.document.making import assemble, page

TEXT = drawing.HARBOUR
BODY = Block("paragraph", TEXT, style=Typography(10, "Times", lines=3))


def outline(document):
    return [f"{part.level} {part.text}" for part in document.parts if part.kind == "heading"]


def heading(text, size, kind="heading", font="Sans"):
    return Block(kind, text, level=2 * (kind == "heading"), style=Typography(size, font))


def entries(*lines):
    return tuple(OutlineEntry(line[2:], int(line[0])) for line in lines)


@pytest.mark.parametrize(
    "expected",
    [
        ["1 1 Ports", "2 1.1 Dover", "3 1.1.1 Piers", "2 1.2 Hull", "1 2 Tides", "1 References"],
        ["1 I. Ports", "2 A. Dover", "3 1. Piers", "3 2. Docks", "2 B. Hull", "1 II. Tides"],
        ["1 Part I", "2 Item 1. Trade", "2 Item 2. Land", "1 Part II", "2 Item 5. Shares"],
        ["1 Chapter 1 Ports", "2 1.1 Dover", "1 Appendix A Dues", "2 A.1 Rates"],
    ],
)
def test_numbers_overrule_a_models_levels(expected):
    assert outline(assemble(*(f"## {line[2:]}\n\n{TEXT}" for line in expected))) == expected


def test_type_ranks_headings_across_pages():
    sizes = {"Report": 30, "Trade": 20, "Coal": 14, "Box 1. Prices": 17, "Corn": 14, "Staff": 20}
    document = assemble(*([heading(*each), BODY] for each in sizes.items()))
    expected = ["1 Report", "2 Trade", "3 Coal", "4 Box 1. Prices", "3 Corn", "2 Staff"]
    assert outline(document) == expected


@pytest.mark.parametrize("source", ["bookmarks", "tagged_headings"])
def test_the_files_outline_ranks_and_promotes(source):
    first = page(
        1, f"## Trade\n\n{TEXT}\n\nCoal\n\n{TEXT}", **{source: entries("1 Trade", "2 Coal")}
    )
    second = page(
        2,
        f"**Prices.** {TEXT}\n\n### Staff",
        **{source: entries("3 Prices", "2 Absent", "1 Staff")},
    )
    document = assemble(first, second)
    assert outline(document) == ["1 Trade", "2 Coal", "3 Prices.", "1 Staff"]
    assert document.text.endswith(f"### Prices.\n\n{TEXT}\n\n# Staff")


def test_the_contents_page_names_headings_and_has_none():
    contents = "## Contents\n\n## Staff 4\n\n- Trade ... 2\n  - Coal ... 3\n- Staff ... 4"
    pages = [f"{line}\n\n{TEXT}" for line in ("## Trade", "Coal", "## Staff")]
    assert outline(assemble(contents, *pages)) == ["1 Contents", "1 Trade", "2 Coal", "1 Staff"]


def test_authors_notes_and_body_lines_are_no_headings():
    blocks = [
        *(heading("Tides", 20), heading("Ann Lee and Bo Chan", 12)),
        *(Block("paragraph", "ann@example.org"), heading("Note:", 12), BODY),
        *(heading("The soundings taken by the", 12), Block("paragraph", "pilots were lost.")),
    ]
    assert outline(assemble(page(1, blocks, engine="text"))) == ["1 Tides"]


def test_a_chapters_label_joins_its_title_and_its_running_head_is_a_margin():
    first = [heading("Chapter 1", 18), heading("Ports", 24), BODY]
    head = replace(heading("CHAPTER 1. PORTS", 9), edge_y=0.05)
    document = assemble(first, [head, heading("1.1 Dover", 12, "paragraph"), BODY])
    assert outline(document) == ["1 Chapter 1 Ports", "2 1.1 Dover"]
    assert document.pages[1].reading.margins == ["CHAPTER 1. PORTS"]


def test_bookmarks_and_tags_are_read_from_the_file():
    drawn = drawing.Page()
    drawn.canvas.addLiteral("/H2 <</MCID 0>> BDC")
    drawn.text(72, 72, "Neap tides").canvas.addLiteral("EMC")
    drawn.paragraph(72, 100, TEXT).canvas.save()
    writer = PdfWriter(clone_from=drawn.file)
    tides = writer.add_outline_item(title="Tides", page_number=0)
    writer.add_outline_item(title="Côte", page_number=0, parent=tides)
    writer.add_outline_item(title="Leads nowhere", page_number=None)

    def stored(**fields):
        return writer._add_object(
            DictionaryObject({NameObject(f"/{k}"): v for k, v in fields.items()})
        )

    root, sheet = stored(Type=NameObject("/StructTreeRoot")), writer.pages[0]
    tag = stored(S=NameObject("/H2"), P=root, Pg=sheet.indirect_reference, K=NumberObject(0))
    parents = stored(Nums=ArrayObject([NumberObject(0), ArrayObject([tag])]))
    root.get_object().update({NameObject("/K"): tag, NameObject("/ParentTree"): parents})
    sheet[NameObject("/StructParents")] = NumberObject(0)
    writer.root_object[NameObject("/StructTreeRoot")] = root
    writer.root_object[NameObject("/MarkInfo")] = stored(Marked=NumberObject(1))
    writer.write(file := io.BytesIO())
    pdf = pdfium.PdfDocument(file.getvalue())
    assert read_bookmarks(pdf) == {1: entries("1 Tides", "2 Côte")}
    assert read_tagged_headings(pdf[0]) == entries("2 Neap tides")


def test_stored_pages_gain_bookmarks_with_only_the_words_that_they_show(tmp_path):
    store = Store(str(tmp_path), Settings())
    checkpoints = Checkpoints(store, "abc")
    checkpoints.add(page(1, f"Tides at Dover\n\n{TEXT}"))
    checkpoints.compact()
    checkpoints = Checkpoints.load(store, "abc")
    checkpoints.set_bookmarks({1: entries("1 Tides", "2 Tides at Quigley")})
    checkpoints.compact()
    stored = Checkpoints.load(store, "abc", finished=True).pages(["any"])
    assert stored[1].bookmarks == entries("1 Tides", "2 Tides at xxxxxxx")
