"""Turns placed words into plain text: spaces, superscripts, logical order and hyphens."""

import re
import unicodedata
from collections.abc import Iterable, Set
from itertools import groupby, pairwise

from pagemill.pdf.textshapes import Word
from pagemill.pdf.textwords import RIGHT_TO_LEFT

_BULLETS = "•◦▪▫■□●○◆◇❖►▶▸‣⁃∙·➢➤➔✓✔\ue000-\uf8ff"
BULLET = re.compile(f"[{_BULLETS}]")
MARKER = re.compile(
    rf"[{_BULLETS}☐☒*o−–—-]|\(?([A-Z]?\d{{1,3}}(\.\d\d?)*|[a-zA-Z]|[ivx]{{1,5}}|[IVX]{{1,5}})[.)]|\[\d{{1,3}}\]"
)
CAPTION = re.compile(
    r"(tab(le|la|elle|ela|leau)?|fig(ure|ura)?|abb(ildung)?|exhibit|chart|scheme|таблица|рис|[表图図])"
    r"\.? ?[A-Z]?[\dIVX]+\b",
    re.I,
)
# Scripts that put no spaces between words.
UNSPACED = re.compile("[\u0e00-\u0eff\u3000-\u30ff\u3400-\u9fff\uf900-\ufaff\uff00-\uffef]")

_RAISED = str.maketrans("0123456789+-−–()", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁽⁾")
_RAISABLE = re.compile(r"[\d+\-−–(),]+")
_MIRRORED = str.maketrans("()[]{}<>«»", ")(][}{><»«")
_PRESENTATION = re.compile("[\ufb00-\ufdff\ufe70-\ufefc\u2f00-\u2fd5]+")
_SURROGATE = re.compile("[\ud800-\udfff]")
_DOTS = re.compile(r"\s*(?:[.·…] ?){4,}\s*")
_WORD = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)*")
_TAIL = re.compile(r"([^\W_]+(?:-[^\W_]+)*)[-‐¬]$")
# Symbol fonts are given private code points, at 0xF000 above their own.
_SYMBOLS = str.maketrans(
    "".join(
        chr(0xF000 + code)
        for code in (*range(0x61, 0x7B), 0x44, 0x57, 0xA3, 0xB0, 0xB1, 0xB3, 0xB4)
    ),
    "αβχδεφγηιϕκλμνοπθρστυϖωξψζΔΩ≤°±≥×",
) | {0xF000 + code: chr(code) for code in range(0x20, 0x3F)}
# Beginnings and ends of English compounds that keep their hyphen when a line breaks at it.
_HEADS = frozenset(
    [
        "self",
        "well",
        "non",
        "cross",
        "high",
        "low",
        "long",
        "short",
        "two",
        "three",
        "four",
        "half",
        "so",
        "ill",
    ]
)
_ENDS = frozenset(
    [
        "based",
        "specific",
        "related",
        "like",
        "dependent",
        "induced",
        "driven",
        "scale",
        "term",
        "free",
        "level",
        "known",
    ]
)


def spell(words: list[Word], size: float, base: float) -> str:
    """The text of one line, whose words come from left to right."""
    pieces = [_piece(words[0], size, base, first=len(words) > 1)]
    backwards = any(word.text >= "\u0590" and RIGHT_TO_LEFT.match(word.text) for word in words)
    tracking = 0.0 if backwards else _tracking(words)
    edge = words[0].x1
    for left, right in pairwise(words):
        gap = (right.x0 - edge) / size
        edge = max(edge, right.x1)
        if backwards:
            spaced = gap > 0.13
        elif tracking and len(left.text) == len(right.text) == 1:
            spaced = gap > tracking + 0.12
        elif UNSPACED.match(left.text[-1]) and UNSPACED.match(right.text):
            spaced = gap > 0.45
        else:
            spaced = gap > (
                -0.15
                if right.spaced and left.size == right.size
                else 0.04
                if right.spaced
                else 0.15
            )
        if spaced:
            pieces.append(" ")
        pieces.append(_piece(right, size, base))
    text = "".join(_logical(pieces) if backwards else pieces)
    if not text.isascii():
        text = _PRESENTATION.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
        text = unicodedata.normalize("NFC", _SURROGATE.sub("\ufffd", text))
    return text


def _piece(word: Word, size: float, base: float, *, first: bool = False) -> str:
    text = word.text
    if word.size < 0.88 * size and word.base < base - 0.2 * size and _RAISABLE.fullmatch(text):
        return text.translate(_RAISED)
    if text >= "\uf000":
        return "•" if first and BULLET.fullmatch(text) else text.translate(_SYMBOLS)
    return text


def _tracking(words: list[Word]) -> float:
    """The gap between letters, in ems, if the line is letter-spaced."""
    gaps = sorted(
        (right.x0 - left.x1) / left.size
        for left, right in pairwise(words)
        if len(left.text) == len(right.text) == 1 and (left.text + right.text).isalpha()
    )
    if len(gaps) < max(3, 0.6 * len(words)) or UNSPACED.match(words[1].text):
        return 0
    return max(gaps[len(gaps) // 2], 0.01)


def is_backwards(text: str) -> bool:
    """Whether most of its letters read from right to left."""
    return not text.isascii() and 2 * len(RIGHT_TO_LEFT.findall(text)) > sum(map(str.isalpha, text))


def _logical(pieces: list[str]) -> list[str]:
    """Undoes the bidirectional reordering of a line, which is given as it is seen."""
    ways = [
        "R"
        if RIGHT_TO_LEFT.search(piece)
        else "L"
        if any(map(str.isalpha, piece))
        else "D"
        if any(map(str.isdigit, piece))
        else ""
        for piece in pieces
    ]
    size = [sum(len(p) for p, w in zip(pieces, ways, strict=True) if w == way) for way in "RL"]
    main = "R" if 2 * size[0] >= size[1] else "L"
    strong = [at for at, way in enumerate(ways) if way]
    inner = ("L", "D") if main == "R" else ("R",)
    embedded = [way in inner for way in ways]
    for a, b in pairwise(strong):
        apart = ways[a] == ways[b] == "D" and " " in pieces[a:b]
        if embedded[a] and embedded[b] and not apart:
            embedded[a:b] = [True] * (b - a)
    runs = []
    for inside, group in groupby(zip(embedded, pieces, strict=True), key=lambda pair: pair[0]):
        run = [piece for _, piece in group]
        if inside == (main == "L"):
            run = [
                p if RIGHT_TO_LEFT.search(p) else p[::-1].translate(_MIRRORED) for p in run[::-1]
            ]
        elif main == "R":
            run = _shed(run)
        runs.append("".join(run))
    return runs[::-1] if main == "R" else runs


def _shed(run: list[str]) -> list[str]:
    """Punctuation at the ends of an embedded run belongs to the right-to-left text around it."""
    found = re.fullmatch(r"([.,:;!،()]*)(.*?)([.,:;!،()]*)", "".join(run), re.S)
    if not found or found[2].count("(") != found[2].count(")"):
        return run
    return [found[3][::-1].translate(_MIRRORED), found[2], found[1][::-1].translate(_MIRRORED)]


def vocabulary(texts: Iterable[str]) -> set[str]:
    """The words of a page, which tell a compound's hyphen from a line break's."""
    return set(_WORD.findall(" ".join(texts).lower()))


def unwrap(texts: Iterable[str], known: Set[str]) -> str:
    """The lines of a paragraph as one."""
    parts: list[str] = []
    for text in texts:
        if parts and parts[-1] and text:
            last = parts[-1]
            if tail := _TAIL.search(last[-60:]):
                if _is_break(tail[1], text, known):
                    parts[-1] = last[:-1]
                elif text.startswith(("and ", "or ", "und ", "oder ")):
                    parts.append(" ")
            elif not (
                (UNSPACED.match(last[-1]) and UNSPACED.match(text))
                or (last[-1] in "—–/" and last[-2:-1].strip())
            ):
                parts.append(" ")
        parts.append(text)
    return _DOTS.sub(" ... ", "".join(parts)).strip()


def _is_break(head: str, rest: str, known: Set[str]) -> bool:
    found = _WORD.match(rest)
    if not found or not head[-1].isalpha():
        return False
    end, whole = found[0], f"{head}{found[0]}".lower()
    if whole in known:
        return True
    if f"{head}-{end}".lower() in known or end in ("and", "or", "und", "oder"):
        return False
    if end[0].isupper() != head[-1].isupper() or len(head) == 1:
        return False
    return not (head.lower() in _HEADS or end in _ENDS or head.endswith(("-of", "-to", "-the")))
