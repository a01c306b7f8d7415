"""What a server's reply means: an answer, or a failure and whose it is."""

import json
import time
from dataclasses import dataclass
from email.utils import parsedate_to_datetime

from msgspec import Struct

from pagemill.errors import PageError, SetupError


@dataclass
class Answer:
    text: str = ""
    finish: str | None = None  # the server's finish reason, or the reason that we cut it
    input_tokens: int = 0
    output_tokens: int = 0
    seconds: float = 0
    thinking: bool = False  # the model has sent reasoning, which is no part of the text


class Busy(Exception):
    """The server has no room now."""

    def __init__(self, message: str, retry_after: float | None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Fault(Exception):
    """The server failed. `accepted` is false if it never had the request."""

    def __init__(self, message: str, *, accepted: bool = True) -> None:
        super().__init__(message)
        self.accepted = accepted
        self.costly = False  # the server went down with it, or it hung


class Refused(PageError):
    """The server will not take this request as it stands."""


class _Text(Struct):
    content: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None


class _Choice(Struct):
    delta: _Text | None = None
    message: _Text | None = None
    finish_reason: str | None = None


class _Usage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class Event(Struct):
    """A whole completion, or one chunk of a streamed one."""

    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    error: dict[str, object] | str | None = None


def failure(url: str, status: int, message: str, retry_after: str | None = None) -> Exception:
    said = f"HTTP {status}: {message}" if message else f"HTTP {status}"
    if status in (429, 503, 529):
        return Busy(said, _seconds(retry_after))
    if status in (401, 403):
        return SetupError(
            f"{url} refused the API key ({said}). Give the right one with --api-key, or in "
            "PAGEMILL_API_KEY."
        )
    if status >= 500 or status in (408, 409, 425):
        return Fault(said)
    if status in (400, 413, 415, 422):
        return Refused(f"the server refused the request ({said})")
    return SetupError(f"{url} answered {said}. Check --server and --model.")


def error_message(body: bytes) -> str:
    text = body.decode(errors="replace")
    try:
        found = json.loads(text)
    except ValueError:
        found = text
    for key in ("error", "detail", "message"):
        if isinstance(found, dict) and key in found:
            found = found[key]
    return " ".join(str(found).split())


def _seconds(retry_after: str | None) -> float | None:
    if not retry_after:
        return None
    try:
        return max(0.0, float(retry_after))
    except ValueError:
        try:
            return max(0.0, parsedate_to_datetime(retry_after).timestamp() - time.time())
        except ValueError:
            return None
