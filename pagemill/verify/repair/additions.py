"""Takes out what the answer has and the page cannot have: words, passages and rows."""

import re

from pagemill.document import Repair
from pagemill.verify.repair import wording
from pagemill.verify.repair.case import Case
from pagemill.verify.repair.edits import Splice, escaped
from pagemill.verify.repair.tiebreak import Winner
from pagemill.verify.repair.tokens import Row, fold, visible
from pagemill.verify.repair.words import is_plain

_SENTENCE = 6  # tokens. Fewer on their own may be a label that the model gave to something
_FLOOD = 100  # tokens that are no prose, such as the ticks of an axis that go on and on
_CLOSING = re.compile(r"[^\s\x00-\x02*_`~]*")
_NO_LENGTH = r"(?![\d.]* ?(?:pt|em|ex|[cm]m|in|\\\w+width))"
_LONG_NUMBER = re.compile(rf"(?:\d+\.\d+|\d{{3,}}){_NO_LENGTH}")
_MOST_UNCOUNTED = 3  # letters in a picture, for each one that is counted


def mend_additions(case: Case) -> None:
    answer = case.answer
    added = {at for piece in case.comparison.additions for at in piece}
    removed: set[int | None] = set()
    for number, row in enumerate(answer.rows):
        if row.tokens and added.issuperset(row.tokens) and _remove_row(case, row):
            removed.add(number)
    for piece in case.comparison.additions:
        if answer.segment_of(piece[0]).row not in removed:
            _mend_addition(case, piece)


def check_formulas(case: Case) -> None:
    """A formula is never changed, but a number in one that the page lacks casts doubt."""
    answer = case.answer
    if case.witness.is_scan or not answer.unseen.strip():
        return
    digits = re.sub(r"\D", "", case.witness.drawn.spelling + case.page.spelling)
    for at in (at for at, key in enumerate(answer.keys) if not key):
        source = answer.block_of(at).markdown[slice(*answer.extent(range(at, at + 1)))]
        for number in _LONG_NUMBER.findall(source) if source.startswith(("\\(", "\\[")) else ():
            if number.replace(".", "") not in digits and not case.witness.unread.letters:
                case.findings.doubt(number, "", 1)


def _mend_addition(case: Case, said: range) -> None:
    answer = case.answer
    if not wording.has_substance(answer, said) or case.comparison.is_printed_elsewhere(said):
        return
    words = sum(bool(answer.keys[at]) for at in said)
    editable = words == len(said) and wording.is_literal(answer, said)
    if editable and _remove_inside(case, said):
        return
    in_cell = answer.segment_of(said[0]).row is not None
    is_passage = not in_cell and words >= _SENTENCE and wording.is_prose(answer, said)
    if not (is_passage or words >= _FLOOD or _has_new_figure(case, said)):
        return
    if case.may_show_more(said) and not (is_passage and _is_repeat(case, said)):
        is_slight = is_passage and words < wording.PASSAGE
        if not is_slight and _is_too_much(case, said):
            case.findings.doubt(answer.text(said), "", words)
    elif is_passage and editable and (splice := _removal(case, said)):
        case.findings.edit(splice, words)
    else:
        case.findings.doubt(answer.text(said), "", words)


def _is_repeat(case: Case, said: range) -> bool:
    """Whether it is a second copy of the layer's words, and so describes no picture."""
    copied = "".join(case.answer.keys[said.start : said.stop]) in case.page.spelling
    return copied and _is_too_much(case, said)


def _is_too_much(case: Case, said: range) -> bool:
    """Whether it is more than the page's pictures hold, and does not say that it describes one."""
    if case.witness.is_scan or case.is_description(said):
        return False
    return len(fold(case.answer.text(said))) > _MOST_UNCOUNTED * case.witness.unread.letters


def _has_new_figure(case: Case, said: range) -> bool:
    keys = case.answer.keys
    return any(wording.is_figure(keys[at]) and not case.comparison.is_on_page(at) for at in said)


def _remove_inside(case: Case, said: range) -> bool:
    """Words between two that are neighbours on the page. True if that settles the matter."""
    answer, page, matches = case.answer, case.page, case.comparison.match_of_said
    before, after = matches.get(said.start - 1), matches.get(said.stop)
    if not (before and after and answer.continues(said.start) and answer.continues(said.stop)):
        return False
    seam = before.printed.stop
    if seam != after.printed.start or not page.continues(seam) or len(said) >= _SENTENCE:
        return False
    stretch = answer.lead(said[0]) + answer.core(said) + answer.trail(said[-1])
    if case.witness.is_scan or wording.is_math(answer, said) or not is_plain(stretch):
        return False
    if not visible(page.lead(seam)).isprintable():  # a symbol that the model put into words
        return True
    winner = case.tie_breaker.choose(range(seam, seam), answer.text(said), left=True, right=True)
    if winner is Winner.LAYER:
        start, end = answer.tokens[said.start - 1].end, answer.tokens[said.stop].start
        between = escaped(visible(page.lead(seam)), answer.block_of(said[0]))
        index = answer.segment_of(said[0]).block
        splice = Splice(index, start, end, between, Repair(answer.text(said), ""))
        case.findings.edit(splice, len(said))
    return winner is not Winner.NEITHER


def _removal(case: Case, said: range) -> Splice | None:
    answer = case.answer
    segment, block = answer.segment_of(said[0]), answer.block_of(said[0])
    repair = Repair(answer.text(said), "")
    if said.stop == segment.tokens.stop and (
        said.start == segment.tokens.start or case.is_marker(said.start - 1)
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


def _remove_row(case: Case, row: Row) -> bool:
    answer, said = case.answer, row.tokens
    if not all(answer.keys[at] for at in said) or not wording.is_literal(answer, said):
        return False
    source = answer.blocks[row.block].markdown
    is_data = any(answer.tokens[at].is_number for at in said)
    is_new = any(not case.comparison.is_on_page(at) for at in said)
    if not (is_data and is_new) or "rowspan" in source:
        return False
    if case.comparison.is_printed_elsewhere(said) or case.may_show_more(said):
        return False
    end = row.end + source.startswith("\n", row.end)
    case.findings.edit(
        Splice(row.block, row.start, end, "", Repair(answer.text(said), "")), len(said)
    )
    return True
