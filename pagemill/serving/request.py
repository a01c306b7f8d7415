"""A page's request, and the form in which one server takes it."""

import base64
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import msgspec

from pagemill.concurrency import Permit
from pagemill.serving.replies import Answer

# Stands for the image in `fields`, so that its megabytes skip the JSON encoder.
IMAGE_URL = "data:image/png;base64,<page>"
_PROMPT_TOKENS = 4000  # more than a page's image and prompt take


Renderer = Callable[[], Awaitable[bytes]]


@dataclass(eq=False)
class Request:
    fields: dict[str, object]
    render: Renderer  # gives the PNG
    cutoff: Callable[[Answer], str | None] = lambda _: None  # a reason to end the stream early
    image: bytes = b""  # dropped once the server has it, and rendered again if need be
    repetition_detection: dict[str, int] | None = None
    permit: Permit | None = None  # released as the request goes out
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
        body = b"".join((before, b"data:image/png;base64,", base64.b64encode(request.image), after))
        return body, frozenset(fields)

    def adapt(self, refusal: str, fields: frozenset[str]) -> bool:
        """Stop sending a field that the server objects to. False if it objects to none."""
        optional = ("repetition_detection", "stream_options", "max_tokens")
        named = {name for name in optional if name in refusal}
        if "context length" in refusal:
            named.add("max_tokens")
        self._dropped |= named & fields
        return bool(named & fields)
