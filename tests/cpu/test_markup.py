"""The markup that is written renders as it was meant, whatever the page's own characters are."""

import re
from html.parser import HTMLParser
from urllib.parse import unquote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from pagemill.document.inline import plain_text
from pagemill.layout.escaping import escape
from pagemill.layout.markdown import MarkedText, Marks, to_html, to_markdown

MARKDOWN = MarkdownIt("commonmark").enable("strikethrough")
# What opens a footnote's mark or a formula, which CommonMark itself does not know.
EXTENSIONS = re.compile(r"\[\^|\\[(\[]|(?<!\\)\$[^\s$]+\$(?!\d)")
TAGS = {"strong": "b", "em": "i", "s": "del"}
LINKS = ["https://a.example/x_(y)", 'http://b.example/ "><script>&amp;)[*](z', "mailto:c@d.example"]


class Rendered(HTMLParser):
    """Each character of some HTML, with the elements and the link that it is in."""

    def __init__(self, html):
        super().__init__()
        self.open, self.characters = [], []
        self.feed(html)
        assert not self.open

    def handle_starttag(self, tag, attributes):
        assert [name for name, _ in attributes] == ["href"] * (tag == "a")
        self.open.append((tag, unquote(attributes[0][1]) if attributes else TAGS.get(tag, tag)))

    def handle_endtag(self, tag):
        assert self.open.pop()[0] == tag

    def handle_data(self, data):
        self.characters += [(char, {mark for _, mark in self.open} - {"p"}) for char in data]


def marked(*runs):
    text = "".join(text for text, _ in runs)
    return MarkedText(text, [marks for text, marks in runs for _ in text]).strip()


_atoms = [
    *'ab1 *_~`[]()<>!\\&#-+:."=€é中。^$',
    "**",
    "~~",
    "&amp;",
    "<b>",
    "](",
    "[^",
    "\\(",
    "a@b.c",
    " ",
    "word",
]
_texts = st.lists(st.sampled_from(_atoms), min_size=1, max_size=5).map("".join)
_marks = st.builds(
    Marks,
    st.sampled_from(["", "", "", *LINKS]),
    st.sampled_from(["", "", "del"]),
    st.sampled_from(["", "b", "i", "b i"]),
    st.sampled_from(["", "", "", "sup", "sub"]),
    formula=st.none(),
)
_runs = st.lists(st.tuples(_texts, st.one_of(st.just(Marks()), _marks)), min_size=1, max_size=6)


@settings(max_examples=600, deadline=None, derandomize=True, database=None)
@given(_runs)
def test_markup_renders_as_meant(runs):
    source = marked(("x " * (runs[0][0].lstrip()[:1] in ("1", "")), Marks()), *runs)
    markdown = to_markdown(source)
    assert plain_text(markdown) == source.text
    assert not EXTENSIONS.search(f"{markdown}\n{to_html(source)}")
    for html in (MARKDOWN.render(markdown).removesuffix("\n"), to_html(source)):
        characters = Rendered(html).characters
        assert "".join(char for char, _ in characters) == source.text
        for (char, found), marks in zip(characters, source.marks, strict=True):
            meant = {marks.link, marks.struck, marks.shift, *marks.emphasis.split()} - {""}
            if char != " ":  # punctuation at the edge of emphasis may fall outside it
                assert found == meant or (not char.isalnum() and found == meant - {"b", "i"})


@pytest.mark.parametrize(
    "text", ["p < 0.05*", "5 * 3 * 2", "snake_case_name", "about ~5 or ~6", "Name: ____", "[12]"]
)
def test_what_is_no_markup_is_not_escaped(text):
    assert escape(text) == text


@pytest.mark.parametrize(
    ("printed", "in_prose", "in_cell"),
    [
        ("[^abc]", r"[\^abc]", "[&#94;abc]"),
        (r"\(abc\)", "&#92;(abc&#92;)", "&#92;(abc&#92;)"),
        (r"\[abc\]", "&#92;[abc&#92;]", "&#92;[abc&#92;]"),
        ("$x$ or $$y$$", r"\$x\$ or \$\$y\$\$", "$x$ or $$y$$".replace("$", "&#36;")),
        ("$5 or US$6", "$5 or US$6", "$5 or US$6"),
        (
            "[Redacted]: [Redacted](s)",
            r"[Redacted]\: [Redacted]&#40;s)",
            "[Redacted]: [Redacted](s)",
        ),
    ],
)
def test_printed_footnote_marks_and_formula_delimiters_stay_text(printed, in_prose, in_cell):
    source = marked((printed, Marks()))
    assert (to_markdown(source), to_html(source)) == (in_prose, in_cell)


@pytest.mark.parametrize("uri", ["javascript:alert(1)", "data:text/html,x", "file:///etc", "//x"])
def test_only_addresses_of_the_web_and_of_mail_are_linked(uri):
    source = marked(("here", Marks(link=uri)))
    assert to_markdown(source) == to_html(source) == "here"


def test_an_address_that_shows_itself_stays_plain():
    source = marked(("example.org/tides.", Marks(link="https://example.org/tides")))
    assert to_markdown(source) == "example.org/tides."
