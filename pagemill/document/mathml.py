"""LaTeX as MathML: what the viewer shows, and the proof that a formula parses."""

import re
from functools import cache

from math_core import LatexError, LatexToMathML

_EQUATION_NUMBER = re.compile(r"\\tag\*?\{([^{}]*)\}")
_LEADING_NUMBER = re.compile(rf"\A({_EQUATION_NUMBER.pattern})(?P<rest>.*)", re.DOTALL)
_MACROS = {"substack": r"\begin{subarray}{c}#1\end{subarray}"}


def to_mathml(latex: str, *, is_displayed: bool, any_command: bool = False) -> str | None:
    """None if it does not parse. With `any_command`, one that is not known is marked instead."""
    latex = _LEADING_NUMBER.sub(r"\g<rest> \1", latex)
    latex = _EQUATION_NUMBER.sub(r"\\qquad\\text{(\1)}", latex)
    try:
        return _converter(any_command).convert_with_local_state(latex, displaystyle=is_displayed)
    except LatexError:
        return None


@cache
def _converter(any_command: bool) -> LatexToMathML:
    return LatexToMathML(
        macros=_MACROS,
        allow_unreliable_rendering=True,
        fancy_error=False,
        ignore_unknown_commands=any_command,
    )
