"""Keeps from Prefect whatever may quote a page, a model's answer or a server's echo of either.

Prefect's server may be somebody else's, and it stores every message and every exception that
passes through a task or a flow. The workspace and the terminal get them whole.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy

import httpx
from prefect.exceptions import PrefectException

from pagemill.errors import PageError, PagemillError, UnexpectedError, original

PREFECT_FAILURES = (httpx.HTTPError, PrefectException)

_KIND = re.compile(r"""((?:(?! b?')[^:"“(\n])*)(?:\((HTTP \d+|--[a-z-]+(?=\))))?""")
# A page's reason within an input's, and within that of a run that no page can succeed in.
_PAGES_REASON = re.compile(
    r"((?:\bpage \d+(?: \(and \d+ more\))?|a test page): )"
    r"((?<=test page: ).*(?=\. (?:Check|Mend) )|.*)",
    re.S,
)
_VLLMS_LOG = re.compile(r"Its log, ([^\n]*), ends:.*(\n[^\n]*)\Z", re.S)  # the last line is advice
# Another program's words. They can hold any sign, so each reaches to the last place it can end.
_FOREIGN = (
    r"(\([^()]*?(?:HTTP \d+|not a chat completion)): .*(\))",
    r"(HTTP \d+|not a chat completion): .*?((?:\. Check --\w+ and --\w+)?\.?)\Z",
    r"(\b[A-Z]\w*(?:Error|Exception)|the portfolio is damaged|from its portfolio): .*?(\.?)\Z",
)


def kind_of(reason: str) -> str:
    """A page's reason says its kind first. Any detail follows a colon, a quote or a bracket."""
    kind = _KIND.match(reason)
    assert kind
    words, code = kind.groups()
    return words.strip() + (f" ({code})" if code else "")


def without_quotes(message: str) -> str:
    """By its form, since the reasons that a workspace has stored are only text."""
    message = _VLLMS_LOG.sub(r"Its log is \1.\2", message)
    message = _PAGES_REASON.sub(lambda found: found[1] + kind_of(found[2]), message)
    for pattern in _FOREIGN:
        message = re.sub(pattern, r"\1\2", message, flags=re.S)
    return message


def sanitized(error: Exception) -> Exception:
    """The error as Prefect may see it, with the same traceback. Raise it `from None`."""
    if isinstance(error, PREFECT_FAILURES) or original(error) is not error:
        return error
    if not isinstance(error, PagemillError):
        unexpected = UnexpectedError(f"An unexpected {type(error).__name__} was raised.")
        unexpected.original = error
        return unexpected.with_traceback(error.__traceback__)
    told = copy(error)
    told.args = ((kind_of if isinstance(error, PageError) else without_quotes)(str(error)),)
    told.original = error
    return told.with_traceback(error.__traceback__)


@contextmanager
def quotes_withheld() -> Iterator[None]:
    """Goes around the body of each task and flow."""
    try:
        yield
    except Exception as error:
        raise sanitized(error) from None
