"""Figures, times, names and commands as the report writes them."""

import re
from datetime import datetime

# Controls, loose surrogates, and the marks that reverse the text that follows them.
_UNSEEN = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\u2028-\u202e\u2066-\u2069]")
_MOST_CHARACTERS = 400


def figure(value: float) -> str:
    """Three digits that matter, or the whole number."""
    return f"{value:,.0f}" if value >= 100 else f"{round(value, 3):.3g}"


def compact(count: int) -> str:
    for size, suffix in ((1e9, " B"), (1e6, " M")):
        if count >= size:
            return figure(count / size) + suffix
    return f"{count:,}"


def elapsed(seconds: float) -> str:
    if seconds < 10:
        return f"{round(seconds, 1):g}\xa0s"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    parts = ((hours, "h"), (minutes, "min"), (0 if hours else rest, "s"))
    return " ".join(f"{count}\xa0{unit}" for count, unit in parts if count)


def moment(unix_time: float) -> str:
    return datetime.fromtimestamp(unix_time).astimezone().strftime("%Y-%m-%d %H:%M:%S %Z")


def visible(text: str) -> str:
    """A name or reason on one line of bounded length, with nothing hidden in it."""
    if len(text) > _MOST_CHARACTERS:
        text = f"{text[: _MOST_CHARACTERS // 2]}…{text[-_MOST_CHARACTERS // 2 :]}"
    return _UNSEEN.sub(lambda match: ascii(match[0])[1:-1], text)
