"""What a server's reply means: an answer, or a failure and whose it is."""

import json
import re
import time
from dataclasses import dataclass

from msgspec import Struct

from pagemill.common.messages import printable
from pagemill.errors import PageError, SetupError

COMPLETE = "stop"  # the only finish reason under which an answer is whole
_FINISH_REASONS = {  # other servers' words for OpenAI's
    **dict.fromkeys(["stop", "eos", "eos_token", "end_turn", "stop_sequence"], COMPLETE),
    **dict.fromkeys(["length", "max_tokens", "model_length"], "length"),
}
# Gemini words a minute's limit just as OpenAI does an empty account, so only codes tell them apart.
_SPENT_QUOTA = re.compile(
    rb"insufficient_quota|billing_hard_limit|billing_not_active"  # OpenAI
    rb'|"quotaId\\?": *\\?"\w*PerDay|, limit: 0\b'  # Gemini
    rb"|budget_exceeded"  # LiteLLM
    rb"|credit balance is too low"  # Anthropic
)
_BAD_KEY = re.compile("API key not valid|pass a valid API key")  # Gemini says so with a 400
_UNKNOWN_MODEL = re.compile(
    r"(?:invalid|unknown|not a valid) model|model\b.{0,200}(?:not found|does not exist)", re.I
)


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

    def __init__(self, message: str, *, accepted: bool = True, hung: bool = False) -> None:
        super().__init__(message)
        self.accepted, self.hung = accepted, hung
        self.went_down = False  # the server, which any request at it may have caused


class Refused(PageError):
    """The server will not take this request as it stands."""


class QuotaSpent(SetupError):
    """The account has no credit or quota left, so that waiting a little does not help."""


class UnknownModel(SetupError):
    """The server has no such model, or no such URL: a 404 does not say which."""


class _Text(Struct, gc=False):
    content: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None


class _Choice(Struct, gc=False):
    delta: _Text | None = None
    message: _Text | None = None
    finish_reason: str | None = None


class _Usage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class Event(Struct, gc=False):
    """A whole completion, or one chunk of a streamed one."""

    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    error: dict[str, object] | str | None = None


def finish_reason(given: str) -> str:
    return _FINISH_REASONS.get(given.lower()) or printable(given[:80])


def failure(
    url: str, status: int, message: str, retry_after: str | None = None, body: bytes = b""
) -> Exception:
    """`message` is what may be shown of the reply's `body`."""
    said = f"HTTP {status}: {message}" if message else f"HTTP {status}"
    if status == 402 or (status in (400, 403, 429) and _SPENT_QUOTA.search(body)):
        return QuotaSpent(
            f"The account at {url} is out of credit or quota ({said}). Add to it, or wait until "
            "it is renewed; the same command continues."
        )
    if status == 404 or (status == 400 and _UNKNOWN_MODEL.search(message)):
        return UnknownModel(f"{url} answered {said.rstrip('.')}.")
    if status in (429, 503, 529):
        return Busy(said, seconds_to_wait(retry_after))
    if status in (401, 403) or (status == 400 and _BAD_KEY.search(message)):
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
    if isinstance(found, list) and found:  # as Gemini sends it
        found = found[0]
    for key in ("error", "detail", "message"):
        if isinstance(found, dict) and key in found:
            found = found[key]
    return " ".join(str(found).split())


def seconds_to_wait(retry_after: str | None) -> float | None:
    if not retry_after:
        return None
    try:
        return max(0.0, float(retry_after))
    except ValueError:
        from email.utils import parsedate_to_datetime  # slow to import, and seldom needed

        try:
            return max(0.0, parsedate_to_datetime(retry_after).timestamp() - time.time())
        except ValueError:
            return None
