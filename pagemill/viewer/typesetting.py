"""A block as inert HTML: the report's, with formulas typeset, and links that only look like it."""

import html
import re
from collections.abc import Sequence
from functools import cache

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

from pagemill.document import Block
from pagemill.document.inline import FOOTNOTE_MARK, add_syntax
from pagemill.document.mathml import to_mathml
from pagemill.report import prose

_MATHML_TAGS = """math mrow mi mn mo mtext mspace msub msup msubsup mfrac msqrt mroot mover munder
    munderover mmultiscripts mprescripts mtable mtr mtd mpadded mphantom mstyle menclose"""
_MATHML_ATTRIBUTES = """display displaystyle scriptlevel mathvariant stretchy symmetric largeop
    movablelimits minsize maxsize lspace rspace form accent accentunder linethickness width class"""
_TAGS = {tag: set(_MATHML_ATTRIBUTES.split()) for tag in _MATHML_TAGS.split()} | {"u": {"title"}}
# The Content-Security-Policy allows no style attribute.
_ALIGNED_CELL = re.compile(r'<mtd style="[^"]*text-align: (left|right)[^"]*"')
_ONE_LINE_KINDS = ("heading", "list_item")


def to_html(block: Block) -> Markup:
    """Without a heading's level or an item's marker."""
    text = block.text.strip()
    if block.kind == "margin":  # plain text, whatever it looks like
        return Markup.escape(text)
    if block.kind == "formula" and prose.FORMULA.fullmatch(text):
        rendered = _formula(text)
    elif block.kind == "table" and text.startswith("<table"):
        rendered = _own_html(text)
    elif block.kind == "code":
        rendered = _parser().render(text)
    else:
        is_inline = block.kind in _ONE_LINE_KINDS and "\n" not in text
        rendered = _parser().renderInline(text) if is_inline else _parser().render(text)
    return prose.sanitised(rendered, _TAGS)


def _formula(source: str) -> str:
    """As MathML, which browsers lay out themselves. LaTeX that does not parse is shown as it is."""
    mathml = to_mathml(source[2:-2], is_displayed=source[1] == "[")
    if mathml is None:
        return f"<code>{html.escape(source)}</code>"
    return _ALIGNED_CELL.sub(r'<mtd class="\1"', mathml)


def _own_html(source: str) -> str:
    def typeset(formula: re.Match[str]) -> str:
        return formula[0] if "</t" in formula[0] else _formula(html.unescape(formula[0]))

    return prose.FORMULA.sub(typeset, prose.only_layout(source))


def _typeset(_: object, tokens: Sequence[Token], index: int, *__: object) -> str:
    return _formula(tokens[index].meta["match"][0])


def _footnote_mark(_: object, tokens: Sequence[Token], index: int, *__: object) -> str:
    return f"<sup>{tokens[index].meta['match'][1]}</sup>"


def _link(_: object, tokens: Sequence[Token], index: int, *__: object) -> str:
    return f'<u title="{html.escape(str(tokens[index].attrs["href"]))}">'


def _image(_: object, tokens: Sequence[Token], index: int, *__: object) -> str:
    return f"[Image: {html.escape(tokens[index].content)}]"


@cache
def _parser() -> MarkdownIt:
    parser = prose.new_parser().enable(["link", "image", "autolink"])
    parser.options["breaks"] = True  # a model breaks a line where the page means it to
    add_syntax(parser, "footnote_mark", FOOTNOTE_MARK)
    parser.add_render_rule("footnote_mark", _footnote_mark)
    parser.add_render_rule("formula", _typeset)
    parser.add_render_rule("html_block", lambda _, tokens, at, *__: _own_html(tokens[at].content))
    parser.add_render_rule("link_open", _link)
    parser.add_render_rule("link_close", lambda *_: "</u>")
    parser.add_render_rule("image", _image)
    return parser
