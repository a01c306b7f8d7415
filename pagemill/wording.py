"""Counts, times, names and commands as they are shown to people."""

import re
import shlex

_PLAIN = re.compile(r"[\w/.-]", re.ASCII)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours} h {minutes:02} min"
    return f"{minutes} min {rest:02} s" if minutes else f"{rest} s"


def printable(text: str) -> str:
    """A file's name must not drive a terminal, nor hold what JSON and PostgreSQL refuse."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def command(*words: str) -> str:
    """A line that can be copied into a shell."""
    return " ".join(map(_quoted, words))


def _quoted(word: str) -> str:
    if word.isprintable():
        return shlex.quote(word)
    data = word.encode(errors="surrogateescape")
    return "$'" + "".join(chr(b) if _PLAIN.match(chr(b)) else f"\\x{b:02x}" for b in data) + "'"
