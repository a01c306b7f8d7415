"""The number that a heading begins with: 2.1, IV., (b), Chapter 3, Appendix A."""

import re
from itertools import pairwise
from typing import NamedTuple

_NAMES = {
    "part": "part|partie|teil|parte|title|book|часть",
    "chapter": "chapter|chapitre|kapitel|capítulo|capitolo|hoofdstuk|глава",
    "appendix": "appendix|annexe?|anhang|anlage|anexo|apéndice|приложение",
    "section": "section|abschnitt|sección|раздел",
    "article": "article|artikel|artículo|item|статья|§",
}
_SPELLED = "one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_NAME = "|".join(f"(?P<{scheme}>{names})" for scheme, names in _NAMES.items())
_NAMED = re.compile(
    rf"(?i:{_NAME}) ?(?P<number>\d{{1,3}}(\.\d+)*|[IVX]+|[A-Z]|(?i:{'|'.join(_SPELLED)}))"
    r"(?:(?<=\d)[A-Z])?\b(?: ?[.:—–-])? *"
)
_BARE = re.compile(
    r"(?P<open>\()?(?P<number>(\d{1,2}|[A-Z])(\.\d{1,2})+|\d{1,2}|[IVX]+|[ivx]+|[A-Za-z])"
    r"(?P<close> ?\.|\))?( +|$)"
)
LONE_NAME = re.compile(_NAME, re.I)
_ROMAN = {"I": 1, "V": 5, "X": 10}


class SectionNumber(NamedTuple):
    path: tuple[str, ...]  # ("2", "1") for 2.1
    places: dict[str, int]  # in each series that it may belong to: "I." is a letter or a numeral
    length: int  # in characters, with the space after it

    def holds(self, other: "SectionNumber") -> bool:
        return len(self.path) < len(other.path) and other.path[: len(self.path)] == self.path

    def follows(self, other: "SectionNumber") -> bool:
        return any(other.places.get(series) == n - 1 for series, n in self.places.items())

    @property
    def series(self) -> str:
        """The likeliest one."""
        return min(self.places, key=self.places.__getitem__, default="")

    def is_named(self, name: str) -> bool:
        return any(series.startswith(name) for series in self.places)

    @property
    def opens_series(self) -> bool:
        return 1 in self.places.values() and not self.is_named("appendix")


def section_number(title: str) -> SectionNumber | None:
    if found := _NAMED.match(title):
        form = next(name for name in _NAMES if found[name])
    elif found := _BARE.match(title):
        form = "()" if found["open"] else ")" if found["close"] == ")" else ""
        if found["number"].isalpha() and not found["close"]:
            if len(found["number"]) == 1 and found["number"].isupper():
                form = "appendix"
            elif not found["number"].isupper():
                return None
    else:
        return None
    number = found["number"]
    if number.lower() in _SPELLED:
        number = str(_SPELLED.index(number.lower()) + 1)
    path = tuple(number.split("."))
    places = {f"{form} {kind} {len(path)}": n for kind, n in _values(path[-1]).items()}
    return SectionNumber(path, places, found.end())


def without_number(title: str) -> str:
    number = section_number(title)
    return title[number.length :] if number else title


def roman_value(word: str) -> int:
    """0 if it is no Roman numeral."""
    digits = [_ROMAN.get(digit, 0) for digit in word.upper()]
    return sum(-a if a < b else a for a, b in pairwise([*digits, 0])) if all(digits) else 0


def _values(number: str) -> dict[str, int]:
    if number.isdecimal():
        return {"1": int(number[-9:])}
    values, capitals = {}, number.upper()
    if len(number) == 1:
        values["A" if number.isupper() else "a"] = ord(capitals) - ord("A") + 1
    if roman := roman_value(number):
        values["I" if number.isupper() else "i"] = roman
    return values
