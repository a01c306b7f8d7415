"""A page's Markdown as inert HTML.

Tables, emphasis and lists are laid out. Links, images and every other tag stay visible as text,
since the report must show what the page's text holds, not act on it.
"""

import re
from collections.abc import Mapping, Sequence
from functools import cache

import nh3
from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markupsafe import Markup

from pagemill.report.direction import with_directions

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


def to_html(markdown: str) -> Markup:
    return sanitised(_parser().render(markdown), {})


def sanitised(html: str, further_tags: Mapping[str, set[str]]) -> Markup:
    """It runs last, and closes whatever the page's text left open."""
    attributes = _ATTRIBUTES | dict(further_tags)
    tags = {*_LAYOUT, *_STYLED, *_FROM_MARKDOWN, *further_tags}
    return Markup(with_directions(nh3.clean(html, tags=tags, attributes=attributes)))


def only_layout(html: str) -> str:
    """A page's own HTML, in which every tag but those of tables and emphasis has become text."""
    parts = _KEPT_TAG.split(html)
    return "".join(p if odd % 2 else p.replace("<", "&lt;") for odd, p in enumerate(parts))


def new_parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    parser.disable(["link", "image", "autolink", "reference"])
    parser.inline.ruler.before("escape", "formula", _formula)
    parser.add_render_rule("html_block", _raw)
    parser.add_render_rule("html_inline", _raw)
    # A page's headings must not join the outline of the report.
    parser.add_render_rule("heading_open", lambda *_: "<p><strong>")
    parser.add_render_rule("heading_close", lambda *_: "</strong></p>")
    return parser


_parser = cache(new_parser)


def _raw(_: object, tokens: Sequence[Token], index: int, *__: object) -> str:
    return only_layout(tokens[index].content)


def _formula(state: StateInline, silent: bool) -> bool:
    """LaTeX is shown as it is written: Markdown would eat its backslashes and stars."""
    found = FORMULA.match(state.src, state.pos, state.posMax)
    if found and not silent:
        token = state.push("code_inline", "code", 0)
        token.content, token.info = found[0], "formula"
    state.pos = found.end() if found else state.pos
    return bool(found)
