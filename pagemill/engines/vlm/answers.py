"""From a model's answer to a page's reading, or to the reason why it is no good."""

import msgspec
from msgspec.structs import replace

from pagemill.document import Reading
from pagemill.document.page import AnswerFormat
from pagemill.engines.vlm.loops import LOOPED, OVERSIZED
from pagemill.engines.vlm.profiles import Profile
from pagemill.errors import EmptyAnswer, Junk, PageError
from pagemill.serving.replies import COMPLETE, Answer

SIDEWAYS = "the model finds the page sideways however it is turned"
_NO_TEXT = "the model found no text on a page that has ink"
_JUNK_LENGTH = 16


def require_whole(answer: Answer) -> str:
    """Its text, if the model finished it and it is not junk or empty."""
    if is_junk(answer.text):
        raise Junk(f"the model wrote junk ({answer.text.strip()[:_JUNK_LENGTH]}...)")
    if answer.finish == LOOPED:
        raise PageError("the model repeated itself without end")
    if answer.finish == OVERSIZED:
        raise PageError("the answer passed the size limit (--max-answer-kb)")
    if answer.finish == "length":
        raise PageError("the answer reached the token limit")
    if answer.finish == "content_filter":
        raise PageError("the server's content filter stopped the answer")
    if answer.finish != COMPLETE:
        raise PageError(f"the server stopped the answer early ({answer.finish})")
    if not answer.text.strip():
        raise EmptyAnswer(_NO_TEXT)
    return answer.text


def read_answer(answer: str, profile: Profile, image: tuple[int, int] | None = None) -> Reading:
    """The reading keeps the answer, with all that is needed to parse it again."""
    try:
        reading = profile.parse(answer, image)
    except PageError as error:
        raise Junk(str(error)) from None
    if reading.rotation:
        reading = reading.doubted("rotation", SIDEWAYS)
    elif not reading.text.strip():
        raise EmptyAnswer(_NO_TEXT)
    layout = msgspec.to_builtins(profile.layout) if profile.format == "layout-json" else {}
    form = AnswerFormat(profile.format, image, layout)
    return replace(reading, raw_answer=answer, answer_format=form)


def is_junk(text: str) -> bool:
    """One sign over and over, which is what an engine writes once its numbers overflow."""
    signs = "".join(text[:4000].split())
    return (
        len(signs) >= 4 and len(set(signs)) == 1 and signs[0] not in "-_.*=" and not signs.isalnum()
    )
