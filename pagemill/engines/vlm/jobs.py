"""Parses, checks and mends a model's answer in a page process, so the event loop stays free."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from pagemill.document import Reading, parse_blocks
from pagemill.engines.jobs import SMALL_IMAGE, ImageSize, Prefetch, TextLengthEstimate
from pagemill.engines.ocr import ReadScan
from pagemill.engines.vlm.answers import read_answer
from pagemill.engines.vlm.profiles import Profile, find_profile
from pagemill.errors import Junk, PageError, PagemillError
from pagemill.verify.tally import Tally

if TYPE_CHECKING:
    from pagemill.engines.source_page import SourcePage

UNCHECKED = "the answer could not be checked"
# Between them, these read every format of answer.
_PROFILES = (
    "generic",
    "olmocr-2",
    "granite-docling",
    "lightonocr-3",
    "infinity-parser2",
    "ovisocr3",
)


class CheckAnswer(Struct):
    answer: str
    image_size: tuple[int, int] | None
    turn: int  # of the image that the model saw
    profile: Profile
    text_length: TextLengthEstimate
    repair: bool

    def run(self, page: SourcePage) -> Reading:
        reading = read_answer(self.answer, self.profile, self.image_size).turned_back(self.turn)
        if reading.rotation:
            return reading
        try:
            return _checked(reading, page, self.text_length, self.repair)
        except (PagemillError, ImportError, MemoryError):
            raise
        except Exception as error:  # a page that trips the check must not lose a good answer
            return reading.doubted("unchecked", f"{UNCHECKED}: {type(error).__name__}: {error}")


class MendAgain(Struct):
    """Takes a finished page's answer through today's checks, with no request."""

    old: Reading
    repair: bool

    def run(self, page: SourcePage) -> Reading:
        old, text_length = self.old, TextLengthEstimate()
        if not page.sound_layer:
            image = old.answer_format and old.answer_format.image
            size = ImageSize(max(image)) if image else SMALL_IMAGE
            _, text_length = Prefetch(size, upright=False).run(page)
        reading = _unmended(old, has_layer=bool(page.sound_layer))
        try:
            if not reading.rotation:
                reading = _checked(reading, page, text_length, self.repair)
        except Junk as junk:  # a run would ask again, which `retry --suspect` now can
            reading = reading.doubted("answer", str(junk))
        return replace(reading, rotation=old.rotation)


class TallyAnswer(Struct):
    """Counts what a reading had wrong before it was mended. Its page has a sound layer."""

    reading: Reading

    def run(self, page: SourcePage) -> Tally:
        from pagemill.verify.repair.mend import tally
        from pagemill.verify.repair.reference import LayerReference

        reading = (
            _unmended(self.reading, has_layer=True) if self.reading.raw_answer else self.reading
        )
        return tally(reading.blocks, LayerReference(page.visible.layer, page.visible))


def _unmended(old: Reading, *, has_layer: bool) -> Reading:
    if form := old.answer_format:
        generic = msgspec.to_builtins(find_profile("", "generic"))
        fields = generic | {"format": form.name, "layout": form.layout}
        profile = msgspec.convert(fields, Profile)
        return read_answer(old.raw_answer, profile, form.image).turned_back(old.rotation)
    # Workspace formats 1 and 2 noted no format, and kept only the answers that they changed.
    if old.raw_answer:
        return replace(_parsed_like(old).turned_back(old.rotation), answer_format=None)
    unchanged = replace(old, raw_answer=old.text, rotation=0)
    if not has_layer:  # so nothing was added from one
        return unchanged
    return replace(unchanged, blocks=parse_blocks(old.text), margin_blocks=[], doubts=[])


def _parsed_like(old: Reading) -> Reading:
    """Its raw answer, in whichever format gives the text that is most like its own."""
    from rapidfuzz.fuzz import ratio

    readings = []
    for name in _PROFILES:
        with suppress(PageError):
            readings.append(read_answer(old.raw_answer, find_profile("", name)))
    return max(readings, key=lambda reading: ratio(reading.text, old.text))


def _checked(
    reading: Reading, page: SourcePage, text_length: TextLengthEstimate, repair: bool
) -> Reading:
    from pagemill.verify.answer import ImageReference, check_answer

    if text_length.letters:
        blocks = ReadScan(keep_margins=False).run(page).blocks if text_length.has_bars else []
        return check_answer(reading, ImageReference(text_length.letters, blocks), repair=repair)
    return check_answer(reading, page.visible, repair=repair) if page.sound_layer else reading
