"""Every model's answer ends in the same Markdown."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pagemill.engines.vlm.profiles import find_profile
from pagemill.errors import PageError
from tests.support.answers import in_format
from tests.support.corpus import answer_text

MODELS = ["olmocr", "LightOnOCR-2-1B", "granite-docling-258M", "some-vlm"]
GENERIC, OLMOCR, GRANITE = map(find_profile, ["some-vlm", "olmocr", "granite-docling"])
BOX = "<loc_1><loc_2><loc_3><loc_4>"


def front(language="en", valid="True", turn=0, table="False"):
    return (
        f"---\nprimary_language: {language}\nis_rotation_valid: {valid}\n"
        f"rotation_correction: {turn}\nis_table: {table}\nis_diagram: False\n---"
    )


@pytest.mark.parametrize("model", MODELS)
def test_a_plain_page_is_the_same_from_every_model(model):
    reading = find_profile(model).parse(in_format(model, answer_text(1, 2)))
    assert (reading.text, reading.engine) == (answer_text(1, 2), "vlm")


@pytest.mark.parametrize(
    "text",
    [
        "It costs $5, or $10 with tax; $5-$10 in all, US$ 3 and US$4, $5 or 5$.",
        "Prices run from $ to $$$, and $$ is typical while $$ is fair.",
        "Set $HOME/$USER and $A:$B, or $MY_DIR/$MY_FILE.",
        "<table><tr><td>$5</td><td>$</td></tr></table>",
        r"Already \(a_1 = $x$\) and \[b\], at \$x\$.",
        "Either a | b\nor c | d\n\n---\n\nA [link](page.html)! [Really](x).",
        "Run `echo $a$` first.\n\n```sh\n![x](y.png) $x^2$\n| a |\n|---|\n```\n\nDone.",
        "```python\nprint(1)\n```",
        "```\none\n```\n\nbetween\n\n```\ntwo\n```",
        "Contents . . . . . . . . 3\nIndex ............ 90",
        "مرحبا بالعالم  \n你好",
    ],
)
def test_prose_money_and_code_are_left_alone(text):
    assert GENERIC.parse(text).text == text


@pytest.mark.parametrize(
    ("answer", "text"),
    [
        ("```markdown\n# A\n\n```c\nx;\n```\n```", "# A\n\n```c\nx;\n```"),
        ("<think>Hm.</think>\n```\r\nText\r\n```\n", "Text"),
        ("Let $x$ and $f(a, b)$ cost $3.", r"Let \(x\) and \(f(a, b)\) cost $3."),
        (r"H$_2$O at 5$^\circ$, 值$n$个", r"H\(_2\)O at 5\(^\circ\), 值\(n\)个"),
        ("$$\nE = mc^2\n$$", "\\[\nE = mc^2\n\\]"),
        ("![A map [1] (old)](page_9000_-4_50_50.png) after", "[Figure: A map [1] (old)] after"),
        ("![image](image_1.png)12,40,500,610", "[Figure]"),
        ('<td><img src="a.png" alt="A logo"/></td>', "<td>[Figure: A logo]</td>"),
        (
            "Before\n\n| **A** | B |\n|:--|--:|\n| $x^2$ | a<b \\| R&D<br>2 |\n| | $4 |\nAfter",
            "Before\n\n<table>\n<tr><th><b>A</b></th><th>B</th></tr>\n"
            "<tr><td>\\(x^2\\)</td><td>a&lt;b | R&amp;D<br>2</td></tr>\n"
            "<tr><td></td><td>$4</td></tr>\n</table>\n\nAfter",
        ),
    ],
)
def test_markdown_is_brought_to_one_convention(answer, text):
    assert GENERIC.parse(answer).text == text


def test_sixty_equal_rows_are_kept():
    text = GENERIC.parse("a | b\n--- | ---\n" + "0 | 0\n" * 60).text
    assert text.count("<tr><td>0</td><td>0</td></tr>") == 60


def test_front_matter_gives_language_turn_and_kind():
    reading = OLMOCR.parse(front("no", "False", 270, "True") + "\nHei\n\n---\n\nmer")
    assert (reading.language, reading.rotation, reading.is_table) == ("no", 270, True)
    assert reading.text == "Hei\n\n---\n\nmer"
    empty = OLMOCR.parse(front("null", "True", 90))
    assert (empty.text, empty.language, empty.rotation) == ("", None, 0)


def test_the_grammar_of_guided_decoding_admits_what_is_parsed():
    grammar = OLMOCR.request("u", attempt=1, guided=True)["structured_outputs"]["regex"]
    assert re.fullmatch(grammar, front() + "\nTwo\nlines")
    assert re.fullmatch(grammar, front("null"))
    assert not re.fullmatch(grammar, front(turn=45))


@pytest.mark.parametrize(
    ("profile", "answer"),
    [
        (OLMOCR, ""),
        (OLMOCR, "!" * 500),
        (OLMOCR, front(turn=45)),
        (OLMOCR, "---\nA rule\n---\nText"),
        (GRANITE, "Hello, I am sorry"),
    ],
)
def test_an_answer_in_another_format_is_the_pages_error(profile, answer):
    with pytest.raises(PageError):
        profile.parse(answer)


def test_doctags_become_markdown():
    reading = GRANITE.parse(
        f"<doctag><page_header>{BOX}Annual report</page_header>\n<title>{BOX}Rivers</title>"
        f"<section_header_level_1>{BOX}Depth</section_header_level_1>"
        f"<text>{BOX}Use <stdio.h> if a < b.</text>"
        f"<ordered_list><list_item>{BOX}One</list_item><unordered_list>"
        f"<list_item>{BOX}• Inner</list_item></unordered_list><list_item>{BOX}Two</list_item>"
        f"</ordered_list><formula>{BOX}a ^ {{ 2 }}</formula>"
        f"<picture>{BOX}<logo><caption>{BOX}Figure 1. A mill.</caption></picture>"
        f"<code>{BOX}<_Python_>if a:\n    b</code><page_footer>{BOX}7</page_footer>"
        f"<text>{BOX}Cut"
    )
    assert reading.text == (
        "# Rivers\n\n## Depth\n\nUse <stdio.h> if a < b.\n\n1. One\n    - Inner\n2. Two\n\n"
        "\\[a ^ { 2 }\\]\n\n[Figure]\n\nFigure 1. A mill.\n\n```python\nif a:\n    b\n```\n\nCut"
    )
    assert reading.margins == ["Annual report", "7"]


def test_a_doctags_table_keeps_its_merged_cells():
    reading = GRANITE.parse(
        f"<doctag><otsl>{BOX}<ched>A<lcel><ched>R&D<nl><ucel><xcel><ecel><nl>"
        f"<rhed>x<fcel>1<lcel><nl><caption>{BOX}Table 1</caption></otsl></doctag>"
    )
    assert reading.text == (
        '<table>\n<tr><th rowspan="2" colspan="2">A</th><th>R&amp;D</th></tr>\n'
        '<tr><td></td></tr>\n<tr><th>x</th><td colspan="2">1</td></tr>\n</table>\n\nTable 1'
    )
    assert reading.is_table


PIECES = [
    *("<text>", "</text>", "<otsl>", "</otsl>", "<fcel>", "<lcel>", "<ucel>", "<xcel>", "<nl>"),
    *("<list_item>", "</list_item>", "<ordered_list>", "</ordered_list>", "<caption>", "<code>"),
    *("<picture>", "$", "$$", "|", "|---|", "\n", "\n\n", "```", "`", "\\", " ", " word "),
]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=30), st.sampled_from(MODELS))
def test_no_word_is_lost_from_any_tangle_of_markup(pieces, model):
    text = "Start " + "".join(pieces)
    assert find_profile(model).parse(in_format(model, text)).text.count("word") == text.count(
        "word"
    )


@pytest.mark.parametrize(
    "unit", ["$", "$a ", "![", "![a](", "\\(", "`", "```\n", "|-", "|\n", "<img ", "<text>", " "]
)
def test_a_long_run_of_junk_is_parsed_to_the_end(unit):
    for model in MODELS:
        answer = in_format(model, f"Start {unit * (100_000 // len(unit))} end")
        assert "end" in find_profile(model).parse(answer).text[-20:]
