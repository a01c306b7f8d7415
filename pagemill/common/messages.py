"""Counts, times, names and commands as they are shown to people."""

import re
import shlex

_PLAIN = re.compile(r"[\w/.-]", re.ASCII)
# Control characters, lone surrogates, and the marks that reverse the text that follows them.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\u2028-\u202e\u2066-\u2069]")


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    if seconds < 10:
        return f"{round(seconds, 1):g} s"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    parts = ((hours, "h"), (minutes, "min"), (0 if hours else rest, "s"))
    return " ".join(f"{count} {unit}" for count, unit in parts if count)


def shortened(text: str, most: int) -> str:
    return f"{text[:most]}…" if len(text) > most else text


def printable(text: str) -> str:
    """Escapes what would control a terminal, disguise a name, or break JSON and PostgreSQL."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def printable_lines(text: str) -> str:
    """For a message of several lines."""
    return "\n".join(map(printable, text.rstrip("\n").split("\n")))


def command(*words: str) -> str:
    """A line that can be copied into a shell."""
    return " ".join(map(_quoted, words))


def _quoted(word: str) -> str:
    if word.isprintable():
        return shlex.quote(word)
    data = word.encode(errors="surrogateescape")
    return "$'" + "".join(chr(b) if _PLAIN.match(chr(b)) else f"\\x{b:02x}" for b in data) + "'"
