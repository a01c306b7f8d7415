"""Compares a model's answer with a sound text layer, for omitted and invented passages.

Both texts are reduced to their letters, so that markup, spacing, hyphens and digits cannot differ.
One is cut into short pieces, and a long run of pieces that the other lacks is a discrepancy. The
order of passages does not matter.
"""

from __future__ import annotations

import html
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pagemill.pdf.textlayer import Spot, TextLayer

_PIECE = 20  # bytes of UTF-8: about four English words, or seven ideographs
_ALARM = 4  # pieces
_PAGE_CAPACITY = 5000  # letters that an image of a whole page may show
_OWED, _OPTIONAL = "+", "-"

_NOT_LETTERS = bytes(code for code in range(128) if not chr(code).isalpha() and code != 10)
_FOREIGN_MARKS = re.compile(r"[^\w\x00-\x7f]|\d|[ˆˇ]")
_FIGURE = re.compile(
    r"!\[(?:[^\[\]]|\[[^\[\]]*\])*\](?:\([^)\n]*\))?|<figure\b(?:(?!<figure).)*?</figure>|<img\b[^<>]*>"
    r"|^[\[(*_]*(?:(?:The|This|An?) )?(?:figure|image|photo\w*|picture|diagram|chart|description)"
    r"(?: (?:shows|showing|depicts|of)\b|[*_]*:)[^\n]*",
    re.S | re.M | re.I,
)
_MATH = re.compile(
    r"\$\$.{1,3000}?\$\$|\\\[(?:(?!\\\[).)+?\\\]|\\\((?:(?!\\\().)+?\\\)"
    r"|\$[^$\n]{0,200}[\\^_][^$\n]{0,200}\$",
    re.S,
)
_TAG = re.compile(r"</?[a-zA-Z][^<>\n]{0,200}>|\\[a-zA-Z]+|(?<=\])\([^)\s]*\)")
_COMMAND = re.compile(r"\\(?:begin|end)\{\w+\*?\}|\\(?:var)?([a-zA-Z]+)")
_FUNCTIONS = frozenset(
    [
        "sin",
        "cos",
        "tan",
        "exp",
        "log",
        "ln",
        "lim",
        "max",
        "min",
        "sup",
        "inf",
        "det",
        "dim",
        "ker",
        "arg",
        "mod",
    ]
)
_TABLE = re.compile(r"<table\b.*?(?:</table>|\Z)|^\|.*?$", re.S | re.M)
_WORD = re.compile(r"[^\W\d_]+")
_BACKWARDS = re.compile("[\u0590-\u08ff\ufb1d-\ufefc]")


def witness(layer: TextLayer) -> str:
    """What the layer attests.

    The first line says how many letters the page may show beyond the layer. Each other line is one
    of the page's, marked as owed by a faithful answer, or as optional.
    """
    lines = layer.text.split("\r\n")
    sizes = sorted(spot.size for spot in layer.samples)
    ways = [spot.direction for spot in layer.samples]
    size, way = sizes[len(sizes) // 2] if sizes else 0, max(ways, key=ways.count, default=0)
    marked, offset = [], 0
    for line in lines:
        owed = _is_prose(line) and _is_body(layer.spot(offset + _lead(line)), size, way, layer)
        marked.append((_OWED if owed else _OPTIONAL) + line.replace("\n", " "))
        offset += len(line.encode("utf-16-le", "replace")) // 2 + 2
    marked += [_OPTIONAL + " ".join(value.split()) for value, _ in layer.fields]
    # Small images are seldom of running text. Lettering may also be drawn, a path to a letter.
    unseen = int(_PAGE_CAPACITY * layer.image_share**2.5) + layer.outline_count
    return "\n".join([str(unseen), *marked]).replace("\ufffe", "").encode(errors="ignore").decode()


def _lead(line: str) -> int:
    return len(line) - len(line.lstrip())


def _is_prose(line: str) -> bool:
    letters = len(line.encode(errors="ignore").translate(None, _NOT_LETTERS))
    return letters >= 20 and letters > 0.62 * len(line) and letters > 2.6 * line.count(" ")


def _is_body(spot: Spot, size: float, way: int, layer: TextLayer) -> bool:
    """Models drop headers, footers and stamps, and cannot see what is hidden."""
    if not spot.on_page or spot.direction != way or (spot.invisible and not layer.is_scan):
        return False
    top, foot = (0.12, 0.84) if spot.size < 0.93 * size else (0.07, 0.93)
    return top < spot.y < foot and spot.size > 0.6 * size


def discrepancy(witness: str, answer: str) -> str:
    """How the answer departs from the witness, or "" if they agree."""
    unseen, _, rest = witness.partition("\n")
    if not rest:
        return ""
    lines = rest.split("\n")
    letters = _letters(rest).split(b"\n")
    owed = [
        (line[1:], part) for line, part in zip(lines, letters, strict=True) if line[:1] == _OWED
    ]
    said = html.unescape(_TAG.sub(" ", _COMMAND.sub(_as_printed, answer)))
    offered = _letters(said)
    if "\\" in rest:  # a page about code, whose backslashes are no markup
        offered += _letters(html.unescape(answer))
    for _, passage in _absent(owed, offered.replace(b"\n", b"")):
        if _is_confirmed(passage, said):
            return f'the answer omits text that the page has: "{_quote(passage)}"'
    prose = html.unescape(_TAG.sub(" ", _MATH.sub("\n", _TABLE.sub("", _FIGURE.sub("\n", answer)))))
    attested = b"".join(letters) + (
        _letters(_TAG.sub(" ", rest)).replace(b"\n", b"") if "\\" in rest else b""
    )
    claims = zip(prose.split("\n"), _letters(prose).split(b"\n"), strict=True)
    added = [
        (size, passage)
        for size, passage in _absent(claims, attested)
        if _is_confirmed(passage, rest)
    ]
    if sum(size for size, _ in added) > int(unseen):
        return f'the answer has text that the page lacks: "{_quote(max(added)[1])}"'
    return ""


def agreement(witness: str, answer: str) -> float:
    """From 0 to 1: how many of their words the two share."""
    ours, theirs = (Counter(_words(text)) for text in (witness, _TAG.sub(" ", answer)))
    return round(2 * (ours & theirs).total() / max(1, ours.total() + theirs.total()), 3)


def _as_printed(command: re.Match[str]) -> str:
    """The letters that a LaTeX command puts on the page."""
    name = command[1] or ""
    try:
        return unicodedata.lookup(f"GREEK SMALL LETTER {name.lower().replace('mbd', 'md')}")
    except KeyError:
        return name if name in _FUNCTIONS else " "


def _letters(text: str) -> bytes:
    """Lower-case letters without accents, and line ends."""
    if not text.isascii():
        text = _FOREIGN_MARKS.sub("", unicodedata.normalize("NFKD", text)).replace("ı", "i")
    return text.casefold().encode(errors="ignore").translate(None, _NOT_LETTERS)


def _absent(lines: Iterable[tuple[str, bytes]], other: bytes) -> Iterator[tuple[int, str]]:
    """The passages, and their lengths in letters, of which `other` has next to nothing."""
    score = peak = cursor = 0
    passage: list[str] = []
    for text, letters in lines:
        if len(letters) < _PIECE:
            continue
        if (found := other.find(letters, cursor, cursor + 2 * len(letters) + 200)) >= 0:
            cursor, hits = found, [True] * min(len(letters) // _PIECE, 3)
        else:
            hits = []
            count = round(len(letters) / _PIECE)
            for at in range(count):
                start = min(at * _PIECE, len(letters) - _PIECE)
                piece = letters[start : start + _PIECE]
                found = other.find(piece, cursor)
                found = found if found >= 0 else other.find(piece, 0, cursor + _PIECE)
                cursor = found if found >= 0 else cursor
                hits.append(found >= 0)
        quoted = False
        for at, hit in enumerate(hits):
            if not hit and not quoted:
                start = text.rfind(" ", 0, len(text) * at // len(hits) + 1) + 1
                passage.append(text[start or len(text) * at // len(hits) :])
                quoted = True
            score = min(score, _ALARM) - 2 if hit else score + 1
            peak = max(peak, score)
            if score <= 0:
                if peak >= _ALARM:
                    yield peak * _PIECE, " ".join(passage)
                score, peak, passage, quoted = 0, 0, [], False
    if peak >= _ALARM:
        yield peak * _PIECE, " ".join(passage)


def _is_confirmed(passage: str, other: str) -> bool:
    """A second look, by words: wrong symbols here and there can spoil every piece of a passage."""
    if 3 * len(_BACKWARDS.findall(passage)) > len(passage):
        # Layers hold right-to-left text in either order, so only anagrams can be compared.
        mine, theirs = (["".join(sorted(word)) for word in _words(x)] for x in (passage, other))
        return 3 * len(set(mine) - set(theirs)) > len(set(mine))
    own, others = (set(zip(w, w[1:], w[2:], strict=False)) for w in map(_words, (passage, other)))
    return len(own & others) <= 0.45 * len(own)


@lru_cache(maxsize=2)
def _words(text: str) -> list[str]:
    return _WORD.findall(
        re.sub(
            "[\u0300-\u036f\u0591-\u05c7\u064b-\u0655]",
            "",
            unicodedata.normalize("NFKD", text).casefold(),
        )
    )


def _quote(passage: str) -> str:
    text = " ".join("".join(c if c.isprintable() else " " for c in passage[:200]).split())
    return text if len(text) <= 60 else f"{text[:60].rstrip()}…"
