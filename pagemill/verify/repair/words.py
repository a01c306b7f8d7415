"""Puts right a word, a number or a phrase that the answer has in place of the page's."""

import re

from pagemill.document import Repair
from pagemill.verify.repair import wording
from pagemill.verify.repair.case import Case
from pagemill.verify.repair.differences import Difference
from pagemill.verify.repair.edits import Splice, escaped
from pagemill.verify.repair.tiebreak import Winner
from pagemill.verify.repair.tokens import fold, visible

_MARKUP = re.compile(r"[\x00-\x02*`~\[\]]|(?<!\w)_|_(?!\w)")
_ADDRESS_SPACE = re.compile(r" ?([/=?&#]) ?")
_SLIP = 60  # percent alike: an earlier OCR's slip, rather than another word
_LONGER = 3  # tokens by which a misreading may outgrow what it misreads


def mend_substitution(case: Case, difference: Difference) -> None:
    answer, page = case.answer, case.page
    said, printed = difference.said, difference.printed
    if not all(answer.keys[at] for at in said) or not all(page.keys[at] for at in printed):
        _check_beside_formula(case, difference)
        return
    if _is_immaterial(case, difference):
        return
    before, after = answer.text(said), page.text(printed)
    if not wording.is_literal(page, printed) or not wording.is_literal(answer, said):
        if max(len(said), len(printed)) >= wording.PASSAGE and _is_unlike(case, difference):
            case.findings.doubt(before, after, len(said) + len(printed))
        return
    if len(said) > len(printed) + _LONGER and case.may_show_more(said):
        return
    if _may_be_cut_short(case, difference):
        return
    if (rest := _rest_of_divided_word(case, difference)) is not None:
        if rest not in answer.keys or len(said) + len(printed) > 2:
            case.findings.doubt(before, after, len(said) + len(printed))
        return
    winner = _winner(case, difference) if _fits(case, difference) else Winner.NEITHER
    if winner is Winner.LAYER and (splice := _splice(case, difference)):
        case.findings.edit(splice, len(said) + len(printed))
        case.findings.rewritten += len(printed) > _LONGER and _is_unlike(case, difference)
    elif winner is not Winner.ANSWER and not _is_excused(case, difference):
        case.findings.doubt(before, after, len(said) + len(printed))


def is_plain(masked: str) -> bool:
    """Whether it can be replaced without breaking the answer's markup or its lines."""
    return "\n" not in masked and not _MARKUP.search(masked)


def _check_beside_formula(case: Case, difference: Difference) -> None:
    """The layer does not show where a formula ends, so only a near miss beside one is mended."""
    said, printed = difference.said, difference.printed
    ends = [Difference(said[:1], printed[:1], left=True)] * difference.left
    ends += [Difference(said[-1:], printed[-1:], right=True)] * difference.right
    for end in ends if min(len(said), len(printed)) > 1 else ():
        own, other = case.answer.keys[end.said[0]], case.page.keys[end.printed[0]]
        # The layer may have the formula's last letter and the word after it as one.
        if len(own) > 2 and own not in other and not _is_unlike(case, end):
            mend_substitution(case, end)
    is_passage = len(printed) >= wording.PASSAGE and wording.is_prose(case.page, printed)
    if not is_passage or case.comparison.is_said_elsewhere(printed):
        return
    if _is_unlike(case, difference):
        case.findings.doubt("", case.page.text(printed), len(printed))


def _fits(case: Case, difference: Difference) -> bool:
    """Whether the page's words would make sense in that place, and not just at one end of it."""
    answer, (said, printed, left, right) = case.answer, difference
    if wording.loses_meaning(case.page, printed):
        return False
    if answer.segment_of(said[0]).row is not None and case.crowds_cell(printed, len(said)):
        return False
    loose_start = not left and answer.continues(said.start) and "\n" not in answer.lead(said[0])
    loose_end = not right and answer.continues(said.stop) and "\n" not in answer.trail(said[-1])
    return not ((loose_start or loose_end) and _is_unlike(case, difference))


def _is_unlike(case: Case, difference: Difference) -> bool:
    return case.comparison.similarity(difference.said, difference.printed) < _SLIP


def _is_immaterial(case: Case, difference: Difference) -> bool:
    """Whether the two may differ though both are right."""
    answer, page = case.answer, case.page
    said, printed = difference.said, difference.printed
    if fold(answer.text(said)) == fold(page.text(printed)):
        return True
    if not (wording.has_substance(answer, said) or wording.has_substance(page, printed)):
        return True
    one_number = len(said) == len(printed) == 1 and _are_numbers(case, difference)
    if not one_number and (wording.is_math(answer, said) or wording.is_math(page, printed)):
        return True
    return (case.witness.is_scan and _is_ocr_slip(case, difference)) or _is_moved(case, difference)


def _is_moved(case: Case, difference: Difference) -> bool:
    """Whether the answer and the layout only order or cut the same words differently."""
    comparison, (said, printed, _, _) = case.comparison, difference
    said_elsewhere = comparison.is_said_elsewhere(printed, said)
    printed_elsewhere = comparison.is_printed_elsewhere(said, printed)
    if comparison.is_inside(difference):
        return said_elsewhere and printed_elsewhere and len(said) + len(printed) > 2
    own, other = "".join(case.answer.keys[said.start : said.stop]), fold(case.page.text(printed))
    around = case.answer.keys[max(said.start - len(printed), 0) : said.stop + len(printed)]
    if len(other) > len(own) and other in "".join(around):
        return True
    if said_elsewhere == printed_elsewhere:
        return said_elsewhere
    return _are_numbers(case, difference) or _is_unlike(case, difference)


def _are_numbers(case: Case, difference: Difference) -> bool:
    return case.comparison.are_numbers(difference.said, difference.printed)


def _is_ocr_slip(case: Case, difference: Difference) -> bool:
    """Two OCRs make the same slips, and so outvote a model only on a digit or a whole word."""
    said, printed = case.answer.text(difference.said), case.page.text(difference.printed)
    digits = [re.sub(r"\D", "", text) for text in (said, printed)]
    if digits[0] != digits[1] and not any(map(str.isalpha, printed)):
        return False
    return not _is_unlike(case, difference) or (bool(digits[0]) and digits[0] == digits[1])


def _is_excused(case: Case, difference: Difference) -> bool:
    """A footnote's mark is too small for OCR, and an earlier OCR's word too often wrong."""
    if wording.is_raised(case.page, difference.printed):
        return True
    tokens = [case.page.tokens[at] for at in difference.printed]
    is_number = all(token.is_number for token in tokens) and any(
        wording.is_figure(token.key) for token in tokens
    )
    return case.witness.is_scan and not is_number


def _winner(case: Case, difference: Difference) -> Winner:
    answer, page = case.answer, case.page
    said, printed = difference.said, difference.printed
    if len(printed) >= wording.PASSAGE:
        return Winner.LAYER if case.tie_breaker.shows(printed) else Winner.NEITHER
    winner = case.tie_breaker.choose(
        printed,
        answer.text(said),
        left=difference.left and page.continues(printed.start),
        right=difference.right and page.continues(printed.stop),
    )
    # A minus may be drawn as a rule, which the layer lacks and OCR can overlook.
    loses_minus = answer.tokens[said[0]].negative and not page.tokens[printed[0]].negative
    return Winner.NEITHER if winner is Winner.LAYER and loses_minus else winner


def _may_be_cut_short(case: Case, difference: Difference) -> bool:
    """Whether the answer has more where a line begins or ends, and OCR of the words sees nothing.

    A drop cap, a ligature without a character or a word in an image may stand there.
    """
    page, printed = case.page, difference.printed
    said, spelt = fold(case.answer.text(difference.said)), fold(page.text(printed))
    edges = [printed.start] * said.endswith(spelt) + [printed.stop] * said.startswith(spelt)
    return any(
        not (page.continues(edge) and case.tie_breaker.is_one_line(range(edge - 1, edge + 1)))
        for edge in edges
        if not page.tokens[printed[0]].is_number
    )


def _rest_of_divided_word(case: Case, difference: Difference) -> str | None:
    """The other piece, if the answer has one piece of a word that the page divides."""
    said, printed = difference.said, difference.printed
    for end in (0, -1):
        own, whole = case.answer.keys[said[end]], case.page.keys[printed[end]]
        for head, tail in case.witness.divided_words:
            if head + tail == whole and own in (head, tail):
                return tail if own == head else head
    return None


def _splice(case: Case, difference: Difference) -> Splice | None:
    answer, page = case.answer, case.page
    said, printed = difference.said, difference.printed
    index, block = answer.segment_of(said[0]).block, answer.block_of(said[0])
    start, end = answer.extent(said)
    if not is_plain(answer.core(said).replace("\n", " ")):
        return None
    renumbers = len(said) == len(printed) == 1 and page.keys[printed[0]].isdigit()
    if case.is_marker(said[0]) and not renumbers:
        return None
    text = page.text(printed)
    # Punctuation is the answer's, unless the page's words would not fit into it.
    regrouped = len(said) != len(printed)
    if difference.left and answer.continues(said.start) and page.continues(printed.start):
        own, other = answer.lead(said[0]), visible(page.lead(printed[0]))
        if is_plain(own) and (regrouped or not own or not other):
            start, text = start - len(own), other + text
    if difference.right and answer.continues(said.stop) and page.continues(printed.stop):
        own, other = answer.trail(said[-1]), visible(page.trail(printed[-1]))
        if is_plain(own) and (regrouped or not own or not other):
            end, text = end + len(own), text + other
    before = visible(answer.masked[index][start:end])
    if wording.is_address(answer, said) and " " not in before.strip():
        text = _ADDRESS_SPACE.sub(r"\1", text)
    return Splice(index, start, end, escaped(text, block), Repair(before.strip(), text.strip()))
