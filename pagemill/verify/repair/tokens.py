"""Cuts blocks into words and numbers that know their place in the Markdown.

A token's key ignores what a faithful reader may write in several ways: case, accents, ligatures
and thousands separators. Punctuation and markup make no tokens.
"""

import html
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from pagemill.document import Block
from pagemill.document.table import innermost_rows
from pagemill.verify.repair.notation import (
    LOWERED,
    RAISED,
    comparable,
    glyphs,
    latex_of,
    outline,
    text_outline,
)

# Masked text is as long as its source, with these in place of what a reader does not see.
ESCAPE, MARKUP, OPAQUE = "\x00", "\x01", "\x02"
PASSAGE = 12  # tokens: more than a label, and too many to be missing for some reason of layout

_DASHES = "-−–‐‑‒—"
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3\uf900-\ufaff"
_MARKS = "\u0300-\u036f\u0591-\u05bd\u05c1-\u05c7\u064b-\u065f\u0670\u0900-\u0963\u0970-\u0dff"
_RAISED = "⁰¹²³⁴-⁹₀-₉"
_LETTER = rf"[^\W\d_{_UNSPACED}{_RAISED}¼-¾⅐-⅞]"
_TOKEN = re.compile(
    rf"(?P<number>(?P<minus>(?<![^\s(\[=$€£\x00\x01])[-−–])?\d+(?:[.,]\d+)*|[{_RAISED}]+|[¼-¾⅐-⅞])"
    rf"|{_LETTER}+(?:[{_MARKS}]+{_LETTER}*|-\n{_LETTER}+)*|[{_UNSPACED}]|{OPAQUE}+"
)
_REORDERED = re.compile("[\u0590-\u109f\u1780-\u17ff]")
_THOUSANDS = re.compile(r",(?=\d{3}(?!\d))")
_NOT_SPELLING = re.compile(r"(?<!\d)[.,]|[.,-](?!\d)")
_NOT_WRITING = re.compile(r"[^\w.,-]|[_ˆˇ]")
_AS_HYPHEN = str.maketrans(_DASHES + "ı", "-" * len(_DASHES) + "i")
_TAGS = "a|b|i|u|s|em|strong|su[bp]|del|ins|span|code|mark|small"
_BREAKS = "br|p|div|center|[ou]l|li|h[1-6]|table|thead|tbody|tfoot|t[rdh]|caption"
_INLINE = re.compile(
    rf"""(?=[`\\$!<&\[\]])(?:
      `(?P<code>[^`\n]{{1,500}})`
    | (?P<opaque>
        \\\((?:[^\\]|\\[^()]){{1,3000}}+\\\) | \\\[(?:[^\\]|\\[^\[\]]|(?<=\\)\\\[){{1,9000}}+\\\]
      | \$\$[^$]{{1,9000}}+\$\$ | \$(?=[^$\n<]{{0,200}}[\\^_])[^$\n<]{{1,400}}+\$
      | \\begin\{{(?P<environment>\w+\*?)\}}.{{0,9000}}?\\end\{{(?P=environment)\}} | \\[a-zA-Z]+
      | (?:!\[|\[Figure(?=[:\]]))(?:[^\[\]]|\[[^\[\]]{{0,200}}+\]){{0,3000}}+\](?:\([^)\n]*+\))?
      | <(?P<element>figure|math)\b.{{0,9000}}?</(?P=element)> | <!--.{{0,3000}}?--> )
    | (?P<escape>\\[^\w\s]) | (?P<entity>&\#?\w{{1,10}};)
    | (?P<markup></?(?:{_TAGS})\b[^<>]{{0,500}}+>
      | \[(?=[^\[\]]{{0,500}}+(?<!\\)\]\() | \]\([^)\s]*+\) )
    | (?P<space></?(?:{_BREAKS})\b[^<>]{{0,500}}+>)
    | </?[a-zA-Z]\w*(?:\s[^<>]{{0,500}}+)?/?> )""",
    re.VERBOSE | re.DOTALL,
)
_EMPHASIS = re.compile(
    r"(?<![\x00*])(\*{1,3}+|~~)(?=\S)(.{1,2000}?)(?<![\s\x00*])\1(?!\*)", re.DOTALL
)
_FENCE = re.compile(r"^[ \t]*(?:```|~~~).*", re.MULTILINE)
_COMMAND = re.compile(r"\\[a-zA-Z]+")
_ANY_MARKUP = re.compile(r"[\x00-\x02*`~\[\]]|(?<!\w)_|_(?!\w)")

_SCRIPT_TAG = re.compile(r"<(/?)su([bp])>")
_EQUATION_NUMBER = re.compile(r"\\tag\*?\{[^{}]*\}")
_ANY_TAG = re.compile(r"<(/?)(?!br)[a-z]+\b[^<>]*>")

_PROSE_WORDS = 4
_MATH = re.compile("[=^_{}\u2200-\u2211\u2213-\u22ff\u27c0-\u27ef\U0001d400-\U0001d7ff]")
_GREEK = re.compile("[\u0370-\u03ff]")
_RAISED_MARK = re.compile(f"[{_RAISED}, ⁻]+")
_STRUCK = re.compile("~~|<del>")
_SHIFTED_DIGIT = re.compile(r"\d<su[bp]>")
_UNMAPPED = re.compile("[\ue000-\uf8ff\ufffd]")
_ADDRESS = re.compile(r"://|www\.|@\w|\b10\.\d{4,}/")


@dataclass(slots=True)
class Token:
    key: str  # empty for a formula or a figure
    segment: int
    start: int  # in its block's Markdown
    end: int
    is_number: bool
    negative: bool


@dataclass(slots=True)
class Segment:
    """A stretch that is read on its own: a table's cell, or a block that is no table."""

    block: int
    start: int
    end: int
    tokens: range
    row: int | None = None


@dataclass(slots=True)
class Row:
    block: int
    start: int
    end: int
    cells: list[Segment]

    @property
    def tokens(self) -> range:
        return range(self.cells[0].tokens.start, self.cells[-1].tokens.stop)


class Tokenized:
    """Blocks with their tokens, segments and table rows, each numbered through the whole page."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        self.blocks = blocks
        self.masked = [_masked(block) for block in blocks]
        self.tokens: list[Token] = []
        self.segments: list[Segment] = []
        self.rows: list[Row] = []
        for index, block in enumerate(blocks):
            self._add_block(index, block.markdown)
        self.keys = [token.key for token in self.tokens]

    @cached_property
    def latex(self) -> dict[int, str]:
        """Of each token that is a formula."""
        found = {}
        for at in (at for at, key in enumerate(self.keys) if not key):
            if latex := latex_of(self.source(at)):
                found[at] = html.unescape(latex) if self.in_cell(at) else latex
        return found

    @cached_property
    def symbols(self) -> list[str]:
        """`keys`, with one for each formula too, which every right spelling of it shares."""
        symbols = list(self.keys)
        for at, latex in self.latex.items():
            symbols[at] = OPAQUE + comparable(outline(latex))
        return symbols

    @cached_property
    def block_tokens(self) -> dict[int, range]:
        """Of each block that has any."""
        spans: dict[int, range] = {}
        for segment in (segment for segment in self.segments if segment.tokens):
            first = spans.get(segment.block, segment.tokens).start
            spans[segment.block] = range(first, segment.tokens.stop)
        return spans

    def blocks_of(self, span: range) -> range:
        return range(self.segment_of(span[0]).block, self.segment_of(span[-1]).block + 1)

    def is_whole(self, piece: range) -> bool:
        """Whether it is all of its block."""
        return piece == self.block_tokens[self.segment_of(piece[0]).block]

    def segment_of(self, token: int) -> Segment:
        return self.segments[self.tokens[token].segment]

    def block_of(self, token: int) -> Block:
        return self.blocks[self.segment_of(token).block]

    def in_cell(self, token: int) -> bool:
        return self.segment_of(token).row is not None

    def continues(self, token: int) -> bool:
        """Whether this token and the one before it are in one segment."""
        return 0 < token < len(self.tokens) and token > self.segment_of(token).tokens.start

    def pieces(self, span: range) -> list[range]:
        """The span, cut where a segment ends."""
        groups = (list(group) for _, group in groupby(span, lambda at: self.tokens[at].segment))
        return [range(group[0], group[-1] + 1) for group in groups]

    def extent(self, piece: range) -> tuple[int, int]:
        return self.tokens[piece[0]].start, self.tokens[piece[-1]].end

    def source(self, token: int) -> str:
        return self.block_of(token).markdown[self.tokens[token].start : self.tokens[token].end]

    def lead(self, token: int) -> str:
        """The masked text between a token and the one before it in its segment."""
        segment = self.segment_of(token)
        start = self.tokens[token - 1].end if self.continues(token) else segment.start
        return self.masked[segment.block][start : self.tokens[token].start]

    def trail(self, token: int) -> str:
        segment = self.segment_of(token)
        end = self.tokens[token + 1].start if self.continues(token + 1) else segment.end
        return self.masked[segment.block][self.tokens[token].end : end]

    def core(self, piece: range) -> str:
        """The masked text from a piece's first token to its last."""
        if not piece:
            return ""
        return self.masked[self.segment_of(piece[0]).block][slice(*self.extent(piece))]

    def text(self, span: range) -> str:
        """As a reader sees it."""
        return " ".join(visible(self.core(piece)) for piece in self.pieces(span))

    def stretch(self, piece: range) -> range:
        """Its extent with the signs and spaces around it, as far as the next word or line."""
        block, (start, end) = self.block_of(piece[0]), self.extent(piece)
        start -= len(self.lead(piece[0]).rpartition("\n")[2])
        end += len(self.trail(piece[-1]).partition("\n")[0])
        return range(min(max(start, len(block.markdown) - len(block.text)), end), end)

    def outline(self, span: range, *, edges: bool = True) -> str:
        """Of formulas and text alike. With `edges`, the signs around it count."""
        return "".join(
            outline(part) if is_latex else text_outline(_with_scripts(part, masked))
            for piece in self.pieces(span)
            for is_latex, part, masked in self._parts(piece, edges=edges or piece != span)
        )

    def glyphs(self, span: range) -> str:
        return glyphs(comparable(self.outline(span, edges=False)))

    def inline(self, span: range, *, as_html: bool = False) -> str:
        """The source of its stretches on one line, with every formula inline."""
        written = []
        for piece in self.pieces(span):
            parts = list(self._parts(piece, edges=True))
            text = [(part, masked) for is_latex, part, masked in parts if not is_latex]
            keeps_markup = balanced(*map("".join, zip(*text, strict=True)))
            for is_latex, part, masked in parts:
                if is_latex:
                    latex = _EQUATION_NUMBER.sub("", part).strip()
                    written.append(rf"\({html.escape(latex, quote=False) if as_html else latex}\)")
                else:
                    chars = zip(part, masked, strict=True)
                    written += (char for char, mask in chars if keeps_markup or mask != MARKUP)
            written.append(" ")
        return "".join(written[:-1])

    def _parts(self, piece: range, *, edges: bool) -> Iterator[tuple[bool, str, str]]:
        """Whether each is LaTeX, its source, and that of any other masked."""
        index = self.segment_of(piece[0]).block
        source, masked = self.blocks[index].markdown, self.masked[index]
        stretch = self.stretch(piece) if edges else range(*self.extent(piece))
        done = stretch.start
        for at in (at for at in piece if at in self.latex):
            token = self.tokens[at]
            yield False, source[done : token.start], masked[done : token.start]
            yield True, self.latex[at], ""
            done = token.end
        yield False, source[done : stretch.stop], masked[done : stretch.stop]

    def has_substance(self, span: range) -> bool:
        return any(is_word(self.keys[at]) or self.tokens[at].is_number for at in span)

    def is_prose(self, span: range) -> bool:
        keys = self.keys[span.start : span.stop]
        words = [key for key in keys if is_word(key) and len(key) != 2]
        return len(words) >= _PROSE_WORDS and 2 * sum(map(len, words)) > sum(map(len, keys))

    def is_passage(self, span: range) -> bool:
        return len(span) >= PASSAGE and self.is_prose(span)

    def is_math(self, span: range) -> bool:
        """Whether it is, or touches, a formula set as text, which has many right spellings."""
        if not span or self.is_address(span):
            return False
        around = self.lead(span[0]) + self.text(span) + self.trail(span[-1])
        lone_greek = any(len(self.keys[at]) < 3 and _GREEK.search(self.keys[at]) for at in span)
        return lone_greek or bool(_MATH.search(around))

    def is_raised(self, span: range) -> bool:
        source = self.block_of(span[0]).markdown
        start, end = self.extent(span)
        is_marked = source.endswith(("<sup>", "[^"), 0, start)
        return is_marked or bool(_RAISED_MARK.fullmatch(source, start, end))

    def is_address(self, span: range) -> bool:
        """Whether it begins inside a URL, an e-mail address or a DOI."""
        source, start = self.masked[self.segment_of(span[0]).block], self.tokens[span[0]].start
        begin = max(source.rfind(" ", 0, start), source.rfind("\n", 0, start)) + 1
        word = source[begin : start + 1] + source[start + 1 :].partition(" ")[0]
        return bool(_ADDRESS.search(word))

    def loses_meaning(self, span: range) -> bool:
        """Whether it would say something else without its markup, as struck text would."""
        source = self.block_of(span[0]).markdown
        return bool(_STRUCK.search(source) or _SHIFTED_DIGIT.search(source, *self.extent(span)))

    def is_literal(self, span: range) -> bool:
        """Whether its characters can be taken as they stand, and copied."""
        keys = self.keys[span.start : span.stop]
        return all(map(_is_comparable, keys)) and not _UNMAPPED.search(self.text(span))

    def has_keys(self, span: range) -> bool:
        """Whether it is free of formulas and figures."""
        return all(self.keys[span.start : span.stop])

    def spelling_of(self, span: range) -> str:
        return "".join(self.keys[span.start : span.stop])

    @cached_property
    def spelling(self) -> str:
        return "".join(self.keys)

    @cached_property
    def opaque_spelling(self) -> str:
        """The spelling of formulas, figure descriptions and the like, which have no keys."""
        sources = " ".join(self.source(at) for at, key in enumerate(self.keys) if not key)
        return f"{fold(sources)} {fold(_COMMAND.sub('', sources))}"

    def _add_block(self, index: int, source: str) -> None:
        done = 0
        for row, spans in innermost_rows(source) if self.blocks[index].kind != "code" else ():
            self._add_segment(index, done, row.start)
            cells = [self._add_segment(index, x.start, x.stop, len(self.rows)) for x in spans]
            self.rows.append(Row(index, row.start, row.stop, cells))
            done = row.stop
        self._add_segment(index, done, len(source))

    def _add_segment(self, block: int, start: int, end: int, row: int | None = None) -> Segment:
        first = len(self.tokens)
        self.tokens += _tokens(self.masked[block], start, end, len(self.segments))
        self.segments.append(Segment(block, start, end, range(first, len(self.tokens)), row))
        return self.segments[-1]


def visible(masked: str) -> str:
    return masked.replace(ESCAPE, "").replace(MARKUP, "").replace(OPAQUE, "")


def balanced(source: str, masked: str) -> bool:
    """Whether all the markup in a stretch opens and closes within it."""
    marks = "".join(char for char, mask in zip(source, masked, strict=True) if mask == MARKUP)
    closes = [bool(slash) for slash in _ANY_TAG.findall(marks)]
    rest = Counter(_ANY_TAG.sub("", marks))
    is_even = all(rest[mark] % (4 if "**" in source else 2) == 0 for mark in "*~`")
    return (
        is_even
        and rest["["] == rest["]"]
        and 2 * sum(closes) == len(closes)
        and not any(closes[:1])
    )


def _with_scripts(source: str, masked: str) -> str:
    """Visible text, with an outline's brackets for its <sup> and <sub>."""
    chars = list(masked)
    for tag in _SCRIPT_TAG.finditer(source):
        chars[tag.start()] = (RAISED if tag[2] == "p" else LOWERED)[bool(tag[1])]
    return visible("".join(chars))


def fold(text: str) -> str:
    """Letters and digits, and the signs that are part of a number: all that OCR is asked about."""
    if not text.isascii():
        text = unicodedata.normalize("NFKD", text).translate(_AS_HYPHEN)
    return _NOT_SPELLING.sub("", _NOT_WRITING.sub("", text.casefold()))


def is_plain(masked: str) -> bool:
    """Whether it can be replaced without breaking the answer's markup or its lines."""
    return "\n" not in masked and not _ANY_MARKUP.search(masked)


def is_word(key: str) -> bool:
    """An ideograph is a word. A letter on its own may be a variable, or a list's marker."""
    return key.isalpha() and (len(key) > 1 or key >= "\u3040")


def is_long_number(key: str) -> bool:
    """A number too long to be a footnote's mark or a list's."""
    return len(key) > 2 and key[0].isdigit()


def _is_comparable(key: str) -> bool:
    """Layers hold right-to-left, Indic and Thai letters in too many orders to compare words."""
    return key.isascii() or not _REORDERED.search(key)


def _tokens(masked: str, start: int, end: int, segment: int) -> Iterator[Token]:
    for found in _TOKEN.finditer(masked, start, end):
        text, is_number, negative = found[0], bool(found["number"]), bool(found["minus"])
        key = _number_key(text[negative:]) if is_number else _word_key(text)
        if key or text[0] == OPAQUE:
            yield Token(key, segment, *found.span(), is_number, negative)


def _number_key(text: str) -> str:
    if not text.isascii():
        text = "".join(str(unicodedata.digit(char, -1)).replace("-1", char) for char in fold(text))
    return _THOUSANDS.sub("", text) if "," in text else text


def _word_key(text: str) -> str:
    if text.isascii() and "\n" not in text:
        return text.lower() if text[0] != OPAQUE else ""
    key = fold(text)
    return key if _is_comparable(key) else "".join(sorted(key))


def _masked(block: Block) -> str:
    source = block.markdown.translate({0: " ", 1: " ", 2: " "})
    if block.kind in ("formula", "figure"):
        return OPAQUE * len(source)
    if block.kind == "code":
        return _FENCE.sub(lambda fence: MARKUP * len(fence[0]), source)
    masked = _INLINE.sub(_mask, source)
    return _without_emphasis(masked) if block.kind != "table" else masked


def _without_emphasis(masked: str) -> str:
    def hide(pair: re.Match[str]) -> str:
        marks = MARKUP * len(pair[1])
        return marks + _without_emphasis(pair[2]) + marks

    return _EMPHASIS.sub(hide, masked) if "*" in masked or "~~" in masked else masked


def _mask(found: re.Match[str]) -> str:
    size = len(found[0])
    if found["code"]:
        return MARKUP + found["code"] + MARKUP
    if found["escape"]:
        return ESCAPE + found[0][1]
    if found["entity"] and not (sign := html.unescape(found[0])).isalnum():
        return sign.ljust(size, ESCAPE)
    if found["markup"]:
        return MARKUP * size
    return " ".ljust(size, MARKUP) if found["space"] else OPAQUE * size
