"""A page's request, and the form in which one server takes it."""

import base64
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import msgspec

from pagemill.serving.replies import Answer

if TYPE_CHECKING:
    from pagemill.common.concurrency import Permit

# Stands for the image in `fields`, so that its megabytes skip the JSON encoder.
IMAGE_URL = "data:image/png;base64,<page>"
_PROMPT_TOKENS = 4000  # more than a page's image and prompt take
_TOKEN_LIMITS = ("max_tokens", "max_completion_tokens")
_OPTIONAL = ("repetition_detection", "stream_interval", "stream_options", *_TOKEN_LIMITS)
_SAMPLING = ("temperature", "top_p")  # they shape the answer, so go only if they are unsupported
_UNSUPPORTED = re.compile(r"unsupported|n[o']t support|deprecated", re.IGNORECASE)

Renderer = Callable[[], Awaitable[bytes]]


@dataclass(eq=False)
class Request:
    fields: dict[str, object]
    render: Renderer  # gives the PNG
    cutoff: Callable[[Answer], str | None] = lambda _: None  # a reason to end the stream early
    image: bytes = b""  # dropped once the server has it, and rendered again if need be
    repetition_detection: dict[str, int] | None = None
    permit: "Permit | None" = None  # released as the request goes out
    timeout_factor: float = 1

    @property
    def is_probe(self) -> bool:
        return self.fields.get("max_tokens") == 1


class Dialect:
    """The optional fields that a server takes, as far as is known."""

    def __init__(self, model: str) -> None:
        self.model = model
        self.context: int | None = None
        self.has_vllm_fields = False
        self._token_limit = "max_tokens"
        self._dropped: set[str] = set()

    def encode(self, request: Request, stream_interval: int = 1) -> tuple[bytes, frozenset[str]]:
        """The body, and the names of its fields."""
        fields = {"model": self.model, "stream": True, "stream_options": {"include_usage": True}}
        if self.has_vllm_fields:
            fields["stream_interval"] = stream_interval
            if request.repetition_detection:
                fields["repetition_detection"] = request.repetition_detection
        fields |= request.fields
        limit = fields.pop("max_tokens", None)
        # Without a limit, the server allows what is left of its context.
        if isinstance(limit, int) and self._fits_context(limit):
            fields[self._token_limit] = limit
        fields = {name: value for name, value in fields.items() if name not in self._dropped}
        before, _, after = msgspec.json.encode(fields).partition(IMAGE_URL.encode())
        body = b"".join((before, b"data:image/png;base64,", base64.b64encode(request.image), after))
        return body, frozenset(fields)

    def adapt(self, refusal: str, fields: frozenset[str]) -> bool:
        """Rename or stop sending a field that the server objects to. False if there is none."""
        is_unsupported = _UNSUPPORTED.search(refusal)
        if is_unsupported and "max_tokens" in fields and "max_completion_tokens" in refusal:
            self._token_limit = "max_completion_tokens"
            return True
        droppable = _OPTIONAL + _SAMPLING if is_unsupported else _OPTIONAL
        named = {name for name in droppable if name in refusal}
        if "context length" in refusal:
            named.update(_TOKEN_LIMITS)
        self._dropped |= named & fields
        return bool(named & fields)

    def _fits_context(self, tokens: int) -> bool:
        return not self.context or tokens <= max(1, self.context - _PROMPT_TOKENS)
