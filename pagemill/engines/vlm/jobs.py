"""Parses and checks a model's answer in a page process, so that the event loop stays free."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec import Struct

from pagemill.document import Reading
from pagemill.engines.vlm.answers import read_answer
from pagemill.engines.vlm.profiles import Profile
from pagemill.serving.replies import Answer

if TYPE_CHECKING:
    from pagemill.engines.source_page import SourcePage


class CheckAnswer(Struct):
    answer: Answer
    image_size: tuple[int, int] | None
    turn: int  # of the image that the model saw
    profile: Profile
    witness: str

    def run(self, page: SourcePage) -> Reading:
        from pagemill.engines.vlm import crosscheck

        reading = read_answer(self.answer, self.profile, self.image_size).turned_back(self.turn)
        if self.witness and not reading.rotation:
            reading.doubt = crosscheck.discrepancy(self.witness, reading.text)
            reading.agreement = crosscheck.agreement(self.witness, reading.text)
        return reading
