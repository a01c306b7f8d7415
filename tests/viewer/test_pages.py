"""Searching, typesetting, marks and differences, without a server."""

import html
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from pagemill.document import Doubt, Page, Repair, parse_blocks
from pagemill.layout.escaping import InlineToken, escape, escape_in_html
from pagemill.report import prose
from pagemill.viewer import catalog
from pagemill.viewer.catalog import Catalog, Query
from pagemill.viewer.differences import compare, comparisons
from pagemill.viewer.page_view import MarkedText, view_of
from pagemill.viewer.typesetting import to_html
from pagemill.workspace.checkpoints import Checkpoints, PageIndex
from tests.report.making import RECIPE, Workspace, page

quick = settings(derandomize=True, max_examples=60, deadline=None)
texts = st.lists(
    st.sampled_from(["a", "b", "12", "中", " ", " ", "\n\n", "**", "<", "&", "<b>", '"', "- "])
).map("".join)


def marked(markdown):
    return MarkedText([to_html(block) for block in parse_blocks(markdown)])


def test_search_by_words_status_and_language(library):
    first, second, failed, *_ = library.ledger.in_order()
    first = replace(first, result=replace(first.result, title="Annual Report", language="fr"))
    catalog = Catalog([first, second, failed])

    def found(*query):
        return catalog.search(Query(*query)).entries

    assert found("report ETUDES") == found("", "repaired") == found("", "", "fr") == [first]
    assert found(".pdf", "flagged") == [first, second] and found("", "failed") == [failed]
    assert found("etudes", "failed") == found("", "nonsense") == []
    assert catalog.search(Query("arabic", "done")).statuses["partial"] == 1


@pytest.mark.parametrize(
    ("markdown", "expected"),
    [
        ("So \\(a_1 * b_2\\) is", "<msub><mi>b</mi><mn>2</mn></msub></math> is"),
        ("\\[\nx\n\n- y \\tag{3}\n\\]", "<mtext>(3)</mtext>"),
        ("\\[\\begin{aligned}a&=b\\end{aligned}\\]", '<mtd class="right">'),
        ("\\(\\frac{<b>\\)", "<code>\\(\\frac{&lt;b&gt;\\)</code>"),
        ("`\\(x\\)`", "<code>\\(x\\)</code>"),
        ("<table><tr><td>\\(a &lt; b\\)</td></tr></table>", "<mo>&lt;</mo>"),
        ("[a](http://x/) ![b](y.png)", '<u title="http://x/">a</u> [Image: b]'),
        ("Said.[^1]", "Said.<sup>1</sup>"),
        ("[^1]: A note.", "<sup>1</sup> A note."),
        ("`[^abc]`", "<code>[^abc]</code>"),
        ("## 1. Scope", "1. Scope"),
    ],
)
def test_typesetting(markdown, expected):
    [block] = parse_blocks(markdown)
    assert expected in to_html(block)


@pytest.mark.parametrize("printed", ["[^abc]", "[^1]: a", "\\(abc\\)", "\\[x\\]", "$a$ [b](c)"])
def test_printed_characters_that_look_like_markup_are_shown_as_printed(printed):
    cell = f"<table><tr><td>{escape_in_html([InlineToken(printed)])}</td></tr></table>"
    for markdown in (*(start + escape(printed) for start in ("", "# ", "- ")), cell):
        for shown in (*marked(markdown).blocks(), prose.to_html(markdown)):
            assert html.unescape(re.sub("<[^>]*>", "", shown)).strip() == printed
            assert not re.search("<(sup|math|code|u )", shown)


@pytest.mark.parametrize(
    ("answer", "text", "repairs", "expected"),
    [
        ("5 or 6 or 5", "5 or 5 or 5", [("6", "5")], "5 or [5] or 5"),
        ("It is 1,284.", "It is **1,234**.", [("1,284", "1,234")], "It is [1,234]."),
        (
            "One. Three.",
            "One. Two *and* so. Three.",
            [("", "Two and so")],
            "One. [Two] [and] [so]. Three.",
        ),
        ("It is not so, not all.", "It is not so, all.", [("not", "")], "It is not so^, all."),
        ("7 x 8 9 y", "7 x 9 8 y", [("8", "9"), ("9", "8")], "7 x [9] [8] y"),
        ("Some text.", "Some text.", [("a", "absent"), ("absent", "")], "Some text."),
    ],
)
def test_a_repair_is_marked_where_it_was_made(answer, text, repairs, expected):
    text = marked(text)
    text.mark_repairs([Repair(*repair) for repair in repairs], answer)
    shown = (
        re.sub("<ins[^>]*>", "[", text.blocks()[0]).replace("</ins>", "]").replace("</del>", "^")
    )
    assert re.sub("<[^>]*>", "", shown).strip() == expected


def test_an_old_doubt_is_marked_only_where_there_is_no_mistaking_it():
    def mark(text, reason):
        return text.mark_doubt(Doubt("unknown", reason))

    text = marked("Twice 4.\n\nTwice 4, and a long passage.")
    assert mark(text, 'the answer differs from the text layer: "4" for "9"') is None
    assert mark(text, 'the answer omits text that the page has: "passage"') is None
    assert mark(text, 'the answer has text that the page lacks: "a long pas…"') == 1
    assert "<mark>a long</mark>" in text.blocks()[1]
    assert mark(marked("No.\n\n4 or 4"), 'the answer has text that the page lacks: "4"') == 1


def test_a_doubt_marks_its_own_block_whatever_its_reason_says():
    text = marked("Twice 4.\n\nTwice 4, and a passage.")
    assert text.mark_doubt(Doubt("mismatch", 'it differs: "4" for "9"', block=1)) == 1
    assert text.mark_doubt(Doubt("font", 'a wrong font: "Twice"', block=0)) == 0
    assert text.mark_doubt(Doubt("engine", 'it said: "passage"')) is None
    assert [re.findall("<mark>(.*?)<", block) for block in text.blocks()] == [[], ["4"]]


@quick
@given(text=texts, answer=texts, repairs=st.lists(st.builds(Repair, texts, texts), max_size=3))
def test_marks_add_nothing_but_their_own_tags(text, answer, repairs):
    before, after = marked(text), marked(text)
    after.mark_repairs(repairs, answer)
    unmarked = [re.sub(r"</?(ins|del)\b[^<>]*>", "", block) for block in after.blocks()]
    assert unmarked == before.blocks()
    rendered = [html.unescape(to_html(block)) for block in parse_blocks(text)]
    assert list(map(html.unescape, unmarked)) == rendered


@quick
@given(first=texts, second=texts)
def test_the_differences_hold_both_readings_whole(first, second):
    def letters(parts):
        return "".join("".join(parts).split())

    runs = compare(first, second)
    for text, side in ((first, "kept"), (second, "other")):
        whole = letters(run.shared for run in compare(text, text))
        assert letters(run.shared + getattr(run, side) for run in runs) == whole


def test_markup_is_no_difference_and_a_digit_is():
    runs = compare("# Sum\n\nIt is **1,234**.", "Sum\nIt is 1,284.")
    assert [(run.kept, run.other) for run in runs if not run.shared] == [("1,234", "1,284")]


def test_a_long_passage_in_common_is_folded():
    [short], [long] = (compare("word " * count, "word " * count) for count in (20, 100))
    assert short.folded == (short.shared, "", "")
    assert "".join(long.folded) == long.shared and len(long.folded[1].split()) == 72


def test_every_models_reading_outlasts_a_retry_and_a_change_of_recipe(tmp_path):
    workspace = Workspace(tmp_path)
    result = workspace.add(
        "a.pdf", page("Small's.", "suspect", "doubt") | {"model": "small"}
    ).result
    checkpoints = Checkpoints.load(workspace.store, result.content)
    for recipe, model in ((RECIPE.keys[0], "large"), ("vlm-earlier", "old")):
        checkpoints.add(Page(number=1, recipe=recipe, model=model, **page(f"{model}'s.")))
    worse = page("Poor's.", "suspect") | {"model": "poor"}
    checkpoints.add(Page(number=1, recipe=RECIPE.keys[0], **worse))
    for finished in (False, True):
        index = PageIndex(workspace.store, result, finished=finished)
        found = comparisons(index.page(1), index.under_other_recipes(1))
        assert index.statuses == {1: "ok"}
        assert [(each.kept, each.other, each.runs[0].other) for each in found] == [
            ("large", "poor", "Poor"),
            ("large", "small", "Small"),
            ("large", "old", "old"),
        ]
        checkpoints.compact()


def test_a_long_document_loses_its_running_header_on_every_page(tmp_path, monkeypatch):
    monkeypatch.setattr(catalog, "_STRETCH", 2)
    header = [replace(parse_blocks("A running header")[0], edge_y=0.05)]
    workspace = Workspace(tmp_path)
    pages = (page(f"Page {n}.", header=header, engine="text") for n in range(1, 22))
    entry = workspace.add("a.pdf", *pages)
    document = catalog.ViewedDocument(workspace.store, entry.name, entry.result, finished=True)
    texts = [document.page(number).reading.text for number in range(1, 22)]
    assert texts == [f"Page {number}." for number in range(1, 22)]


def test_a_doubt_stays_with_its_block_when_a_running_header_goes(tmp_path):
    header = [replace(parse_blocks("A running header")[0], edge_y=0.05)]
    doubts = [Doubt("addition", "it is invented", block=1)]
    pages = (
        page(f"Page {n}.\n\nMore.", "suspect", "", header, "text", doubts=doubts) for n in range(9)
    )
    workspace = Workspace(tmp_path)
    entry = workspace.add("a.pdf", *pages)
    document = catalog.ViewedDocument(workspace.store, entry.name, entry.result, finished=True)
    marks = [(each.block.text, each.mark) for each in view_of(document.page(4), []).body]
    assert marks == [("Page 3.", "doubted"), ("More.", "")]
