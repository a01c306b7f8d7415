"""From a model's answer to a page's reading, or to the reason why it is no good."""

from pagemill.document import Reading
from pagemill.engines.vlm.loops import LOOPED, OVERSIZED
from pagemill.engines.vlm.profiles import Profile
from pagemill.errors import EmptyAnswer, Junk, PageError
from pagemill.serving.replies import COMPLETE, Answer

_JUNK_LENGTH = 16


def read_answer(answer: Answer, profile: Profile, image: tuple[int, int] | None = None) -> Reading:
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
    empty = EmptyAnswer("the model found no text on a page that has ink")
    if not answer.text.strip():
        raise empty
    try:
        reading = profile.parse(answer.text, image)
    except PageError as error:
        raise Junk(str(error)) from None
    if not reading.text.strip() and not reading.rotation:
        raise empty
    return reading


def is_junk(text: str) -> bool:
    """One sign over and over, which is what an engine writes once its numbers overflow."""
    signs = "".join(text[:4000].split())
    return (
        len(signs) >= 4 and len(set(signs)) == 1 and signs[0] not in "-_.*=" and not signs.isalnum()
    )
