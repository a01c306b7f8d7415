"""All that reads inline markup, in Markdown or in a table's HTML.

`parse_inline` and `parse_html` give spans of styled text, from which exporters write. For comparing
there are `plain_text`, and `strip_markup`, which is rough, quick, and takes any slice of a text.
"""

import html
import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_inline import StateInline

# Brackets without any sign of TeX between them are only escaped, as in a citation.
_FORMULA = re.compile(
    r"\\\(.{1,2000}?\\\)|\\\[(?=[^\]]{0,200}(?:\\[A-Za-z]|[\^_=])).{1,4000}?\\\]", re.DOTALL
)
_ANY_FORMULA = re.compile(r"\\\(.+?\\\)|\A\\\[.+\\\]\Z", re.DOTALL)
FOOTNOTE_MARK = re.compile(r"\[\^(\w{1,8})\](?::(?= ))?")
_MAY_BE_MARKUP = re.compile(r"[*_~\[<&\\`]")
_TAG = re.compile(r"<(?P<closes>/?)(?P<name>[A-Za-z]\w*)(?P<attributes>[\s/][^<>]*)?>")
_HTML_TOKEN = re.compile(rf"<!--.*?-->|{_TAG.pattern}|(?P<formula>{_FORMULA.pattern})", re.DOTALL)
_HREF = re.compile(r"""\bhref\s*=\s*(?:"([^"]*)"|'([^']*)'|(\S+))""", re.I)
_STYLES = {
    **dict.fromkeys(("b", "strong"), "bold"),
    **dict.fromkeys(("i", "em"), "italic"),
    **dict.fromkeys(("u", "ins"), "underline"),
    **dict.fromkeys(("s", "del", "strike"), "strikethrough"),
    **{name: name for name in ("sup", "sub", "code")},
}
_BREAKS = {"br", "hr", "p", "div", "li", "caption", "tr", "td", "th"}
# Any other tag is the page's own text, as in List<String>.
_SILENT = {"span", "font", "small", "big", "mark", "center", "img", "ul", "ol"}
_SILENT |= {"table", "thead", "tbody", "tfoot", "colgroup", "col"}
_SHIFTABLE = "0123456789+-−=()"
_SHIFTS = {"sup": ("^", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁼⁽⁾"), "sub": ("_", "₀₁₂₃₄₅₆₇₈₉₊₋₋₌₍₎")}
_ANY_TAG, _CELL_END = re.compile(r"<[^<>]*>"), re.compile(r"</t[dh]>")
_LINE_END = re.compile(r"</tr>|\n")
_MARKUP = re.compile(r"<sup>[^<]*</sup>|</?\w[^<>]*>|\]\([^()\s]*\)|\\\(\^[^()]*\\\)|[*`\\]")
_EMPHASIS = re.compile(r"(?<!\\)\*+|</?[bi]>")
_CLOSED_MARKUP = re.compile(r"(\*+|~~|`)(?=\S).+?(?<=\S)\1|\[.*?\]|\\\(.*?\\\)")
_CLOSING_MARK = re.compile(r"[*`\]]|~~|\\\)")


class Span(NamedTuple):
    text: str
    # bold, italic, underline, strikethrough, sup, sub, code, or formula, whose text is LaTeX
    styles: frozenset[str] = frozenset()
    link: str = ""


class _Tag(NamedTuple):
    name: str
    opens: bool
    link: str = ""


def parse_inline(markdown: str) -> list[Span]:
    if not _MAY_BE_MARKUP.search(markdown):
        return [Span(markdown)]
    return _spans(_markdown_tokens(markdown))


def parse_html(source: str) -> list[Span]:
    """A cell's content, with white space collapsed. Markdown means nothing there."""
    spans: list[Span] = []
    for span in _spans(_html_tokens(source)):
        text = re.sub(r"\s+", " ", span.text)
        if text := text if spans and spans[-1].text[-1] != " " else text.lstrip():
            spans.append(span._replace(text=text))
    if spans:
        spans[-1] = spans[-1]._replace(text=spans[-1].text.rstrip())
    return spans


def to_text(spans: Iterable[Span]) -> str:
    """Plain text that keeps the meaning: 10^4.5, H₂O, ~~struck out~~ and $formulas$."""
    groups = groupby(spelled_out(spans), lambda span: "strikethrough" in span.styles)
    runs = ((is_struck, "".join(span.text for span in own)) for is_struck, own in groups)
    return "".join(f"~~{text}~~" if is_struck else text for is_struck, text in runs).strip()


def spelled_out(spans: Iterable[Span]) -> list[Span]:
    """With formulas, and what is raised or lowered, told by their characters and not by a style."""
    spans = [s._replace(text=f"${s.text}$") if "formula" in s.styles else s for s in spans]
    runs = [[*run] for _, run in groupby(spans, lambda span: _SHIFTS.keys() & span.styles)]
    spelled: list[Span] = []
    for run, following in zip(runs, [*runs[1:], [Span("")]], strict=False):
        if shift := min(_SHIFTS.keys() & run[0].styles, default=""):
            text = _shifted("".join(span.text for span in run), shift, following[0].text)
            run = [run[0]._replace(text=text)]
        spelled += (span._replace(styles=span.styles - {"formula", *_SHIFTS}) for span in run)
    return _merged(spelled)


def plain_text(markdown: str) -> str:
    """What a reader sees of a block's text: no markup, escapes or link targets."""
    if markdown.startswith("<table"):
        return html.unescape(_ANY_TAG.sub("", _CELL_END.sub(" ", markdown)))
    if not _MAY_BE_MARKUP.search(markdown):
        return markdown
    tokens = _parser(extended=False).parseInline(markdown)[0].children or []
    return "".join(token.content for token in tokens if token.type != "html_inline")


def strip_markup(markdown: str) -> str:
    """Roughly what a reader sees. It costs a hundredth of `plain_text`."""
    return html.unescape(_MARKUP.sub("", markdown)).strip()


def stripped_lines(markdown: str, longest: int) -> Iterator[str]:
    """`strip_markup` of the start of each line. A table's row is a line."""
    for line in _LINE_END.split(markdown):
        yield " ".join(strip_markup(line[:longest].replace("</t", " </t")).split())


def without_formulas(markdown: str) -> str:
    """With a space for each."""
    return _ANY_FORMULA.sub(" ", markdown) if "\\" in markdown else markdown


def formula_spans(markdown: str) -> list[range]:
    return [range(*found.span()) for found in _FORMULA.finditer(markdown)]


def without_emphasis(markdown: str) -> str:
    return _EMPHASIS.sub("", markdown)


def begins_inside_markup(rest: str) -> bool:
    """Whether the rest of a text closes an emphasis, a link or a formula that it did not open."""
    return bool(_CLOSING_MARK.search(_CLOSED_MARKUP.sub("", rest)))


def _shifted(text: str, shift: str, following: str) -> str:
    sign, characters = _SHIFTS[shift]
    if not text.strip(_SHIFTABLE + " "):
        return text.translate(str.maketrans(_SHIFTABLE, characters))
    ends_clearly = re.fullmatch(r"[-−+]?[\w.,*†‡]+", text) and not following[:1].isalnum()
    return f"{sign}{text}" if ends_clearly else f"{sign}({text})"


def _spans(tokens: Iterable[Span | _Tag]) -> list[Span]:
    spans: list[Span] = []
    depths, link = dict.fromkeys(_STYLES.values(), 0), ""
    for token in tokens:
        if isinstance(token, Span):
            styles = token.styles.union(style for style, depth in depths.items() if depth)
            spans.append(Span(token.text, styles, link))
        elif style := _STYLES.get(token.name):
            depths[style] = max(depths[style] + (1 if token.opens else -1), 0)
        elif token.name == "a":
            link = token.link
        elif token.name in _BREAKS:
            spans.append(Span("\n"))
    return _merged(spans)


def _merged(spans: Iterable[Span]) -> list[Span]:
    runs = groupby((span for span in spans if span.text), lambda span: (span.styles, span.link))
    return [Span("".join(span.text for span in run), *marks) for marks, run in runs]


def _markdown_tokens(markdown: str) -> Iterator[Span | _Tag]:
    for token in _parser(extended=True).parseInline(markdown)[0].children or []:
        if token.nesting:
            yield _Tag(token.tag, token.nesting > 0, str(token.attrs.get("href", "")))
        elif token.type == "html_inline":
            yield from _html_tokens(token.content)
        elif token.type == "hardbreak":
            yield Span("\n")
        elif token.type == "code_inline":
            yield Span(token.content, frozenset(["code"]))
        elif token.type == "formula":
            yield Span(token.meta["match"][0][2:-2], frozenset(["formula"]))
        elif token.type == "footnote_mark":
            yield Span(token.meta["match"][1], frozenset(["sup"]))
        else:
            yield Span(token.content)


def _html_tokens(source: str) -> Iterator[Span | _Tag]:
    done = 0
    while found := _HTML_TOKEN.search(source, done):
        yield Span(html.unescape(source[done : found.start()]))
        done, name = found.end(), (found["name"] or "").lower()
        if found["formula"] and "</t" in found[0]:  # its delimiters are in different cells
            yield Span(found[0][:2])
            done = found.start() + 2
        elif found["formula"]:
            yield Span(html.unescape(found[0][2:-2]), frozenset(["formula"]))
        elif name == "a" or name in _STYLES or name in _BREAKS:
            href = _HREF.search(found["attributes"] or "")
            link = html.unescape("".join(href.groups(""))) if href else ""
            yield _Tag(name, not found["closes"], link)
        elif name and name not in _SILENT:
            yield Span(html.unescape(found[0]))
    yield Span(html.unescape(source[done:]))


def add_syntax(parser: "MarkdownIt", name: str, form: re.Pattern[str]) -> None:
    """For what CommonMark lacks. Each match is a token of this name, which has it in `meta`."""

    def rule(state: "StateInline", silent: bool) -> bool:
        if found := form.match(state.src, state.pos, state.posMax):
            if not silent:
                state.push(name, "", 0).meta["match"] = found
            state.pos = found.end()
        return bool(found)

    parser.inline.ruler.before("escape", name, rule)


@cache
def _parser(*, extended: bool) -> "MarkdownIt":
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark").enable("strikethrough").disable("newline")
    if extended:
        add_syntax(parser, "formula", _FORMULA)
        add_syntax(parser, "footnote_mark", FOOTNOTE_MARK)
    return parser
