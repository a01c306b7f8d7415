"""A page's request, and the form in which one server takes it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import msgspec

from pagemill.serving.replies import Answer

# Stands for the image in `fields`, so that its megabytes skip the JSON encoder.
IMAGE_URL = "data:image/png;base64,<page>"
_PROMPT_TOKENS = 4000  # more than a page's image and prompt take


@dataclass(eq=False)
class Request:
    fields: dict[str, object]
    draw: Callable[[], Awaitable[bytes]]  # the PNG in base64
    image: bytes = b""  # dropped once the server has it, and drawn again if need be
    repetition_detection: dict[str, int] | None = None
    sent: Callable[[], None] = lambda: None
    heard: Callable[[Answer], str | None] = lambda _: None
    patience: float = 1  # multiplies the time-outs


class Dialect:
    """The optional fields that a server takes, as far as is known."""

    def __init__(self, model: str) -> None:
        self.model = model
        self.context: int | None = None
        self.detects_repetition = False
        self._dropped: set[str] = set()

    def encode(self, request: Request) -> tuple[bytes, frozenset[str]]:
        """The body, and the names of its fields."""
        fields = {"model": self.model, "stream": True, "stream_options": {"include_usage": True}}
        fields |= request.fields
        if self.detects_repetition and request.repetition_detection:
            fields["repetition_detection"] = request.repetition_detection
        most = fields.get("max_tokens")
        if self.context and isinstance(most, int) and most > max(1, self.context - _PROMPT_TOKENS):
            del fields["max_tokens"]  # the server then allows what is left of its context
        fields = {name: value for name, value in fields.items() if name not in self._dropped}
        before, _, after = msgspec.json.encode(fields).partition(IMAGE_URL.encode())
        body = b"".join((before, b"data:image/png;base64,", request.image, after))
        return body, frozenset(fields)

    def adapt(self, refusal: str, fields: frozenset[str]) -> bool:
        """Stop sending a field that the server objects to. False if it objects to none."""
        optional = ("repetition_detection", "stream_options", "max_tokens")
        named = {name for name in optional if name in refusal}
        if "context length" in refusal:
            named.add("max_tokens")
        self._dropped |= named & fields
        return bool(named & fields)
