"""A formula as its symbols in their scripts, fractions and roots, however it was spelled.

Two formulas with one *outline* look alike on the page, but for spacing, sizes and fonts.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from html.parser import HTMLParser
from xml.etree.ElementTree import Element, TreeBuilder

from pagemill.document.mathml import to_mathml

# An outline's own brackets, from the private use area. Each opens and closes.
RAISED, LOWERED, _PART, _ROOT = "\ue000\ue001", "\ue002\ue003", "\ue004\ue005", "\ue006\ue007"
_SCRIPTS = {"msub": [LOWERED], "msup": [RAISED], "msubsup": [LOWERED, RAISED]}
_SCRIPTS |= {"munder": [LOWERED], "mover": [RAISED], "munderover": [LOWERED, RAISED]}
_NEXT_ENTRY, _BROKEN = "\ue008", "\ue009"
_UNKNOWN = "\ue00a"  # a command of some package, which may do anything
_STRUCTURE = re.compile("[\ue000-\ue00a]")

_SAME_SIGNS = (
    "-−–—‐‑ |∣│ ∥‖ *∗⋆ ·⋅∙•⬝ .… :∶ \\∖⧵ <⟨〈〈 >⟩〉〉 ≤⩽≦ ≥⩾≧ ~∼˜ →⟶ ←⟵ ⇒⟹ ⇐⟸ ⇔⟺ ↔⟷ ↦⟼ "
    "Σ∑ Π∏ Δ∆ ∅⌀Ø ∘°◦ ⊥⟂ ×⨯ ∪⋃ ∩⋂ ⊕⨁ ⊗⨂ '′’ /⁄∕"
)
_FOLDED = {ord(sign): alike[0] for alike in _SAME_SIGNS.split() for sign in alike[1:]}
_FOLDED |= str.maketrans({"∥": "||", "‖": "||", "…": "...", "⋯": "...", "″": "''", "≔": ":="})
_SAME_ACCENTS = "¯‾\u0304\u0305\u0332_ ˆ^\u0302 ˜~\u0303 →\u20d7 ˙\u0307 ¨\u0308"
_ACCENTS = {sign: alike[0] for alike in _SAME_ACCENTS.split() for sign in alike}
_UNSEEN = re.compile(r"[\s\u200b-\u200d\u2060-\u2064\ufe00-\ufe0f]")

_DELIMITED = re.compile(r"\\\((.*?)\\\)|\\\[(.*)\\\]|\$\$?(.+?)\$\$?", re.DOTALL)
_UNPRINTED = re.compile(
    r"\\(?:tag\*?|label)\s*\{[^{}]*\}|\\no(?:number|tag)\b|(?<=\\\\)\[[\d.]+(?:pt|e[mx]|[cm]m)\]"
)
_NUMBERED = re.compile(r"(\\(?:begin|end)\s*\{(?:align|equation|gather|multline))\}")
_ALIASES = {r"\mbox": r"\text", r"\hbox": r"\text", "{eqnarray": "{align", "{split": "{aligned"}
_ALIAS = re.compile("|".join(map(re.escape, _ALIASES)))
_COMMAND = re.compile(r"\\(?:begin|end)\s*\{[^{}]*\}|\\[a-zA-Z]+|[{}&\\]")
_OPENING = frozenset("([|‖∥")
_HIGH_SIGNS = re.compile(f"{RAISED[0]}(['∘]+)")
_HIGH_BEFORE_LOW = re.compile(
    f"({RAISED[0]}[^{RAISED}]*{RAISED[1]}|'+)({LOWERED[0]}[^{LOWERED}]*.)"
)
_NUMBER = r"\((?:[A-Z]\.?)?\d{1,3}(?:[.-]\d{1,3})*[a-z]?\)"
_EQUATION_NUMBER = re.compile(rf"^{_NUMBER}(?=.{{3}})|(?<=.{{3}})[.,;]?{_NUMBER}$")
_PUNCTUATION = '.,;:?"“”'


def latex_of(source: str) -> str | None:
    """Without its delimiters. None if the source is no formula."""
    source = source.strip()
    if source.startswith("\\begin"):
        return source
    if not _DELIMITED.match(source):
        return None
    return " ".join("".join(groups) for groups in _DELIMITED.findall(source))


@lru_cache(maxsize=4096)
def outline(latex: str) -> str:
    """LaTeX that does not parse keeps its letters and signs, and equals nothing that does."""
    latex = _ALIAS.sub(lambda name: _ALIASES[name[0]], _UNPRINTED.sub("", latex))
    latex = _NUMBERED.sub(r"\1*}", latex)
    for attempt in (latex, rf"\begin{{aligned}}{latex}\end{{aligned}}"):
        if mathml := to_mathml(attempt, is_displayed=True, any_command=True):
            return _node(_Tree(mathml).root)
    return _BROKEN + text_outline(_COMMAND.sub("", latex))


def text_outline(text: str) -> str:
    """Of a formula that is written as text, in which ² and ₂ are scripts too."""
    if not text.isascii():
        text = "".join(map(_shifted, text)).translate(_FOLDED)
        text = unicodedata.normalize("NFKC", text).translate(_FOLDED)
    return _UNSEEN.sub("", text)


def comparable(joined: str) -> str:
    """Of outlines that follow each other, less the sentence's punctuation around them."""
    for brackets in (RAISED, LOWERED):
        joined = joined.replace(brackets[::-1], "")
    joined = _HIGH_SIGNS.sub(rf"\1{RAISED[0]}", joined).replace(RAISED, "")
    return _HIGH_BEFORE_LOW.sub(r"\2\1", joined).strip(_PUNCTUATION)


def are_alike(a: str, b: str) -> bool:
    """Whether two outlines are of one formula. Either may lack the equation's number."""
    a, b = comparable(a), comparable(b)
    if _UNKNOWN in a + b:
        return sorted(filter(str.isalnum, a)) == sorted(filter(str.isalnum, b))
    return a == b or a == _EQUATION_NUMBER.sub("", b) or b == _EQUATION_NUMBER.sub("", a)


def glyphs(outlined: str) -> str:
    """An outline's symbols in one row."""
    return _STRUCTURE.sub("", outlined)


class _Tree(HTMLParser):
    """The MathML is made for browsers, and is not always well-formed XML."""

    def __init__(self, mathml: str) -> None:
        super().__init__()
        self._builder = TreeBuilder()
        self.feed(mathml)
        self.root = self._builder.close()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._builder.start(tag, {name: value or "" for name, value in attrs})

    def handle_endtag(self, tag: str) -> None:
        self._builder.end(tag)

    def handle_data(self, data: str) -> None:
        self._builder.data(data)


def _shifted(char: str) -> str:
    kind = unicodedata.decomposition(char).partition(" ")[0]
    brackets = {"<super>": RAISED, "<sub>": LOWERED}.get(kind)
    return char.join(brackets) if brackets else char


def _children(node: Element) -> Iterator[str]:
    last = ""
    for child in node:
        if text := _node(child, is_fenced=last[-1:] in _OPENING):
            yield (last := text)


def _node(node: Element, *, is_fenced: bool = False) -> str:
    if node.tag == "mphantom":
        return ""
    if node.tag == "merror":
        return _UNKNOWN
    if node.tag == "mtable":  # other than a matrix, it only sets a long formula on several lines
        entries = filter(None, (_node(cell) for row in node for cell in row))
        return (_NEXT_ENTRY if is_fenced else "").join(entries)
    if node.tag == "mfrac":
        parts = [_node(part) for part in node]
        if node.get("linethickness") == "0":  # a binomial looks like a vector
            return (_NEXT_ENTRY if is_fenced else "").join(parts)
        return "".join(part.join(_PART) for part in parts)
    if node.tag in ("msqrt", "mroot"):
        parts = ["".join(_children(node))] if node.tag == "msqrt" else [*map(_node, node)]
        return "√" + "".join(part.join(_ROOT) for part in parts)
    if node.tag in _SCRIPTS:
        base, *scripts = node
        if node.get("accent") or node.get("accentunder"):  # whether it covers a script is taste
            accent = "".join(scripts[0].itertext())
            return _ACCENTS.get(accent, accent) + _node(base)
        marked = zip(map(_node, scripts), _SCRIPTS[node.tag], strict=False)
        return _node(base) + "".join(text.join(brackets) for text, brackets in marked if text)
    return text_outline(node.text or "") + "".join(_children(node))
