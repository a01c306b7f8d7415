"""Telling a model that repeats itself without end from a page that really repeats."""

from pagemill.serving.replies import Answer

LOOPED, OVERSIZED = "repetition", "oversized"  # finish reasons
_CHECK_EVERY = 500  # characters
_NEEDLE = 48
_LONGEST_UNIT = 2000
_LEAST_SPAN = 2500  # far more than a line of dots


class Cutoff:
    """Watches one answer as it streams in."""

    def __init__(self, most_characters: int, *, lenient: bool) -> None:
        self._most, self._leniency = most_characters, 2 if lenient else 1
        self._checked = 0

    def check(self, answer: Answer) -> str | None:
        """The finish reason with which to cut the answer now, if any."""
        length = len(answer.text)
        if length > self._most:
            return OVERSIZED
        if 0 <= length - self._checked < _CHECK_EVERY:
            return None
        self._checked = length
        return LOOPED if is_looping(answer.text, self._leniency) else None


def server_detection() -> dict[str, int]:
    """vLLM's own test, in tokens. The shortest pattern is long enough to spare a row of dots."""
    return {"min_pattern_size": 8, "max_pattern_size": 64, "min_count": 100}


def is_looping(text: str, leniency: float = 1) -> bool:
    """Whether the text ends in more repeats of one unit than a page could hold."""
    if len(text) < _LEAST_SPAN:
        return False
    needle, last = text[-_NEEDLE:], len(text) - _NEEDLE
    found = last
    while (found := text.rfind(needle, max(0, last - _LONGEST_UNIT), found + _NEEDLE - 1)) >= 0:
        period = last - found
        span = int(leniency * max(_LEAST_SPAN, period * _most_repeats(text[-period:])))
        if span <= len(text) and text.endswith(text[-span:-period]):
            return True
    return False


def _most_repeats(unit: str) -> int:
    if "<" in unit or "|" in unit:  # the rows of a blank form
        return 150
    return 100 if len(unit) < 200 else 25
