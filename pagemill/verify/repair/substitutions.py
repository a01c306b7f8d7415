"""Puts right a word, a number or a phrase that the answer has in place of the page's."""

import re

from pagemill.document import Repair
from pagemill.verify.repair.alignment import Difference
from pagemill.verify.repair.edits import Splice, escaped
from pagemill.verify.repair.round import RepairRound
from pagemill.verify.repair.tiebreak import Winner
from pagemill.verify.repair.tokens import PASSAGE, fold, is_long_number, is_plain, visible

_ADDRESS_SPACE = re.compile(r" ?([/=?&#]) ?")
_MISREAD = 60  # percent alike: an earlier OCR's misreading, rather than another word
_LONGER = 3  # tokens by which a misreading may outgrow what it misreads


def mend_substitution(round_: RepairRound, difference: Difference) -> None:
    answer, page = round_.answer, round_.page
    said, printed = difference.said, difference.printed
    if not answer.has_keys(said) or not page.has_keys(printed):
        _check_beside_formula(round_, difference)
        return
    if _is_immaterial(round_, difference):
        return
    if not page.is_literal(printed) or not answer.is_literal(said):
        if max(len(said), len(printed)) >= PASSAGE and _is_unlike(round_, difference):
            round_.doubt(said, printed)
        return
    if len(said) > len(printed) + _LONGER and round_.may_show_more(said):
        return
    if _may_be_cut_short(round_, difference):
        return
    if (rest := _rest_of_divided_word(round_, difference)) is not None:
        if rest not in answer.keys or len(said) + len(printed) > 2:
            round_.doubt(said, printed)
        return
    winner = _winner(round_, difference) if _fits(round_, difference) else Winner.NEITHER
    if winner is Winner.LAYER and (splice := _splice(round_, difference)):
        round_.edit(splice, len(said) + len(printed), printed)
        round_.rewritten += len(printed) > _LONGER and _is_unlike(round_, difference)
    elif winner is not Winner.ANSWER and not _is_excused(round_, difference):
        round_.doubt(said, printed)


def _check_beside_formula(round_: RepairRound, difference: Difference) -> None:
    """The layer does not show where a formula ends, so only a near miss beside one is mended."""
    said, printed = difference.said, difference.printed
    ends = [Difference(said[:1], printed[:1], left=True)] * difference.left
    ends += [Difference(said[-1:], printed[-1:], right=True)] * difference.right
    for end in ends if min(len(said), len(printed)) > 1 else ():
        own, other = round_.answer.keys[end.said[0]], round_.page.keys[end.printed[0]]
        # The layer may have the formula's last letter and the word after it as one.
        if len(own) > 2 and own not in other and not _is_unlike(round_, end):
            mend_substitution(round_, end)
    is_missing = round_.page.is_passage(printed) and not round_.is_said_elsewhere(printed)
    if is_missing and _is_unlike(round_, difference):
        round_.doubt(printed=printed)


def _fits(round_: RepairRound, difference: Difference) -> bool:
    """Whether the page's words would make sense in that place, and not just at one end of it."""
    answer, (said, printed, left, right) = round_.answer, difference
    if round_.page.loses_meaning(printed):
        return False
    if answer.in_cell(said[0]) and round_.crowds_cell(printed, len(said)):
        return False
    loose_start = not left and answer.continues(said.start) and "\n" not in answer.lead(said[0])
    loose_end = not right and answer.continues(said.stop) and "\n" not in answer.trail(said[-1])
    return not ((loose_start or loose_end) and _is_unlike(round_, difference))


def _is_unlike(round_: RepairRound, difference: Difference) -> bool:
    return round_.similarity(difference.said, difference.printed) < _MISREAD


def _is_immaterial(round_: RepairRound, difference: Difference) -> bool:
    """Whether the two may differ though both are right."""
    answer, page = round_.answer, round_.page
    said, printed = difference.said, difference.printed
    if fold(answer.text(said)) == fold(page.text(printed)):
        return True
    if not (answer.has_substance(said) or page.has_substance(printed)):
        return True
    one_number = len(said) == len(printed) == 1 and round_.are_numbers(said, printed)
    if not one_number and (answer.is_math(said) or page.is_math(printed)):
        return True
    is_ocr_error = round_.reference.is_scan and _is_ocr_error(round_, difference)
    return is_ocr_error or _is_moved(round_, difference)


def _is_moved(round_: RepairRound, difference: Difference) -> bool:
    """Whether the answer and the layout only order or cut the same words differently."""
    said, printed, _, _ = difference
    said_elsewhere = round_.is_said_elsewhere(printed, said)
    printed_elsewhere = round_.is_printed_elsewhere(said, printed)
    if round_.is_inside(difference):
        return said_elsewhere and printed_elsewhere and len(said) + len(printed) > 2
    own, other = round_.answer.spelling_of(said), fold(round_.page.text(printed))
    around = round_.answer.keys[max(said.start - len(printed), 0) : said.stop + len(printed)]
    if len(other) > len(own) and other in "".join(around):
        return True
    if said_elsewhere == printed_elsewhere:
        return said_elsewhere
    return round_.are_numbers(said, printed) or _is_unlike(round_, difference)


def _is_ocr_error(round_: RepairRound, difference: Difference) -> bool:
    """Two OCRs make the same errors, and so outvote a model only on a digit or a whole word."""
    said, printed = round_.answer.text(difference.said), round_.page.text(difference.printed)
    digits = [re.sub(r"\D", "", text) for text in (said, printed)]
    if digits[0] != digits[1] and not any(map(str.isalpha, printed)):
        return False
    return not _is_unlike(round_, difference) or (bool(digits[0]) and digits[0] == digits[1])


def _is_excused(round_: RepairRound, difference: Difference) -> bool:
    """A footnote's mark is too small for OCR, and an earlier OCR's word too often wrong."""
    if round_.page.is_raised(difference.printed):
        return True
    tokens = [round_.page.tokens[at] for at in difference.printed]
    is_number = all(x.is_number for x in tokens) and any(is_long_number(x.key) for x in tokens)
    return round_.reference.is_scan and not is_number


def _winner(round_: RepairRound, difference: Difference) -> Winner:
    answer, page = round_.answer, round_.page
    said, printed = difference.said, difference.printed
    if len(printed) >= PASSAGE:
        return Winner.LAYER if round_.tie_breaker.shows(printed) else Winner.NEITHER
    winner = round_.tie_breaker.choose(
        printed,
        answer.text(said),
        left=difference.left and page.continues(printed.start),
        right=difference.right and page.continues(printed.stop),
    )
    # A minus may be drawn as a rule, which the layer lacks and OCR can overlook.
    loses_minus = answer.tokens[said[0]].negative and not page.tokens[printed[0]].negative
    return Winner.NEITHER if winner is Winner.LAYER and loses_minus else winner


def _may_be_cut_short(round_: RepairRound, difference: Difference) -> bool:
    """Whether the answer has more where a line begins or ends, and OCR of the words sees nothing.

    A drop cap, a ligature without a character or a word in an image may stand there.
    """
    page, printed = round_.page, difference.printed
    said, spelt = fold(round_.answer.text(difference.said)), fold(page.text(printed))
    edges = [printed.start] * said.endswith(spelt) + [printed.stop] * said.startswith(spelt)
    return any(
        not (page.continues(edge) and round_.tie_breaker.is_one_line(range(edge - 1, edge + 1)))
        for edge in edges
        if not page.tokens[printed[0]].is_number
    )


def _rest_of_divided_word(round_: RepairRound, difference: Difference) -> str | None:
    """The other piece, if the answer has one piece of a word that the page divides."""
    said, printed = difference.said, difference.printed
    for end in (0, -1):
        own, whole = round_.answer.keys[said[end]], round_.page.keys[printed[end]]
        for head, tail in round_.reference.divided_words:
            if head + tail == whole and own in (head, tail):
                return tail if own == head else head
    return None


def _splice(round_: RepairRound, difference: Difference) -> Splice | None:
    answer, page = round_.answer, round_.page
    said, printed = difference.said, difference.printed
    index, block = answer.segment_of(said[0]).block, answer.block_of(said[0])
    start, end = answer.extent(said)
    if not is_plain(answer.core(said).replace("\n", " ")):
        return None
    renumbers = len(said) == len(printed) == 1 and page.keys[printed[0]].isdigit()
    if round_.is_marker(said[0]) and not renumbers:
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
    if answer.is_address(said) and " " not in before.strip():
        text = _ADDRESS_SPACE.sub(r"\1", text)
    return Splice(index, start, end, escaped(text, block), Repair(before.strip(), text.strip()))
