"""Seeded random formulas, each in LaTeX and in LibreOffice's StarMath, and a way to compare two."""

import random
import re
import unicodedata
from typing import NamedTuple
from xml.etree import ElementTree

from pagemill.document.mathml import to_mathml

GREEK = "alpha beta gamma delta theta lambda mu pi rho sigma tau omega Gamma Delta Phi Omega"
RELATIONS = {"=": "=", "<": "<", r"\leq": "<=", r"\geq": ">=", r"\neq": "<>", r"\approx": "approx"}
RELATIONS |= {r"\in": "in", r"\subset": "subset", r"\to": "toward", r"\equiv": "equiv"}
OPERATORS = {"+": "+", "-": "-", r"\pm": "+-", r"\times": "times", r"\cdot": "cdot"}
ACCENTS = {"hat": "hat", "bar": "bar", "tilde": "tilde", "vec": "vec", "dot": "dot"}
FENCES = [("(", ")", "(", ")"), ("[", "]", "[", "]"), (r"\{", r"\}", "lbrace", "rbrace")]
FENCES += [("|", "|", "lline", "rline"), (r"\langle", r"\rangle", "langle", "rangle")]
_INVISIBLE = re.compile("&(ApplyFunction|nbsp);")


class Source(NamedTuple):
    latex: str
    starmath: str


def fill(latex: str, starmath: str, *parts: Source) -> Source:
    """Each @ stands for the next part."""

    def filled(form: str, texts: list[str]) -> str:
        return re.sub("@", lambda _: texts.pop(0), form)

    return Source(
        filled(latex, [part.latex for part in parts]),
        filled(starmath, [part.starmath for part in parts]),
    )


class Inventor:
    def __init__(self, seed: int, *, with_bold: bool = True) -> None:
        self._random, self._with_bold = random.Random(seed), with_bold

    def formula(self, *, is_displayed: bool) -> Source:
        left, relation = self._scripted(0), self._one_of(RELATIONS)
        if is_displayed and self._random.random() < 0.25:
            return fill("@ = @", "@ = @", left, self._grid())
        return fill("@ @ @", "@ @ @", left, relation, self._sum(3 if is_displayed else 2))

    def _one_of(self, choices: dict[str, str]) -> Source:
        return Source(*self._random.choice(list(choices.items())))

    def _letter(self) -> Source:
        if self._random.random() < 0.7:
            return Source(*[self._random.choice("abcdfghkmnpqrstuvwxyzABCFLMNPRTX")] * 2)
        name = self._random.choice(GREEK.split())
        return Source(f"\\{name} ", f"%i{name}" if name.islower() else f"%{name.upper()}")

    def _number(self) -> Source:
        return Source(*[self._random.choice(["1", "2", "3", "4", "10", "25", "0.5"])] * 2)

    def _symbol(self) -> Source:
        chance, capital = self._random.random(), self._random.choice("CNQRZ")
        if chance < 0.12:
            accent = self._one_of(ACCENTS)
            return fill(rf"\{accent.latex}{{@}}", f"{{{accent.starmath} @}}", self._letter())
        if chance < 0.16:
            return Source(rf"\mathbb{{{capital}}}", f"set{capital}")
        if chance < 0.2 and self._with_bold:
            return Source(rf"\mathbf{{{capital}}}", "")
        return self._letter()

    def _script(self, depth: int) -> Source:
        chance = self._random.random()
        if chance < 0.7 or not depth:
            return self._letter() if chance < 0.4 else self._number()
        if chance < 0.85:
            return fill("@+@", "@ + @", self._letter(), self._number())
        return self._scripted(0)

    def _scripted(self, depth: int) -> Source:
        form = self._random.choice(["@", "@", "@_{@}", "@^{@}", "@_{@}^{@}"])
        scripts = (self._script(depth) for _ in range(form.count("@") - 1))
        return fill(form, form, self._symbol(), *scripts)

    def _sum(self, depth: int) -> Source:
        total = self._term(depth)
        for _ in range(self._random.choice([0, 1, 1, 2] if depth > 1 else [0, 0, 1])):
            total = fill("@ @ @", "@ @ @", total, self._one_of(OPERATORS), self._term(depth - 1))
        return total

    def _term(self, depth: int) -> Source:
        kinds = "fraction fraction root fence function large integral product call binomial line"
        inner = depth - 1
        match self._random.choice(kinds.split()) if depth > 0 else "":
            case "fraction":
                return fill(r"\frac{@}{@}", "{{@} over {@}}", self._sum(inner), self._sum(inner))
            case "root" if self._random.random() < 0.25:
                return fill(r"\sqrt[3]{@}", "{nroot{3}{@}}", self._sum(inner))
            case "root":
                return fill(r"\sqrt{@}", "{sqrt{@}}", self._sum(inner))
            case "fence":
                a, b, c, d = self._random.choice(FENCES)
                return fill(rf"\left{a} @ \right{b}^2", f"left {c} @ right {d}^2", self._sum(inner))
            case "function":
                name = self._random.choice(["sin", "cos", "log", "exp"])
                return fill(rf"\{name} @", f"{{{name} @}}", self._scripted(inner))
            case "large":
                name, body = self._random.choice(["sum", "prod"]), self._term(inner)
                return fill(rf"\{name}_{{i=1}}^{{n}} @", f"{{{name} from{{i=1}} to n {{@}}}}", body)
            case "integral":
                return fill(r"\int_0^1 @\,dx", "{int from 0 to 1 {@} d x}", self._scripted(inner))
            case "call":
                return fill("f(@, @)", "f(@, @)", self._scripted(0), self._scripted(0))
            case "binomial":
                parts = self._letter(), self._number()
                return fill(r"\binom{@}{@}", "left( binom{@}{@} right)", *parts)
            case "line":
                return fill(r"\overline{@ @}", "{overline{@ @}}", self._letter(), self._letter())
            case "product":
                return fill("@ @", "@ @", self._number(), self._scripted(inner))
        return self._scripted(1) if self._random.random() < 0.8 else self._number()

    def _grid(self) -> Source:
        name = self._random.choice(["pmatrix", "bmatrix", "cases"])
        height, width = self._random.choice([2, 3]), 2 if name == "cases" else 3
        cells = [self._term(0) for _ in range(height * width)]
        latex = r" \\ ".join([" & ".join("@" * width)] * height)
        starmath = " ## ".join([" # ".join("@" * width)] * height)
        left, right = {"p": "()", "b": "[]", "c": ("lbrace", "none")}[name[0]]
        return fill(
            rf"\begin{{{name}}} {latex} \end{{{name}}}",
            f"left {left} matrix{{{starmath}}} right {right}",
            *cells,
        )


def structure(latex: str) -> str:
    """Equal for two formulas with the same symbols, alphabets, scripts, fractions, roots and cells.

    Spacing and sizes do not count, and nor does the width of an accent.
    """
    for wide, narrow in (("overline", "bar"), ("widehat", "hat"), ("widetilde", "tilde")):
        latex = latex.replace(f"\\{wide}", f"\\{narrow}")
    mathml = to_mathml(latex, is_displayed=False)
    return _outline(ElementTree.fromstring(_INVISIBLE.sub("", mathml))) if mathml else latex


def _outline(element: ElementTree.Element) -> str:
    parts = [_outline(child) for child in element]
    tag = {"munder": "msub", "munderover": "msubsup"}.get(element.tag, element.tag)
    if tag in ("msub", "msup", "msubsup", "mover"):
        return parts[0] + tag + "".join(f"⟦{part}⟧" for part in parts[1:])
    if tag in ("mfrac", "mroot", "mtable", "mtr"):
        return tag + "".join(f"⟦{part}⟧" for part in parts)
    own = "".join(x for x in element.text or "" if unicodedata.category(x) not in ("Zs", "Cf"))
    return f"√⟦{''.join(parts)}⟧" if tag == "msqrt" else own + "".join(parts)
