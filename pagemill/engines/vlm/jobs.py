"""Parses and checks a model's answer in a page process, so that the event loop stays free."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec import Struct

from pagemill.document import Reading
from pagemill.engines.jobs import Amount
from pagemill.engines.vlm.answers import read_answer
from pagemill.engines.vlm.profiles import Profile
from pagemill.errors import PagemillError
from pagemill.serving.replies import Answer

if TYPE_CHECKING:
    from pagemill.engines.source_page import SourcePage


class CheckAnswer(Struct):
    answer: Answer
    image_size: tuple[int, int] | None
    turn: int  # of the image that the model saw
    profile: Profile
    amount: Amount
    repair: bool

    def run(self, page: SourcePage) -> Reading:
        reading = read_answer(self.answer, self.profile, self.image_size).turned_back(self.turn)
        if reading.rotation:
            return reading
        try:
            return self._checked(reading, page)
        except (PagemillError, ImportError, MemoryError):
            raise
        except Exception as error:  # a page that trips the check must not lose a good answer
            reading.doubt = f"the answer could not be checked: {type(error).__name__}: {error}"
            return reading

    def _checked(self, reading: Reading, page: SourcePage) -> Reading:
        from pagemill.verify.repair.redactions import mark_redactions

        if self.amount.letters:
            from pagemill.engines.ocr import ReadScan
            from pagemill.verify.repair.amount import check_amount

            reading = check_amount(reading, *self.amount.letters)
            if self.amount.has_bars:
                printed = ReadScan(keep_margins=False).run(page).blocks
                reading = mark_redactions(reading, printed, repair=self.repair)
        elif layer := page.sound_layer:
            from pagemill.verify.locating.locate import locate
            from pagemill.verify.repair.mend import mend
            from pagemill.verify.repair.witness import Witness

            witness = Witness(layer, page.visible)
            grounded = any(block.boxes for block in reading.blocks)
            reading = mend(reading, witness, repair=self.repair)
            reading.blocks = locate(reading.blocks, witness, add_figures=not grounded)
            reading = mark_redactions(reading, witness.redacted, repair=self.repair)
        reading.raw_answer = self.answer.text if reading.repairs else ""
        return reading
