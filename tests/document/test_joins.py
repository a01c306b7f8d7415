"""What a page break cuts is joined, what it does not stays apart, and no word changes its page."""

import random
import re

import pytest
from msgspec.structs import replace

from pagemill.document import Block, BoundingBox, Typography, parse_blocks
from tests.document.making import assemble, page, table

CUT = "The harbour was dredged twice during the winter, and the spoil was"
REST = "carried out beyond the bar."
WHOLE = "Nobody had expected that the channel would fill again."
HEADER = ["Port", "Ships"]


def typeset(text, size=10, **style):
    return Block("paragraph", text, style=Typography(size, "Times", **{"lines": 3} | style))


@pytest.mark.parametrize(
    ("head", "tail", "joined"),
    [
        (CUT, REST, f"{CUT} {REST}"),
        (f"{CUT} sent to", "Dover in barges.", f"{CUT} sent to Dover in barges."),
        (f"{CUT} trans-", "ported far.", f"{CUT} transported far."),
        (f"{CUT} *trans-*", "*ported* far.", f"{CUT} *transported* far."),
        (f"{CUT} well-", "drained mud.", f"{CUT} well-drained mud."),
        (f"{CUT} Anglo-", "French mud.", f"{CUT} Anglo-French mud."),
        (f"{CUT} pre-", "and post-war mud.", f"{CUT} pre- and post-war mud."),
        (f"{CUT} up-", "river, far up-river.", f"{CUT} up-river, far up-river."),
        ("港は二度浚渫され、土砂は沖へ", "運ばれた。", "港は二度浚渫され、土砂は沖へ運ばれた。"),
    ],
)  # fmt: skip
def test_a_cut_paragraph_is_one_part(head, tail, joined):
    document = assemble(head, tail)
    assert [(part.text, part.pages) for part in document.parts] == [(joined, (1, 2))]
    assert document.text == joined


@pytest.mark.parametrize(
    ("head", "tail"),
    [
        (WHOLE, WHOLE),
        (WHOLE, "pH was measured daily."),
        (CUT, "# Tides"),
        (f"{CUT} sent to", "Tides and Times"),
        (CUT, "a) the first of the reasons."),
        ("Yours faithfully", REST),
        ("The harbour and how it was dredged ... 12", "appendices ... 14"),
    ],
)
def test_separate_paragraphs_have_a_blank_line_between_them(head, tail):
    assert assemble(head, tail).text == f"{head}\n\n{tail}"


@pytest.mark.parametrize(
    ("head", "tail", "parts"),
    [
        (typeset(CUT), typeset("Dover's to keep."), 1),
        (typeset(WHOLE, is_indented=True), typeset(WHOLE), 1),
        (typeset(WHOLE, is_indented=True), typeset(WHOLE, is_indented=True), 2),
        (typeset(WHOLE), typeset(WHOLE), 2),
        (typeset(CUT, ends_short=True), typeset(REST), 2),
        (typeset(CUT, size=8), typeset(REST), 2),
    ],
)
def test_type_speaks_where_the_words_do_not(head, tail, parts):
    assert len(assemble([head], [tail]).parts) == parts


@pytest.mark.parametrize(
    "rest",
    [
        [page(3, REST)],
        [page(2, ""), page(3, REST)],
        [page(2, "", status="failed"), page(3, REST)],
    ],
)
def test_nothing_is_joined_across_a_page_without_text(rest):
    assert assemble(CUT, *rest).text == f"{CUT}\n\n{REST}"


def test_an_adopted_document_keeps_its_text():
    document = assemble(f"### 1 Port\n\n{CUT}", REST, "", verbatim=True)
    assert document.text == f"### 1 Port\n\n{CUT}\n{REST}\n"


def test_notes_and_figures_stay_out_of_the_sentence_and_on_their_pages():
    document = assemble(
        f"{WHOLE}\n\n{CUT}\n\n¹ In 1880.", f"[Figure]\n\nFigure 1: A pier\n\n{REST}"
    )
    assert document.page_texts == [
        f"{WHOLE}\n\n¹ In 1880.\n\n{CUT}",
        f"{REST}\n\n[Figure]\n\nFigure 1: A pier",
    ]
    assert document.parts[2].text == f"{CUT} {REST}"
    assert document.parts[3].caption == "Figure 1: A pier"


def test_a_list_goes_on_without_a_note_in_it():
    document = assemble("Bring:\n\n1. Rope.\n2. Tar.\n\n¹ Hemp.", "3. Oars.\n4. Sails.")
    assert document.text == "¹ Hemp.\n\nBring:\n\n1. Rope.\n2. Tar.\n3. Oars.\n4. Sails."
    assert assemble("1. Rope.\n2. Tar.", "1. Oars.").text == "1. Rope.\n2. Tar.\n\n1. Oars."


def test_an_inner_list_keeps_its_depth_on_the_next_page():
    def item(text, x, marker="- "):
        return Block("list_item", text, (BoundingBox(x, 0, 1, 1),), len(marker) // 2, marker)

    first = [item("Gear.", 0.1), item("Rope.", 0.15, "  - ")]
    document = assemble(first, [item("Tar.", 0.15), item("Food.", 0.1)])
    assert document.text == "- Gear.\n\n  - Rope.\n\n  - Tar.\n\n- Food."


FIRST = table(HEADER, ["Dover", 12])


@pytest.mark.parametrize(
    "later",
    [
        table(HEADER, ["Hull", 7]),
        table(["Hull", 7]),
        table(["Hull", 7], header=0),
        "Table 1 (continued)\n\n" + table(HEADER, ["Hull", 7]),
        "Table 1: Calls\n\n" + table(HEADER, ["Hull", 7]),
    ],
)
def test_a_cut_table_is_one_table_with_one_header(later):
    document = assemble(f"Table 1: Calls\n\n{FIRST}", later, table(HEADER, ["Leith", 3]))
    whole = table(HEADER, ["Dover", 12], ["Hull", 7], ["Leith", 3])
    assert document.text == f"Table 1: Calls\n\n{whole}"
    assert (document.parts[1].pages, document.parts[1].caption) == ((1, 2, 3), "Table 1: Calls")
    assert document.pages[1].reading.margins == later.split("\n\n")[:-1]


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        (FIRST, table(["Crop", "Tons"], ["Rye", 7])),
        (FIRST, table(["Crop", 2024], ["Rye", 7])),
        (FIRST, table([*HEADER, "Tons"], ["Hull", 7, 9])),
        (FIRST, f"Table 2: Calls in May\n\n{FIRST}"),
        (FIRST, f"In May they were these.\n\n{FIRST}"),
        (f"Table 1: Calls\n\n{FIRST}", f"Table 2 (continued)\n\n{FIRST}"),
        (FIRST, "(continued)\n\n" + table(["Port", "Tons"], ["Dover", 90])),
        (table(HEADER, ["Dover", 12], ["Total", 12]), FIRST),
        (table(["Term", "Means"], ["Ebb", "Fall"]), table(["Name", "Role"], ["Ann", "Pilot"])),
    ],
)
def test_two_tables_stay_apart_without_evidence(earlier, later):
    assert assemble(earlier, later).text == f"{earlier}\n\n{later}"


def test_a_table_that_ends_high_on_its_page_was_not_cut():
    high = [replace(parse_blocks(FIRST)[0], boxes=(BoundingBox(0.1, 0.1, 0.9, 0.3),))]
    assert len(assemble(high, high).parts) == 2


def test_equal_rows_of_data_are_all_kept():
    rows = table(*[["none", "0.00"]] * 3, header=0)
    assert assemble(rows, rows).text.count("none") == 6


def random_page(rng, number):
    """Each word names its page, and occurs once."""
    words = (f"p{number}w{count}" for count in range(1000))

    def some(count=8):
        return " ".join(next(words) for _ in range(count))

    makers = [
        lambda: some(),
        lambda: some(),
        lambda: f"{some()}.",
        lambda: f"{some()}-",
        lambda: f"## {some(2)}",
        lambda: f"- {some()}\n- {some()}",
        lambda: f"¹ {some(2)}",
        lambda: f"[Figure: {some(1)}]",
        lambda: f"Figure 1: {some(2)}",
        lambda: table(HEADER, [some(2), 5]),
        lambda: table([some(2), 5], header=0),
        lambda: "(continued)",
    ]
    blocks = parse_blocks("\n\n".join(rng.choice(makers)() for _ in range(rng.randrange(5))))
    if rng.random() < 0.3:
        blocks.insert(rng.randint(0, len(blocks)), Block("figure", "", labels=("axis",)))
    return page(number, blocks)


def test_spans_tile_parts_slice_and_every_word_stays_on_its_page():
    rng, joins = random.Random(1), 0
    for _ in range(400):
        pages = [random_page(rng, number) for number in sorted(rng.sample(range(1, 8), 6))]
        document = assemble(*pages)
        text, joins = document.text, joins + len(document.joins)
        assert "".join(text[start:end] for start, end in document.spans) == text
        for read, (start, end) in zip(pages, document.spans, strict=True):
            words = [re.findall(r"p\dw\d+", x) for x in (read.reading.text, text[start:end])]
            assert sorted(words[0]) == sorted(words[1])
        position = 0
        for part in (part for part in document.parts if part.start is not None):
            assert text[part.start : part.end] == part.text
            assert position <= part.start and not text[position : part.start].strip("#- \n")
            assert part.text.count("<table>") == part.text.count("</table>")
            position = part.end
        assert position == len(text)
    assert joins > 200


@pytest.mark.parametrize("emphasis", ["", "*Then the tide turned. Again* "])
def test_a_note_under_a_paragraph_that_fills_its_page_goes_between_sentences(emphasis):
    filling = Block("paragraph", f"{REST} {emphasis and 'So ' + emphasis}{CUT}")
    note = Block("footnote", "¹ By the county's dredger.")
    document = assemble(CUT, [filling, note], REST)
    last = f"{emphasis and 'So ' + emphasis}{CUT} {REST}"
    assert [part.text for part in document.parts] == [f"{CUT} {REST}", note.text, last]
    assert note.text in document.page_texts[1]


def placed(text, x0, x1, kind="paragraph", **style):
    return replace(typeset(text, **style), kind=kind, boxes=(BoundingBox(x0, 0.1, x1, 0.9),))


def test_a_sidebar_goes_on_in_a_sidebar_and_not_in_the_text():
    first = [placed(WHOLE, 0.1, 0.6), placed(CUT, 0.7, 0.9)]
    assert assemble(first, [placed(WHOLE, 0.1, 0.6)]).text == f"{WHOLE}\n\n{CUT}\n\n{WHOLE}"
    document = assemble(first, [placed(WHOLE, 0.1, 0.6), placed(REST, 0.7, 0.9)])
    assert document.text == f"{WHOLE}\n\n{CUT} {REST}\n\n{WHOLE}"


def test_a_column_as_wide_as_the_last_is_no_sidebar():
    first = [placed(CUT, 0.1, 0.48), placed(WHOLE, 0.52, 0.9)]
    assert len(assemble(first, [placed(REST, 0.1, 0.48)]).parts) == 3


def test_a_titled_box_across_the_page_stays_out_of_the_sentence():
    box = [placed("Tides", 0.1, 0.2, bold=True, lines=1), placed(WHOLE, 0.1, 0.9, size=9)]
    document = assemble([placed(CUT, 0.1, 0.9)], [*box, placed(REST, 0.1, 0.9)])
    assert document.text == f"{CUT} {REST}\n\nTides\n\n{WHOLE}"
