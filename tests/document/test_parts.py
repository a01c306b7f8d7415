"""A document's parts slice its text, and know their sections, boxes and captions."""

import pytest

from pagemill.document import Block, BoundingBox
from tests.document.making import assemble, page


def at(top, bottom):
    return (BoundingBox(0.1, top, 0.9, bottom),)


@pytest.mark.parametrize("options", [{"verbatim": True}, {}])
def test_parts_slice_the_text_and_know_their_sections(options):
    first = page(1, "# Port\n\n## *Tides*\n\n- High.\n- Low.", [Block("margin", "7")])
    document = assemble(first, "", "Twice daily.\n\n## Dues\n\nNone.", **options)
    assert [(part.kind, part.text, part.section, part.pages) for part in document.parts] == [
        ("heading", "Port", (), (1,)),
        ("heading", "*Tides*", ("Port",), (1,)),
        ("list_item", "High.", ("Port", "Tides"), (1,)),
        ("list_item", "Low.", ("Port", "Tides"), (1,)),
        ("paragraph", "Twice daily.", ("Port", "Tides"), (3,)),
        ("heading", "Dues", ("Port",), (3,)),
        ("paragraph", "None.", ("Port", "Dues"), (3,)),
        ("margin", "7", (), (1,)),
    ]
    *body, margin = document.parts
    assert all(document.text[part.start : part.end] == part.text for part in body)
    assert margin.start is margin.end is None


def test_a_figure_without_text_adds_nothing_to_the_markdown():
    figure = Block("figure", "", at(0.1, 0.4), labels=("Depth", "Year"))
    document = assemble([figure, Block("paragraph", "One."), figure, Block("paragraph", "Two.")])
    assert document.text == document.pages[0].reading.text == "One.\n\nTwo."
    part = document.parts[0]
    assert (part.text, part.start, part.places) == ("Depth\nYear", None, ((1, figure.box),))


def test_a_caption_goes_to_the_nearer_figure():
    blocks = [
        Block("figure", "", at(0.1, 0.3)),
        Block("caption", "Figure 1: Above its picture", at(0.4, 0.42)),
        Block("figure", "", at(0.43, 0.6)),
        Block("caption", "Table 1: Dues", at(0.61, 0.63)),
        Block("table", "<table><tr><td>1</td></tr></table>", at(0.7, 0.8)),
    ]
    captions = [part.caption for part in assemble(blocks).parts]
    assert captions == ["", "", "Figure 1: Above its picture", "", "Table 1: Dues"]


def test_a_margin_that_is_kept_in_the_text_is_one_part():
    blocks = [Block("margin", r"\*7"), Block("paragraph", "Text.")]
    document = assemble(page(1, blocks, [Block("margin", "*7")]), keep_margins=True)
    assert [(part.kind, part.start) for part in document.parts] == [("margin", 0), ("paragraph", 5)]
