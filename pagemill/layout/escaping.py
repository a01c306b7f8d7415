"""Escapes a page's own characters where Markdown would take them for markup, and only there."""

import html
import re
from collections.abc import Sequence
from typing import NamedTuple

_ALWAYS = re.compile(
    r"<(?=[a-zA-Z/!?]|[^\s<>]*@)|&(?=#?\w+;)|(?<=\])[(:]|!(?=\[)|`|\\(?=[!-/:-@\[-`{-~])"
    r"|~(?=~)|(?<=~)~"
)
# Markdown's extensions: a footnote's mark, and a formula's delimiters.
_EXTENSION = re.compile(r"(?<=\[)\^|\\(?=[()\[\]])")
_OPENING_DOLLAR = re.compile(r"\$(?=\S)")
_CLOSING_DOLLAR = re.compile(r"(?<=\S)\$(?!\d)")
# A backslash before a bracket would make a formula's delimiter of it.
_AS_ENTITY = re.compile(r"[(\[\]]|\\[()\[\]]")
_STARS = re.compile(r"\*+")
_OPENING_UNDERSCORES = re.compile(r"(?<!\w)_+(?=[^\s_])")
_CLOSING_UNDERSCORES = re.compile(r"(?<=[^\s_])_+(?!\w)")
_BRACKET = re.compile(r"[\[\]]")
# What would begin a block of another kind, also after the number of a list item.
_BLOCK_START = re.compile(r"(?:\d{1,9}[.)] +)*(#{1,6}(?:\s|$)|>|[-+*](?:\s|$)|[-*_][-*_ ]+$)")


FORMULA = "math"  # the tag of a token that is a whole formula, with its delimiters


class InlineToken(NamedTuple):
    text: str
    tag: str = ""  # empty for the page's own text
    partner: int = 0  # how many tokens further on its other half is
    target: str = ""


def escape(text: str) -> str:
    return escape_tokens([InlineToken(text)])


def escape_tokens(tokens: Sequence[InlineToken]) -> str:
    text = "".join(map(_as_seen, tokens))
    places = {found.start() for found in _ALWAYS.finditer(text)}
    places.update(_stars(text, any("*" in x.text for x in tokens if x.tag not in ("", FORMULA))))
    places.update(_underscores(text), _extensions(text))
    if block := _BLOCK_START.match(text):
        places.update(range(*block.span(1)) if "*" in block[1] else [block.start(1)])
    parts, start, in_link = [], 0, False
    for token in tokens:
        in_link ^= token.tag == "a"
        end = start + len(token.text)
        if in_link:
            places.update(found.start() for found in _BRACKET.finditer(text, start, end))
        chars = list(token.text)
        for place in () if token.tag else places.intersection(range(start, end)):
            chars[place - start] = _escaped(text, place)
        parts += chars
        start = end
    return "".join(parts)


def escape_in_html(tokens: Sequence[InlineToken]) -> str:
    """For a table's cell, where a backslash escapes nothing."""
    places = _extensions("".join(map(_as_seen, tokens)))
    characters = ((char, token.tag) for token in tokens for char in token.text)
    return "".join(
        char
        if tag not in ("", FORMULA)
        else f"&#{ord(char)};"
        if at in places
        else html.escape(char, quote=False)
        for at, (char, tag) in enumerate(characters)
    )


def _as_seen(token: InlineToken) -> str:
    """Nothing in a formula is markup, or pairs with the text's."""
    return "." * len(token.text) if token.tag == FORMULA else token.text


def _escaped(text: str, place: int) -> str:
    char = text[place]
    if _AS_ENTITY.match(text, place):
        return f"&#{ord(char)};"
    return {"<": "&lt;", " ": " "}.get(char, f"\\{char}")


def _extensions(text: str) -> set[int]:
    """Dollar signs count only if two could enclose a formula, as prices do not."""
    places = {found.start() for found in _EXTENSION.finditer(text)}
    opening = _OPENING_DOLLAR.search(text)
    if opening and _CLOSING_DOLLAR.search(text, opening.end() + 1):
        places.update(at for at, char in enumerate(text) if char == "$")
    return places


def _stars(text: str, has_emphasis: bool) -> list[int]:
    """Those that could open emphasis, and those that could close emphasis of ours."""
    places: list[int] = []
    runs = list(_STARS.finditer(text))
    for run in runs:
        start, end = run.span()
        may_open = text[end : end + 1].strip() and run is not runs[-1]
        is_alone = not (text[start - 1 : start] + text[end : end + 1]).strip()
        if may_open or (has_emphasis and not is_alone):
            places += range(start, end)
    return places


def _underscores(text: str) -> list[int]:
    last_closing = max((run.start() for run in _CLOSING_UNDERSCORES.finditer(text)), default=0)
    runs = _OPENING_UNDERSCORES.finditer(text)
    return [at for run in runs if run.start() < last_closing for at in range(*run.span())]
