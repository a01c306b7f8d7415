"""Numbers, times and names as the report writes them."""

from datetime import datetime

from pagemill.common.messages import duration, printable, shortened

_MOST_CHARACTERS = 400
_BRIEF_CHARACTERS = 160


def rounded(value: float) -> str:
    """Three significant digits, or the whole number."""
    return f"{value:,.0f}" if value >= 100 else f"{round(value, 3):.3g}"


def compact(count: int) -> str:
    for size, suffix in ((1e9, " B"), (1e6, " M")):
        if count >= size:
            return rounded(count / size) + suffix
    return f"{count:,}"


def unbroken_duration(seconds: float) -> str:
    return duration(seconds).replace(" ", "\xa0")


def timestamp(unix_time: float) -> str:
    return datetime.fromtimestamp(unix_time).astimezone().strftime("%Y-%m-%d %H:%M:%S %Z")


def one_line(text: str) -> str:
    if len(text) > _MOST_CHARACTERS:
        text = f"{text[: _MOST_CHARACTERS // 2]}…{text[-_MOST_CHARACTERS // 2 :]}"
    return printable(text)


def brief(text: str) -> str:
    """Its beginning, on one line."""
    return printable(" ".join(shortened(text, _BRIEF_CHARACTERS).split()))


def is_long(text: str) -> bool:
    return len(text) > _BRIEF_CHARACTERS
