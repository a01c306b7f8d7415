"""Takes out what the answer has and the page cannot have: words and passages."""

import re
from collections import Counter

from pagemill.document import Repair
from pagemill.verify.repair.alignment import free_pieces
from pagemill.verify.repair.edits import Splice, doubt_about, escaped
from pagemill.verify.repair.round import RepairRound
from pagemill.verify.repair.tiebreak import Winner
from pagemill.verify.repair.tokens import (
    PASSAGE,
    fold,
    is_long_number,
    is_plain,
    visible,
)

_SENTENCE = 6  # tokens. Fewer on their own may be a label that the model gave to something
_FLOOD = 100  # tokens that are no prose, such as the ticks of an axis that go on and on
_CLOSING = re.compile(r"[^\s\x00-\x02*_`~]*")
_NO_LENGTH = r"(?![\d.]* ?(?:pt|em|ex|[cm]m|in|\\\w+width))"
_LONG_NUMBER = re.compile(rf"(?:\d+\.\d+|\d{{3,}}){_NO_LENGTH}")
_INVENTED = 4  # a formula's letters and digits that the page lacks
_MOST_UNCOUNTED = 3  # letters in a picture, for each one that is counted


def mend_additions(round_: RepairRound) -> None:
    for piece in round_.open_in_answer():
        _mend_addition(round_, piece)


def check_formulas(round_: RepairRound) -> None:
    """Those that the layer has as plain text, or lacks, must at least have the page's symbols."""
    answer, reference = round_.answer, round_.reference
    formulas = [at for piece in round_.open_in_answer() for at in piece if at in answer.latex]
    if reference.is_scan or not formulas:
        return
    digits = re.sub(r"\D", "", reference.drawn.spelling + round_.page.spelling)
    unmatched = free_pieces(round_.page, round_.alignment.unmatched_on_page)
    spare = Counter(fold("".join(map(round_.page.glyphs, unmatched))))
    for at in formulas:
        symbols = Counter(fold(answer.glyphs(range(at, at + 1))))
        numbers = _LONG_NUMBER.findall(answer.latex[at])
        strange = [number for number in numbers if number.replace(".", "") not in digits]
        lacking = (symbols - spare).total()
        if lacking >= max(_INVENTED, symbols.total() / 2) and not reference.graphics:
            strange = [answer.source(at)]
        for text in strange if strange and not reference.unread.letters else ():
            round_.add_doubt(doubt_about(Repair(text, ""), answer.segment_of(at).block), 1)


def _mend_addition(round_: RepairRound, said: range) -> None:
    answer = round_.answer
    if not answer.has_substance(said) or round_.is_printed_elsewhere(said):
        return
    words = sum(bool(answer.keys[at]) for at in said)
    editable = words == len(said) and answer.is_literal(said)
    if editable and _remove_inside(round_, said):
        return
    in_cell = answer.in_cell(said[0])
    is_passage = not in_cell and words >= _SENTENCE and answer.is_prose(said)
    if not (is_passage or words >= _FLOOD or _has_new_number(round_, said)):
        return
    if round_.may_show_more(said) and not (is_passage and _is_repeat(round_, said)):
        is_slight = is_passage and words < PASSAGE
        if not is_slight and _is_too_much(round_, said):
            round_.doubt(said)
    elif is_passage and editable and (splice := _removal(round_, said)):
        round_.edit(splice, words)
    else:
        round_.doubt(said)


def _is_repeat(round_: RepairRound, said: range) -> bool:
    """Whether it is a second copy of the layer's words, and so describes no picture."""
    copied = round_.answer.spelling_of(said) in round_.page.spelling
    return copied and _is_too_much(round_, said)


def _is_too_much(round_: RepairRound, said: range) -> bool:
    """Whether it is more than the page's pictures hold, and does not say that it describes one."""
    if round_.reference.is_scan or round_.is_description(said):
        return False
    return len(fold(round_.answer.text(said))) > _MOST_UNCOUNTED * round_.reference.unread.letters


def _has_new_number(round_: RepairRound, said: range) -> bool:
    keys = round_.answer.keys
    return any(is_long_number(keys[at]) and not round_.is_on_page(at) for at in said)


def _remove_inside(round_: RepairRound, said: range) -> bool:
    """Words between two that are neighbours on the page. True if that settles the matter."""
    answer, page, matches = round_.answer, round_.page, round_.match_of_said
    before, after = matches.get(said.start - 1), matches.get(said.stop)
    if not (before and after and answer.continues(said.start) and answer.continues(said.stop)):
        return False
    seam = before.printed.stop
    if seam != after.printed.start or not page.continues(seam) or len(said) >= _SENTENCE:
        return False
    stretch = answer.lead(said[0]) + answer.core(said) + answer.trail(said[-1])
    if round_.reference.is_scan or answer.is_math(said) or not is_plain(stretch):
        return False
    if not visible(page.lead(seam)).isprintable():  # a symbol that the model put into words
        return True
    winner = round_.tie_breaker.choose(range(seam, seam), answer.text(said), left=True, right=True)
    if winner is Winner.LAYER:
        start, end = answer.tokens[said.start - 1].end, answer.tokens[said.stop].start
        between = escaped(visible(page.lead(seam)), answer.block_of(said[0]))
        index = answer.segment_of(said[0]).block
        splice = Splice(index, start, end, between, Repair(answer.text(said), ""))
        round_.edit(splice, len(said))
    return winner is not Winner.NEITHER


def _removal(round_: RepairRound, said: range) -> Splice | None:
    answer = round_.answer
    segment, block = answer.segment_of(said[0]), answer.block_of(said[0])
    repair = Repair(answer.text(said), "")
    if said.stop == segment.tokens.stop and (
        said.start == segment.tokens.start or round_.is_marker(said.start - 1)
    ):
        whole = segment.start == 0 and segment.end == len(block.markdown)
        start = len(block.markdown) - len(block.text)
        return Splice(segment.block, start, segment.end, "", repair) if whole else None
    start, end = answer.extent(said)
    if block.kind == "code" or not is_plain(answer.core(said).replace("\n", " ")):
        return None
    lead, trail = answer.lead(said[0]), answer.trail(said[-1])
    closing = _CLOSING.match(trail)
    end += closing.end() if closing else 0
    if not answer.continues(said.start):
        rest = answer.masked[segment.block][end:]
        return Splice(segment.block, start, end + len(rest) - len(rest.lstrip()), "", repair)
    opening = re.search(r"\s+[^\s\x00-\x02*_`~]*$", lead)
    return Splice(segment.block, start - len(opening[0] if opening else ""), end, "", repair)
