"""Sets stacked fractions on one line, before their digits can run together as one number."""

from dataclasses import replace

from pagemill.document.geometry import Box, Word
from pagemill.layout.lines import Index, Line
from pagemill.pdf.sheet import Rule, Sheet

_LONGEST_BAR = 120  # points
_REACH = 24  # points above and below a bar
_OVERHANG = 0.35  # ems by which a bar may be longer than what it divides
_FARTHEST_NEIGHBOUR = 25  # ems, as from a table's cell to its row's label


def join_fractions(sheet: Sheet) -> Sheet:
    """The sheet with one word, such as 3/8 or r/(r+2), for each fraction and its bar."""
    bars = [r for r in sheet.rules if r.height < r.width < _LONGEST_BAR and not r.shade]
    index = Index(sheet.words if bars else [], lambda word: word.base)
    changed: dict[Box, Word | None] = {}
    for bar in bars:
        near = index.between(bar.y - _REACH, bar.y + _REACH)
        spanned = [w for w in near if w.x1 > bar.x0 + 1 and w.x0 < bar.x1 - 1 and w not in changed]
        over = [word for word in spanned if 0.1 < (bar.y - word.base) / word.size < 0.7]
        over += [word for word in spanned if over and word not in over and _is_exponent(word, over)]
        under = [word for word in spanned if 0.4 < (word.base - bar.y) / word.size < 1.3]
        if not (over and under and _fits(bar, over, under)) or _is_cell_edge(bar, sheet.rules):
            continue
        if beside := _neighbour(bar, near, max(word.size for word in over + under)):
            changed |= dict.fromkeys([bar, *over, *under])
            changed[over[0]] = _fraction(bar, over, under, beside)
    words = [kept for word in sheet.words if (kept := changed.get(word, word))]
    return replace(sheet, words=words, rules=[r for r in sheet.rules if r not in changed])


def _is_cell_edge(bar: Rule, rules: list[Rule]) -> bool:
    walls = (rule for rule in rules if rule.height > rule.width)
    return any(wall.gap(bar) < 1 for wall in walls)


def _is_exponent(word: Word, term: list[Word]) -> bool:
    return word.size < term[0].size and 0 < term[0].base - word.base < 0.6 * term[0].size


def _fits(bar: Rule, over: list[Word], under: list[Word]) -> bool:
    """Both parts are centred on a fraction's bar, which is as long as the longer of them."""
    parts, slack = (Box.around(over), Box.around(under)), _OVERHANG * over[0].size
    is_centred = all(abs(part.x - bar.x) < slack / 2 + 0.3 for part in parts)
    return is_centred and abs(bar.width - max(part.width for part in parts)) < 2 * slack


def _neighbour(bar: Rule, near: list[Word], size: float) -> Word | None:
    """The nearest word that has the bar at the height of its dashes. An underline has none."""
    in_line = [word for word in near if 0.15 < (word.base - bar.y) / word.size < 0.4]
    word = max(in_line, key=bar.x_overlap, default=None)
    if not word:
        return None
    reach = _FARTHEST_NEIGHBOUR if size < 0.85 * word.size else 1.5
    return word if -reach * word.size < word.x_overlap(bar) < 1 else None


def _fraction(bar: Rule, over: list[Word], under: list[Word], beside: Word) -> Word:
    text = f"{_term(over)}/{_term(under)}"
    word = beside.neighbour(text, bar.x0, bar.x1, spaced=beside.text[-1].isalnum())  # not 31/2
    word.order, word.font = over[0].order, over[0].font
    word.math = any(part.math for part in over + under)
    return word


def _term(words: list[Word]) -> str:
    signs = {"": "", "sup": "^", "sub": "_"}
    text = "".join(signs[piece.shift] + piece.text for piece in Line.of(words).pieces)
    return text if text.replace(".", "").isalnum() else f"({text})"
