"""Holds the answer's formulas against those that the layer's glyphs spell.

Where they differ, the layer's replaces the model's if the parser is sure of it, and else the page
is in doubt. `omissions` puts back a formula that stands alone.
"""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import pairwise

from msgspec.structs import replace
from rapidfuzz import fuzz
from rapidfuzz.distance import Postfix, Prefix

from pagemill.document import Block, BoundingBox, Repair
from pagemill.verify.repair.alignment import free_pieces
from pagemill.verify.repair.edits import Edit, Replacement, Splice, doubt_about
from pagemill.verify.repair.notation import are_alike, comparable, glyphs, outline, text_outline
from pagemill.verify.repair.pairing import Pair, Unit, pair_up
from pagemill.verify.repair.reference import LayerFormula
from pagemill.verify.repair.round import RepairRound
from pagemill.verify.repair.tokens import Tokenized, balanced, is_word, visible
from pagemill.verify.tally import Tally

_BESIDE = 0.25  # likeness, for each matching word that a pair stands against
_ALIKE = 0.6
_DISTINCT = 4  # glyphs, which do not match by chance
_SAID_ELSEWHERE, _SAME_WORD = 85, 75  # percent
_MOST_FORMULAS = 400  # that differ, on one page: pairing them takes the square of that


def mend_formulas(round_: RepairRound) -> None:
    page, answer = round_.page, round_.answer
    formulas = round_.reference.formulas
    round_.tally.formulas = len(formulas)
    unmatched = [at for at in formulas if round_.is_open(at)][:_MOST_FORMULAS]
    if not unmatched:
        return
    own, other = round_.open_in_answer(), round_.open_on_page()
    said = list(_units(answer, [*own, *_loose_ends(answer, own)], _formula_glyphs(page, other)))
    printed = list(_units(page, other, _formula_glyphs(answer, own)))
    seeds = [unit for unit in printed if unit.tokens[0] in unmatched]
    nearness = partial(_nearness, round_)

    def accept(pair: Pair) -> bool:
        is_distinct = min(pair.own.total(), pair.other.total()) >= 2 * _DISTINCT - 1
        near = nearness(pair)
        return pair.likeness + near >= _ALIKE and bool(near or is_distinct)

    for pair in pair_up(said, printed, seeds, nearness=nearness, accept=accept):
        _compare(round_, pair.said, pair.printed)
    for at in filter(round_.is_open, unmatched):
        _mend_omitted(round_, at)


def is_said(round_: RepairRound, symbols: str) -> bool:
    """Whether the answer has these glyphs of a formula in some place that was not found."""
    pieces = free_pieces(round_.answer, round_.alignment.unmatched_in_answer)
    return _is_in(symbols, glyphs("".join(map(round_.answer.outline, pieces))), _SAID_ELSEWHERE)


def _is_in(part: str, whole: str, likeness: int) -> bool:
    return len(whole) >= len(part) and fuzz.partial_ratio(part, whole) >= likeness


def _formula_glyphs(text: Tokenized, pieces: list[range]) -> str:
    latex = (text.latex[at] for piece in pieces for at in piece if at in text.latex)
    return glyphs("".join(map(outline, latex))).lower()


def _units(text: Tokenized, pieces: list[range], formulas: str) -> Iterator[Unit]:
    """Each formula, and each line of the text between that may be one, or part of one.

    A word is none, unless the other side's `formulas` have it.
    """
    for piece in (piece for piece in pieces if text.block_of(piece[0]).kind != "figure"):
        words = {at for at in piece if len(text.keys[at]) >= _DISTINCT and text.keys[at].isalpha()}
        alone = words | {at for at in piece if at in text.latex}
        starts = (at for at in piece[1:] if alone & {at - 1, at} or "\n" in text.lead(at))
        for start, stop in pairwise([piece.start, *starts, piece.stop]):
            if start not in words or _is_in(text.keys[start], formulas, _SAME_WORD):
                row = glyphs(comparable(text.outline(range(start, stop)))).lower()
                yield Unit(range(start, stop), Counter([*row, *map("".join, pairwise(row))]))


def _loose_ends(answer: Tokenized, pieces: list[range]) -> list[range]:
    """The letters and numbers beside them, which may be a formula's and have matched by chance."""
    ends = {piece.start - 1 for piece in pieces if answer.continues(piece.start)}
    ends |= {piece.stop for piece in pieces if answer.continues(piece.stop)}
    return [range(at, at + 1) for at in ends if answer.keys[at] and not is_word(answer.keys[at])]


def _nearness(round_: RepairRound, pair: Pair) -> float:
    said, printed, matches = pair.said, pair.printed, round_.match_of_printed
    before, after = matches.get(printed.start - 1), matches.get(printed.stop)
    left = before.said.stop == said.start if before else not (said.start or printed.start)
    right = after.said.start == said.stop if after else said.stop == len(round_.answer.keys)
    return _BESIDE * (left + right)


def _compare(round_: RepairRound, said: range, printed: range) -> None:
    answer, page = round_.answer, round_.page
    round_.settle(said, printed)
    own, other = answer.outline(said), page.outline(printed)
    formulas = [round_.reference.formulas[at] for at in printed if at in round_.reference.formulas]
    is_latex = any(at in answer.latex for at in said)
    if is_right := are_alike(own, other) or are_alike(*_bare(round_, said, printed)):
        # As text, n = 12 or x² is as good. What is more than that, every engine writes as LaTeX.
        is_slight = answer.in_cell(said[0]) or sum(map(str.isalpha, other)) < 2
        if is_latex or is_slight or len(formulas) < len(printed):
            return
    elif is_latex and _is_cut_amiss(round_, said, printed):
        return
    is_sure, wrong = not any(formula.doubt for formula in formulas), len(formulas) * (not is_right)
    round_.tally += Tally(wrong_formulas=wrong) if is_sure else Tally(formulas=-wrong, unsure=wrong)
    if is_sure and (edit := _edit(round_, said, printed)):
        round_.edit(edit, len(said) + len(printed), box=_around(formulas))
    elif not is_right:
        repair = Repair(answer.inline(said).strip(), page.inline(printed).strip(), "formula")
        doubt = doubt_about(repair, answer.segment_of(said[0]).block)
        round_.add_doubt(replace(doubt, box=_around(formulas)), len(said) + len(printed))


def _is_cut_amiss(round_: RepairRound, said: range, printed: range) -> bool:
    """Whether the parser has left the answer's formula in pieces, or joined it to another."""
    own, other = comparable(round_.answer.outline(said)), comparable(round_.page.outline(printed))
    if len(printed) > len(said) and sorted(glyphs(own)) == sorted(glyphs(other)):
        return True
    rest = glyphs(other.removeprefix(own) if other.startswith(own) else other.removesuffix(own))
    return _DISTINCT <= len(rest) < len(glyphs(other)) and is_said(round_, rest)


def _bare(round_: RepairRound, said: range, printed: range) -> tuple[str, str]:
    """Both outlines without the signs around them, which may be the sentence's."""
    return round_.answer.outline(said, edges=False), round_.page.outline(printed, edges=False)


def _around(formulas: list[LayerFormula]) -> BoundingBox:
    return BoundingBox.around([formula.box for formula in formulas])


def _edit(round_: RepairRound, said: range, printed: range) -> Edit | None:
    """Whole blocks give way to the page's, and part of a block to the same written inline."""
    answer, page = round_.answer, round_.page
    own, host = answer.pieces(said), answer.block_of(said[0])
    is_loose = host.kind in ("paragraph", "formula") and not page.in_cell(printed[0])
    if is_loose and all(map(answer.is_whole, own)):
        blocks = [_as_block(page, piece) for piece in page.pieces(printed)]
        replaced = answer.blocks_of(said)
        before = " ".join(answer.blocks[at].text for at in replaced)
        repair = Repair(before, " ".join(block.text for block in blocks), "formula")
        return Replacement(replaced, blocks, repair)
    return None if own[1:] else _splice(round_, said[0], answer.stretch(said), printed)


def _as_block(page: Tokenized, piece: range) -> Block:
    block = page.block_of(piece[0])
    if page.is_whole(piece):
        return block
    return Block("paragraph", page.inline(piece).lstrip(".,;: ").rstrip())


def _splice(round_: RepairRound, token: int, stretch: range, printed: range) -> Splice | None:
    """For a stretch of the block that has this token. None if its markup would be cut in two."""
    answer, page = round_.answer, round_.page
    index, block = answer.segment_of(token).block, answer.block_of(token)
    is_same_markup = answer.in_cell(token) == page.in_cell(printed[0])
    if block.kind == "code" or not (is_same_markup or all(at in page.latex for at in printed)):
        return None
    new = page.inline(printed, as_html=answer.in_cell(token))
    old = block.markdown[stretch.start : stretch.stop]
    if not balanced(old, answer.masked[index][stretch.start : stretch.stop]):
        return None
    # The white space at its ends stays the answer's, where a block ends or a line does.
    if not stretch.start > len(block.markdown) - len(block.text):
        new = new.lstrip(".,;: ")
    elif not new[:1].isspace() and old[:1].isspace():
        new = old[0] + new
    if stretch.stop == len(block.markdown) or block.markdown[stretch.stop] in "\n<":
        new = new.rstrip()
    elif not new[-1:].isspace() and old[-1:].isspace():
        new += old[-1]
    head = Prefix.similarity(old, new.partition("\\(")[0])
    tail = Postfix.similarity(old[head:], new.rpartition("\\)")[2])
    before, after = old[head : len(old) - tail], new[head : len(new) - tail]
    repair = Repair(before.strip(), after.strip(), "formula")
    return Splice(index, stretch.start + head, stretch.stop - tail, after, repair)


def _mend_omitted(round_: RepairRound, at: int) -> None:
    """One that the answer has no token for, beside words that it has. It may be a mere sign."""
    answer, page, matches = round_.answer, round_.page, round_.match_of_printed
    before = matches.get(at - 1) if page.continues(at) else None
    after = matches.get(at + 1) if page.continues(at + 1) else None
    if before:
        edge, beside = before.said.stop, before.said[-1]
        stretch = range(answer.tokens[edge - 1].end, answer.stretch(before.said[-1:]).stop)
    elif after:
        edge = beside = after.said[0]
        stretch = range(answer.stretch(after.said[:1]).start, answer.tokens[edge].start)
    else:
        return
    printed, formula = range(at, at + 1), round_.reference.formulas[at]
    round_.settle(range(0), printed)
    signs = visible(answer.masked[answer.segment_of(beside).block][stretch.start : stretch.stop])
    if (symbols := page.glyphs(printed)) in text_outline(signs):
        return
    is_gap = bool(before and after and after.said.start == edge) or not answer.continues(edge)
    if not is_gap and is_said(round_, symbols):
        return
    round_.tally.wrong_formulas += 1
    if splice := _splice(round_, beside, stretch, printed):
        round_.edit(splice, 1, box=formula.box)
        round_.carry(round_.reference.doubts_about(printed))
    else:
        round_.doubt(printed=printed)
