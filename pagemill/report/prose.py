"""A page's Markdown as inert HTML.

Tables, emphasis and lists are laid out. Links, images and every other tag stay visible as text,
since the report must show what the page's text holds, not act on it.
"""

import html
import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import cache

import nh3
from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

from pagemill.document.inline import add_syntax

_LAYOUT = ("table", "caption", "thead", "tbody", "tfoot", "tr", "th", "td", "br", "sup", "sub")
_STYLED = ("b", "i", "em", "strong")
_FROM_MARKDOWN = ("p", "ul", "ol", "li", "blockquote", "pre", "code", "hr", "s")
_CELL = {"colspan", "rowspan"}
_ATTRIBUTES = {"*": set[str](), "ol": {"start"}, "td": _CELL, "th": _CELL}
_KEPT_TAG = re.compile(
    rf"""(</?(?:{"|".join(_LAYOUT + _STYLED)})(?: +(?:col|row)span=["']?\d{{1,2}}["']?)* */?>)""",
    re.IGNORECASE,
)
FORMULA = re.compile(r"\\\(.{1,2000}?\\\)|\\\[.{1,4000}?\\\]", re.DOTALL)
_MARKUP = re.compile(r"(<math\b.*?</math>|<code>.*?</code>|<[^<>]*>)", re.DOTALL)
_BLOCK_TAG = re.compile(r"<(/?)(?:p|ul|ol|li|blockquote|table|caption|td|th)\b")
_VOTES = {"L": -1, "R": 1, "AL": 1}  # by a letter's bidirectional class


def to_html(markdown: str) -> Markup:
    return sanitised(_parser().render(markdown), {})


def sanitised(html: str, further_tags: Mapping[str, set[str]]) -> Markup:
    """It runs last, and closes whatever the page's text left open."""
    attributes = _ATTRIBUTES | dict(further_tags)
    tags = {*_LAYOUT, *_STYLED, *_FROM_MARKDOWN, *further_tags}
    return Markup(_with_directions(nh3.clean(html, tags=tags, attributes=attributes)))


def only_layout(html: str) -> str:
    """A page's own HTML, in which every tag but those of tables and emphasis has become text."""
    parts = _KEPT_TAG.split(html)
    return "".join(p if odd % 2 else p.replace("<", "&lt;") for odd, p in enumerate(parts))


def new_parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    parser.disable(["link", "image", "autolink", "reference"])
    add_syntax(parser, "formula", FORMULA)
    parser.add_render_rule("formula", _latex)
    parser.add_render_rule("html_block", _raw)
    parser.add_render_rule("html_inline", _raw)
    # A page's headings must not join the outline of the report.
    parser.add_render_rule("heading_open", lambda *_: "<p><strong>")
    parser.add_render_rule("heading_close", lambda *_: "</strong></p>")
    return parser


_parser = cache(new_parser)


def _raw(_: object, tokens: Sequence[Token], index: int, *__: object) -> str:
    return only_layout(tokens[index].content)


def _latex(_: object, tokens: Sequence[Token], index: int, *__: object) -> str:
    """It is shown as it is written: Markdown would eat its backslashes and stars."""
    return f"<code>{html.escape(tokens[index].meta['match'][0])}</code>"


def direction_of(sanitised_html: str) -> str:
    """For a `dir` attribute: the way of most of its words, where a browser would go by the first.

    Formulas and code do not count.
    """
    return _named(sum(map(_lead, _MARKUP.split(sanitised_html)[::2])))


def _with_directions(sanitised_html: str) -> str:
    """Each paragraph, list and cell gets its own, if any word runs from right to left."""
    pieces = _MARKUP.split(sanitised_html)
    if not any(1 in _votes(text) for text in pieces[::2]):
        return sanitised_html
    lead, opened = 0, []
    for at, piece in enumerate(pieces):
        if not at % 2:
            lead += _lead(piece)
        elif (tag := _BLOCK_TAG.match(piece)) and not tag[1]:
            opened.append((at, lead))
        elif tag and opened:
            start, before = opened.pop()
            if lead != before:
                pieces[start] = f'{pieces[start][:-1]} dir="{_named(lead - before)}">'
    return "".join(pieces)


def _named(lead: int) -> str:
    return "rtl" if lead > 0 else "ltr" if lead else "auto"


def _lead(text: str) -> int:
    return sum(_votes(text))


def _votes(text: str) -> list[int]:
    """Each word's, by its first letter."""
    votes = []
    for word in html.unescape(text).split():
        classes = map(unicodedata.bidirectional, word)
        votes.append(next((_VOTES[each] for each in classes if each in _VOTES), 0))
    return votes
