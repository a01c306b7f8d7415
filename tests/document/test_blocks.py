"""Every engine gives typed blocks, and parsing Markdown into them loses nothing."""

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pagemill.document import Page, Reading, parse_blocks
from pagemill.engines.vlm.profiles import find_profile
from pagemill.workspace import segments
from pagemill.workspace.old_formats import read_pages
from tests.cpu import drawing
from tests.support.layers import read_text

PIECES = ["\n", "\n\n", "\r", " ", "\t", "# ", "- ", "1. ", "> ", "```", "word", "---", "\0"]
PIECES += ["<table>", "</table>", "\\[", "\\]", "[a]: b", "[Figure]", "\u2028"]
markdowns = st.lists(st.sampled_from(PIECES), max_size=25).map("".join)
quick = settings(derandomize=True, max_examples=300, deadline=None)


@quick
@given(markdowns)
def test_parsed_markdown_is_the_same_after_a_checkpoint(markdown):
    stored = msgspec.json.encode(Reading(blocks=parse_blocks(markdown)))
    assert msgspec.json.decode(stored, type=Reading).text == markdown


@quick
@given(st.lists(st.sampled_from(["# Top", "Body", "  a) item", "- item", "1. One"]), min_size=1))
def test_a_format_1_page_keeps_its_text_and_its_edges(passages):
    reading = {"text": "\n\n".join(passages), "edges": [[passages[-1], 0.9]], "margins": ["7"]}
    stored = {"page": 3, "recipe": "cpu", "status": "ok", "reading": reading}
    [page] = read_pages(segments.encode([stored]))
    assert (type(page), page.number, page.reading.margins) == (Page, 3, ["7"])
    assert page.reading.text == reading["text"]
    edges = [block for block in page.reading.blocks if block.edge_y]
    assert [block.markdown for block in edges] == [passages[-1]]
    assert edges[0] is page.reading.blocks[-1]


def test_the_kinds_of_a_markdown_answer():
    blocks = parse_blocks(
        "## Costs\n\nThey rose.\n- Rent\n  1. Office\n\n<table>\n<tr><td>1</td></tr>\n\n"
        "</table>\n\nTable 2: Costs\n\n\\[\n- x\n\\]\n\n"
        "```\n# no heading\n```\n\n[Figure: a pier]\n\n¹ Net."
    )
    assert [(block.kind, block.level) for block in blocks] == [
        ("heading", 2),
        ("paragraph", 0),
        ("list_item", 1),
        ("list_item", 2),
        *((kind, 0) for kind in ("table", "caption", "formula", "code", "figure", "footnote")),
    ]
    assert [block.text for block in blocks[:4]] == ["Costs", "They rose.", "Rent", "Office"]


def test_doctags_keep_their_boxes():
    def tag(name, y, body):
        return f"<{name}><loc_50><loc_{y}><loc_450><loc_{y + 25}>{body}</{name}>"

    table = tag("otsl", 200, "<fcel>1<nl>" + tag("caption", 250, "Costs"))
    answer = f"<doctag>{tag('page_header', 0, 'Annual')}{tag('title', 100, 'Report')}{table}"
    reading = find_profile("granite-docling").parse(answer)
    assert [(block.kind, block.box) for block in reading.margin_blocks + reading.blocks] == [
        ("margin", (0.1, 0, 0.9, 0.05)),
        ("heading", (0.1, 0.2, 0.9, 0.25)),
        ("table", (0.1, 0.4, 0.9, 0.45)),
        ("caption", (0.1, 0.5, 0.9, 0.55)),
    ]


@pytest.mark.parametrize("rotate", [0, 90, 180, 270])
def test_a_box_holds_the_ink_of_its_block_as_displayed(rotate):
    layer = drawing.Page().paragraph(100, 200, drawing.HARBOUR, width=60).layer(rotate)
    (block,) = read_text(layer, keep_margins=False).blocks
    image = layer.page.render().to_pil().convert("L")
    ink = image.point(lambda grey: grey < 128).getbbox()
    shares = [edge / side for edge, side in zip(ink, image.size * 2, strict=True)]
    assert block.box == pytest.approx(shares, abs=0.01)
