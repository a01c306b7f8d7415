"""Checks a model's answer against its page. It runs in a page process."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from pagemill.document import Block, Reading
from pagemill.verify.audit.visible import VisibleLayer
from pagemill.verify.locating.locate import locate
from pagemill.verify.repair.amount import check_amount, count_letters
from pagemill.verify.repair.mend import mend
from pagemill.verify.repair.redactions import mark_redactions
from pagemill.verify.repair.witness import Witness

__all__ = ["ImageReference", "check_answer", "count_letters"]


class ImageReference(NamedTuple):
    """What is known of a page without a sound text layer."""

    letters: tuple[int, int]  # the fewest and the most that its image can hold: `count_letters`
    blocks: Sequence[Block] = ()  # as OCR reads them. Needed only if the page may be redacted


def check_answer(reading: Reading, page: VisibleLayer | ImageReference, *, repair: bool) -> Reading:
    """The reading with its repairs, doubts and agreement and, from a text layer, its boxes.

    Without `repair` its text stays as it is, and what would have been mended is a doubt.
    Raises Junk if the answer has little to do with the page.
    """
    if isinstance(page, ImageReference):
        return mark_redactions(check_amount(reading, *page.letters), page.blocks, repair=repair)
    witness = Witness(page.layer, page)
    grounded = any(block.boxes for block in reading.blocks)
    reading = mend(reading, witness, repair=repair)
    reading = replace(reading, blocks=locate(reading.blocks, witness, add_figures=not grounded))
    return mark_redactions(reading, witness.redacted, repair=repair)
