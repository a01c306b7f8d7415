"""Reads a table's cells as numbers, where the cell, its column or its table leaves no doubt."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

Value = str | int | float

_SAME_SIGNS = str.maketrans("−–‒﹣－’ʼ٫٬％（）", "-----''.,%()")
_CURRENCY = re.compile(
    r"(?:US|AU|CA|NZ|HK|[ACRS])?\$|[€£¥￥₹₩₽₺₪]|Rs\.?|Fr\.|kr\.?|zł|Kč"
    r"|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|BRL|MXN|ZAR"
)
_BEFORE_GROUPED_COMMA = "$£¥￥₹"  # no price in these has a comma and three decimals
_DIGITS = re.compile(r"[.,]?\d(?:[\d.,' ]*\d)?")
# What may stand around the digits (#), without the currency and the spaces.
_FORMS = {"#": 1, "+#": 1, "#%": 1, "+#%": 1, "%#": 1, "-#": -1, "#-": -1, "-#%": -1}
_BRACKETED = ("(#)", "(#)%", "(#%)")
_NO_VALUE = re.compile(r"[-—―]*%?")
_MOST_DIGITS = 15  # a float holds no more, and a longer number is an account's or a card's
_LONGEST = 40  # characters


def _grammar(point: str, comma: str) -> re.Pattern[str]:
    thousands = rf"\d{{1,3}}(?P<gap>[{comma}' ])\d{{3}}(?:(?P=gap)\d{{3}})*"
    lakhs = r"|\d\d?(?:,\d\d)+,\d{3}" if comma == "," else ""
    fraction = rf"(?:[{point}](?P<fraction>\d+))?"
    return re.compile(rf"(?P<whole>(?!0)(?:{thousands}{lakhs}|\d+)|0?){fraction}")


_GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}


class _Number(NamedTuple):
    values: dict[str, int | float]  # by decimal mark. None at all in a code or a date
    digits: str
    currency: str
    form: str

    @property
    def mark(self) -> str:
        """The decimal mark that it proves, if any."""
        return next(iter(self.values)) if len(self.values) == 1 else ""


def with_numbers(rows: Sequence[Sequence[str]]) -> list[list[Value]]:
    """The columns of a table's body. In a column of numbers, a blank or a dash is NaN."""
    parsed = [[_parse(text) for text in row] for row in rows]
    has_minus = any("-" in number.form for row in parsed for number in row if number)
    for texts, row in zip(rows, parsed, strict=True):
        # Brackets also hold a standard error, in a row with no label under its estimate's.
        if has_minus or (not texts[0] and all(map(_is_bracketed, filter(None, row)))):
            row[:] = [None if number and _is_bracketed(number) else number for number in row]
    columns = list(zip(zip(*rows, strict=True), zip(*parsed, strict=True), strict=True))
    marks = [_marks(numbers) if _is_numeric(texts, numbers) else None for texts, numbers in columns]
    of_table = {mark for own in marks[1:] for mark in own or ()}  # the first may number sections
    return [
        list(texts) if own is None or len(own) > 1 else _values(texts, numbers, own or of_table)
        for (texts, numbers), own in zip(columns, marks, strict=True)
    ]


def _parse(text: str) -> _Number | None:
    text = " ".join(text.translate(_SAME_SIGNS).split())
    if len(text) > _LONGEST:
        return None
    currency = found[0] if (found := _CURRENCY.search(text)) else ""
    bare = text.replace(currency, "¤", 1) if currency else text
    if not (digits := _DIGITS.search(bare)) or "#" in bare:
        return None
    form = re.sub("[ ¤]", "", f"{bare[: digits.start()]}#{bare[digits.end() :]}")
    if form not in _FORMS and form not in _BRACKETED:
        return None
    values: dict[str, int | float] = {}
    for mark, grammar in _GRAMMARS.items():
        if (parts := grammar.fullmatch(digits[0])) is None:
            continue
        whole, fraction = re.sub(r"\D", "", parts["whole"]), parts["fraction"]
        if len(whole) <= _MOST_DIGITS:
            size = float(f"{whole}.{fraction}") if fraction else int(whole)
            values[mark] = _FORMS.get(form, -1) * size
    is_price = currency and currency in _BEFORE_GROUPED_COMMA and "¤" in bare[: digits.start()]
    if is_price and "," in digits[0] and "." in values:
        values = {".": values["."]}
    return _Number(values, digits[0], currency, form)


def _is_bracketed(number: _Number) -> bool:
    return number.form in _BRACKETED and not number.currency


def _is_blank(text: str) -> bool:
    return bool(_NO_VALUE.fullmatch(_CURRENCY.sub("", text.translate(_SAME_SIGNS)).strip()))


def _is_numeric(texts: Sequence[str], cells: Sequence[_Number | None]) -> bool:
    """One code, such as 02134 or 1.2.3, shows that the cells like it are codes too."""
    numbers = [number for number in cells if number]
    filled = sum(not _is_blank(text) for text in texts)
    if not numbers or 2 * len(numbers) < filled or not all(x.values for x in numbers):
        return False
    are_labels = all(x.form == "(#)" and not x.currency and len(x.digits) < 3 for x in numbers)
    return not are_labels and len({x.currency for x in numbers} - {""}) < 2


def _marks(cells: Sequence[_Number | None]) -> set[str]:
    """The decimal marks that a column shows. 1,234 among whole hundreds is whole as well."""
    numbers = [number for number in cells if number]
    if proved := {number.mark for number in numbers} - {""}:
        return proved
    if max((len(x.digits) for x in numbers if x.digits.isdecimal()), default=0) != 3:
        return set()
    return {".,"[sign == "."] for number in numbers for sign in number.digits if sign in ".,"}


def _values(texts: Sequence[str], cells: Sequence[_Number | None], marks: set[str]) -> list[Value]:
    numbers = [number for number in cells if number]
    if len(marks) != 1 and any(len(set(number.values.values())) > 1 for number in numbers):
        return list(texts)
    mark = min(marks, default=".")
    return [
        number.values[mark] if number else math.nan if _is_blank(text) else text
        for text, number in zip(texts, cells, strict=True)
    ]
