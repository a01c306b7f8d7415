"""Writes a row of nodes as the LaTeX that a person would."""

import re
import unicodedata
from collections.abc import Sequence

from pagemill.layout.formulas.nodes import Node
from pagemill.layout.formulas.vocabulary import (
    ACCENTS,
    BINARY,
    CLOSING,
    COMMANDS,
    DOTS,
    FUNCTIONS,
    LARGE,
    OPENING,
    QUANTITIES,
    RELATIONS,
    SMALL_WORDS,
    UPRIGHTS,
)

# Gaps, in ems.
_THIN, _SPACE, _QUAD, _DOUBLE_QUAD = 0.13, 0.22, 0.85, 1.8
_SIZES = [(2.7, "\\Bigg"), (2.1, "\\bigg"), (1.5, "\\Big"), (0, "\\big")]  # by height, in ems
_ENDS_OPENLY = re.compile(r"(\\[A-Za-z]+|[_^].)$")
_TEXT_COMMANDS = {"mathit": "textit", "mathbf": "textbf", "mathtt": "texttt", "boldtext": "textbf"}
_IN_TEXT = str.maketrans({char: f"\\{char}" for char in "#$%&_{}"})
_RUNNING = frozenset("-–—’'“”\"?")  # signs of running text
_GREEK_CAPITALS = str.maketrans("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo")
_RAISED, _LOWERED = (str.maketrans("0123456789+−", x) for x in ("⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻", "₀₁₂₃₄₅₆₇₈₉₊₋"))
_ABBREVIATION, _UPRIGHT = re.compile(r"(\\mathrm\{\w\}\.){2,}"), re.compile(r"\\mathrm\{|\}")
_SPACED_ARROWS = {"⟹": "\\implies", "⟸": "\\impliedby"}
_ALIGNED = frozenset("=<>≤≥≈≡∼")
_PHRASES = re.compile(r"\\(text(?:it|bf|tt)?|math(?:frak|rm|sf|cal|tt))\{([^{}]*)\}\\\1\{")


def write(row: Sequence[Node], *, is_script: bool = False) -> str:
    """Operators have spaces around them, but for those in a script."""
    latex = ""
    for at, node in enumerate(row):
        own = _spelled(row, at) + _scripts(node)
        space = _space(row, at, is_script=is_script) if at else ""
        is_fused = not space and own[:1].isalnum() and _ENDS_OPENLY.search(latex[-24:])
        latex += (" " if is_fused else space) + own
    while (joined := _PHRASES.sub(r"\\\1{\2", latex)) != latex:
        latex = joined
    return _ABBREVIATION.sub(lambda found: f"\\text{{{_UPRIGHT.sub('', found[0])}}}", latex)


def plain(row: Sequence[Node]) -> str:
    """Its glyphs, for where there is no markup. A power or a fraction never reads as one number."""
    text = ""
    for node in row:
        scripted = {symbol for script in node.sub + node.sup for symbol in script.symbols}
        own = "".join(symbol.text for symbol in node.symbols if symbol not in scripted)
        text += "/".join(map(plain, node.parts)) or node.text or own
        text += plain(node.sub).translate(_LOWERED) + plain(node.sup).translate(_RAISED)
    return text


def grid(environment: str, rows: Sequence[Sequence[str]]) -> str:
    body = " \\\\ ".join(" & ".join(cells).rstrip("& ") for cells in rows)
    return f"\\begin{{{environment}}} {body} \\end{{{environment}}}"


def gap_before(row: Sequence[Node], at: int) -> float:
    """In ems. There is none at either end of the row."""
    if not 0 < at < len(row):
        return 0
    left, right = row[at - 1], row[at]
    return (right.x0 - left.x1) / max(left.size, right.size)


def _scripts(node: Node) -> str:
    if not (node.sub or node.sup):
        return ""
    sub, sup = (write(script, is_script=True) for script in (node.sub, node.sup))
    primes = re.fullmatch(r"(?:\\prime)+", sup)
    raised = "'" * sup.count("\\") if primes else _script("^", sup)
    return _script("_", sub) + raised


def _script(sign: str, latex: str) -> str:
    if not latex:
        return ""
    return sign + latex if len(latex) == 1 else f"{sign}{{{latex}}}"


def _spelled(row: Sequence[Node], at: int) -> str:
    node, text = row[at], row[at].text
    if node.latex:
        return node.latex
    if node.is_text and text not in QUANTITIES:
        return _word(row, at)
    before, after = gap_before(row, at), gap_before(row, at + 1)
    if text.isalnum() or text in QUANTITIES:
        return _in_alphabet(_letters(text), node.alphabet if text.isascii() else _greek(node))
    if node.floats and text not in LARGE and not node.is_operator:
        size = next(name for least, name in _SIZES if node.height > least * node.size)
        return size + COMMANDS.get(text, text)
    if _is_divider(row, at):
        return "\\mid" if text == "|" else "\\parallel"
    if text in _SPACED_ARROWS and min(before, after) > 2 * _SPACE:
        return _SPACED_ARROWS[text]
    if text == "\\" and min(before, after) > _THIN:
        return "\\setminus"
    if not text.strip("′"):
        return "\\prime" * len(text) if at == 0 or row[at - 1].text == "′" else "'" * len(text)
    if text in _RUNNING:
        return f"\\text{{{text}}}"
    return COMMANDS.get(text, text)


def _greek(node: Node) -> str:
    return "boldsymbol" if node.alphabet in ("boldsymbol", "mathbf") else ""


def _is_divider(row: Sequence[Node], at: int) -> bool:
    """Whether it is an upright bar that is spaced as a relation, for its own sake."""
    if row[at].text not in UPRIGHTS or min(gap_before(row, at), gap_before(row, at + 1)) < _SPACE:
        return False
    return not any(node.is_operator or node.text == "," for node in row[at - 1 : at + 2])


def _letters(text: str) -> str:
    """Each with its accents."""
    letters: list[str] = []
    for char in unicodedata.normalize("NFD", text).translate(_GREEK_CAPITALS):
        if char in ACCENTS and letters:
            letters[-1] = f"{ACCENTS[char]}{{{letters[-1].strip()}}}"
        else:
            letters.append(f"{COMMANDS[char]} " if char in COMMANDS else char)
    return "".join(letters).strip()


def _in_alphabet(latex: str, alphabet: str) -> str:
    return f"\\{alphabet}{{{latex}}}" if alphabet else latex


def _word(row: Sequence[Node], at: int) -> str:
    node, text = row[at], row[at].text
    if text in FUNCTIONS and node.alphabet in ("mathrm", "mathsf"):
        return f"\\{text}"
    if text == "mod" and node.alphabet == "mathrm":
        return "\\bmod"
    if _is_phrase(row, at):
        before, after = (" " * _has_space(row, place) for place in (at, at + 1))
        before *= not (at and _is_phrase(row, at - 1))
        command = _TEXT_COMMANDS.get(node.alphabet, "text")
        return f"\\{command}{{{before}{text.translate(_IN_TEXT)}{after}}}"
    if node.alphabet in ("mathit", "boldtext"):  # many families take their variables from these
        return _in_alphabet(_letters(text), "boldsymbol" * (node.alphabet == "boldtext"))
    is_name = len(text) > 1 and node.alphabet == "mathrm" and _has_argument(row, at)
    return _in_alphabet(_letters(text), "operatorname" if is_name else node.alphabet)


def _has_argument(row: Sequence[Node], at: int) -> bool:
    if at + 1 == len(row) or row[at + 1].is_operator or row[at + 1].alphabet == "mathrm":
        return False
    return row[at + 1].text in OPENING or gap_before(row, at + 1) > _THIN or bool(row[at + 1].latex)


def _has_space(row: Sequence[Node], at: int) -> bool:
    """Whether a space of running text comes before the node."""
    if not _SPACE < gap_before(row, at) < _QUAD:
        return False
    return not (row[at - 1].is_operator or row[at].is_operator)


def _is_phrase(row: Sequence[Node], at: int) -> bool:
    """Whether it is a word of running text inside the formula."""
    node = row[at]
    if not node.is_text or node.text in FUNCTIONS or node.sub or node.sup or node.latex:
        return False
    if not node.text.isascii() and sum(map(str.isalpha, node.text)) > 1:
        return True
    if node.text in ("otherwise", "else"):
        return True
    is_hyphenated = any(x.text == "-" for x in row[max(at - 1, 0) : at + 2])
    is_alone = node.text in SMALL_WORDS and gap_before(row, at + 1) > _QUAD
    if node.alphabet == "mathrm" and node.text[1:] and (is_hyphenated or is_alone):
        return True
    if not any(x.is_text and x.text[1:] for x in row[max(at - 1, 0) : at + 2]):
        return False
    if at + 1 < len(row) and row[at + 1].latex.startswith("\\left") and not _has_space(row, at):
        return False
    is_spaced = _has_space(row, at) or _has_space(row, at + 1)
    if node.alphabet != "mathrm":
        return is_spaced and (len(node.text) > 3 or node.text in SMALL_WORDS - {"a", "y"})
    return is_spaced or (len(node.text) > 1 and gap_before(row, at) > _QUAD)


def _space(row: Sequence[Node], at: int, *, is_script: bool) -> str:
    left, right, gap = row[at - 1], row[at], gap_before(row, at)
    if right.text in (",", ".", ";") and left.text not in RELATIONS:
        return ""
    if left.text in _ALIGNED or right.text in _ALIGNED:
        gap = min(gap, _QUAD)  # eqnarray sets wide spaces around them
    if gap > _QUAD + 0.3 * (left.is_operator or right.is_operator):
        return " \\qquad " if gap > _DOUBLE_QUAD else " \\quad "
    if _is_phrase(row, at - 1) or _is_phrase(row, at):
        return " " if left.is_operator or right.is_operator else ""
    if is_script or (left.text in OPENING and right.is_operator):
        return ""
    if left.text == ":" and right.text == "=":
        return ""
    if _is_infix(row, at) or _is_infix(row, at - 1) or (left.text in (",", ";") and gap > _THIN):
        return " "
    if any(x.text in LARGE or x.text in FUNCTIONS or x.text in DOTS for x in (left, right)):
        is_close = (
            right.text in (*OPENING, *CLOSING, ",") or left.text in OPENING or left.is_operator
        )
        return "" if is_close and left.text not in LARGE else " "
    if left.alphabet == right.alphabet == "mathrm" and gap > _THIN:
        return "\\,"
    if right.text[:1] == "d" and gap > _THIN and not (left.is_operator or left.parts):
        return "\\,"
    if left.latex or right.latex or left.is_operator or (left.is_text and len(left.text) > 1):
        return " " * (gap > _THIN)
    if left.text in CLOSING or left.text in UPRIGHTS or right.text in UPRIGHTS:
        gap -= 0.1  # their ink is narrower than they are
    are_digits = left.text.isdecimal() and right.text.isalnum() and gap > _THIN
    return "\\," if are_digits else "\\ " * (gap > 0.3)


def _is_infix(row: Sequence[Node], at: int) -> bool:
    text = row[at].text
    if text in RELATIONS or _is_divider(row, at):
        return True
    if text in (":", "\\", "mod"):
        return gap_before(row, at) > _SPACE or (text == ":" and gap_before(row, at + 1) > _SPACE)
    if text not in BINARY or not at:
        return False
    before = row[at - 1]
    return not (before.is_operator or before.text in OPENING or before.text in (",", ";"))
