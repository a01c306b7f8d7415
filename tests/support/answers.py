"""What the simulated model says: replies that a test can script, and each model's format."""

from collections.abc import Callable
from dataclasses import dataclass

CHARS_PER_TOKEN = 4
INVENTED = "The committee met on Tuesday and approved the annual report."


@dataclass(frozen=True)
class Reply:
    """What happens to one request. A script may also return a plain string, for `text`."""

    text: str | None = None  # Markdown, put into the model's format; None is the page's own text
    raw: str | None = None  # the whole answer, exactly as given
    finish: str = "stop"
    rotation: int | None = None  # what olmOCR's front matter asks for; None is the true turn
    loop: str | None = None  # repeated after the text until a limit or the client ends it
    status: int | None = None  # an HTTP error, sent at once
    message: str = "Internal server error"
    retry_after: float | None = None
    in_stream: bool = False  # send the error as an event inside a 200, if the client streams
    hang: bool = False  # hold a slot and never send a token
    until: Callable[[], bool] | None = None  # hold a slot until this is true
    delay: float = 0  # further seconds before the first token
    seconds: float | None = None  # time in a slot, instead of the simulator's
    die: bool = False  # kill the engine on reaching a slot
    drop: bool = False  # cut the connection half-way through the answer


def in_format(model, text, *, rotation=0):
    """`text` as the model of this name would write it."""
    name = model.lower()
    if "olmocr" in name:
        return (
            f"---\nprimary_language: {'en' if text else 'null'}\n"
            f"is_rotation_valid: {rotation == 0}\nrotation_correction: {rotation}\n"
            f"is_table: False\nis_diagram: False\n---\n{text}"
        )
    if "docling" in name:
        box = "<loc_58><loc_90><loc_440><loc_130>"
        items = "".join(f"<text>{box}{part}</text>\n" for part in text.split("\n\n") if part)
        return f"<doctag>{items}</doctag>"
    return text


def tokens(text):
    return -(-len(text) // CHARS_PER_TOKEN)


def generate(text, reply, body, room):
    """The text and finish reason once the loop, the request's limits and `room` have acted."""
    limit = min(body.get("max_completion_tokens") or body.get("max_tokens") or room, room)
    finish = reply.finish
    if reply.loop:
        text = text.removesuffix("</doctag>")
        text += reply.loop * (limit * CHARS_PER_TOKEN // len(reply.loop) + 1)
    if detection := body.get("repetition_detection"):
        end = _repetition_end(text[: limit * CHARS_PER_TOKEN], reply.loop, detection)
        if end is not None:
            return text[:end], "repetition"
    if tokens(text) > limit:
        return text[: limit * CHARS_PER_TOKEN], "length"
    return text, finish


def _repetition_end(text, loop, detection):
    """Where vLLM would stop: after `min_count` exact repeats of the loop or of any line."""
    smallest, largest = detection.get("min_pattern_size", 0), detection.get("max_pattern_size", 0)
    count = detection.get("min_count", 0)
    ends = []
    for unit in {loop, *text.splitlines(keepends=True)} - {None}:
        # A short unit also repeats as a longer pattern made of several copies.
        pattern = unit * max(1, -(-smallest // tokens(unit)))
        if count > 1 and tokens(pattern) <= largest and (at := text.find(pattern * count)) >= 0:
            ends.append(at + len(pattern) * count)
    return min(ends, default=None)
