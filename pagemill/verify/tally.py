"""How much of a page a reading has wrong, with the page's text layer as the truth."""

import re
from collections import Counter
from dataclasses import astuple, dataclass

from pagemill.document import Repair

_TOKEN = re.compile(r"-?\d+(?:[.,]\d+)*|[^\W\d_]+")


@dataclass(slots=True)
class Tally:
    numbers: int = 0  # that the page has, outside its margins and formulas
    words: int = 0
    tables: int = 0
    formulas: int = 0
    wrong_numbers: int = 0  # that the reading has, and the page has not
    wrong_words: int = 0
    omitted: int = 0  # words and numbers
    wrong_tables: int = 0  # in their rows and columns, or omitted
    wrong_formulas: int = 0
    unsure: int = 0  # tables and formulas that differ where the layer may be the wrong one

    @property
    def tokens(self) -> int:
        return self.numbers + self.words

    @property
    def mistakes(self) -> int:
        in_text = self.wrong_numbers + self.wrong_words + self.omitted
        return in_text + self.wrong_tables + self.wrong_formulas

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*map(sum, zip(astuple(self), astuple(other), strict=True)))

    def count(self, difference: Repair) -> None:
        """Its words and numbers. One that only stands in the wrong cell is the table's fault."""
        if difference.kind == "formula":
            return
        said, printed = (Counter(_TOKEN.findall(x)) for x in (difference.before, difference.after))
        wrong = said - printed
        numbers = sum(count for token, count in wrong.items() if token[-1].isdigit())
        self.wrong_numbers += numbers
        self.wrong_words += wrong.total() - numbers
        self.omitted += max((printed - said).total() - wrong.total(), 0)
