"""Random words, labels and values. The network sees their shapes, never their meaning."""

import string
from collections.abc import Callable
from functools import cache
from random import Random

from spellchecker import SpellChecker

Maker = Callable[[], str]

_MONTHS = ["January", "March", "May", "June", "July", "September", "November", "December"]
_UNITS = ["%", "ms", "s", "kg", "mm", "GB", "m/s", "n", "years", "mg/L", "USD", "× 10^{3}", "km"]
_SYMBOLS = ["x", "y", "n", "k", "T", "N", "p", "R", r"\alpha", r"\beta", r"\lambda", r"\sigma"]


@cache
def _vocabulary(language: str) -> list[str]:
    """From the commonest word down."""
    if language == "zh":
        chance = Random(0)
        ideographs = [chr(code) for code in range(0x4E00, 0x5A00, 3)]
        return ["".join(chance.choices(ideographs, k=chance.randint(1, 3))) for _ in range(4000)]
    counts = SpellChecker(language=language).word_frequency.dictionary
    return [word for word, _ in counts.most_common(12_000) if word.isalpha()]


class Writer(Random):
    def __init__(self, seed: str, language: str = "en", *, has_math: bool = False) -> None:
        super().__init__(seed)
        self.language, self.has_math = language, has_math
        self.align, self.indent = "left", 0.0  # of its paragraphs
        self._words = _vocabulary(language)
        self._space = "" if language == "zh" else " "

    def maybe(self, probability: float) -> bool:
        return self.random() < probability

    def few(self, least: int, most: int) -> int:
        """Small numbers are likelier."""
        return least + int((most - least + 1) * self.random() ** 2)

    def word(self) -> str:
        return self._words[self.few(150, len(self._words) - 1)]

    def words(self, count: int) -> str:
        words = [self.word()]
        for at in range(1, count):
            is_small = at < count - 1 and self.maybe(0.42)
            words.append(self._words[self.few(0, 60)] if is_small else self.word())
            if at < count - 1 and self.maybe(0.12):
                odd: tuple[str, ...] = words[-1].title(), self.acronym(), f"({words[-1]})"
                odd += f"`{{{words[-1]}}}", f"*{{{words[-1]}}}"
                words[-1] = self.choice([*odd, f"{words[-1]},", str(self.few(1, 2030))])
        return self._space.join(words)

    def label(self, least: int = 1, most: int = 3, case: str = "capitalize") -> str:
        text = self.words(self.few(least, most))
        return text[0].upper() + text[1:] if case == "capitalize" else getattr(text, case)()

    def case(self) -> str:
        return self.choices(["capitalize", "title", "lower", "upper"], [10, 6, 2, 1])[0]

    def sentences(self, count: int) -> str:
        stop = "。" if self.language == "zh" else "."
        return " ".join(self.label(5, 24) + stop for _ in range(count))

    def acronym(self) -> str:
        return "".join(self.choices(string.ascii_uppercase, k=self.randint(2, 5)))

    def name(self) -> str:
        """Of a method, a product or a data set."""
        stem = self.choice([self.acronym(), self.word().title(), self.word().title() + "Net"])
        tails = [f"-{self.few(1, 200)}", f" [{self.few(1, 90)}]", f" ({self.word()})", "^{*}"]
        tails += [f" et al. ({self.year()})", f" + {self.acronym()}", f"-{self.acronym()}"]
        head = self.choice(["+ ", "w/o ", "- "]) if self.maybe(0.06) else ""
        return head + stem + (self.choice(tails) if self.maybe(0.5) else "")

    def year(self) -> int:
        return self.randint(1985, 2030)

    def unit(self) -> str:
        return self.choice(["({})", "({})", "[{}]"]).format(self.choice(_UNITS))

    def symbol(self) -> str:
        symbol = self.choice(_SYMBOLS if self.has_math else _SYMBOLS[:8])
        symbol += self.choice(["", "", f"_{{{self.choice('ij012')}}}", "^{2}", "_{max}"])
        return f"${symbol}$" if self.has_math else symbol

    def math(self, terms: int) -> str:
        """TeX's source of an expression."""
        forms = ["{a}", "{a}", "{n}{a}", "f({a})", "({a}, {b})", r"\frac{{{a}}}{{{b}}}", "{n}"]
        forms += [r"\sqrt{{{a}}}", r"\sum_{{i=1}}^{{n}} {a}", r"O({a} \log {b})"]
        parts = []
        for _ in range(terms):
            a, b = self.symbol().strip("$"), self.symbol().strip("$")
            parts += [self.choice(forms).format(a=a, b=b, n=self.few(1, 20)), self.choice("++-=")]
        return " ".join(parts[:-1])

    def numbers(self, *, is_amount: bool = False) -> Maker:
        """A column's worth, in one format."""
        digits = self.randint(2, 7) if is_amount else self.few(0, 6)
        decimals = self.choice([0, 0, 0, 1, 2] if is_amount else [0, 0, 1, 1, 2, 2, 3, 4])
        marks = self.choices([",.", ".,", " ,", " .", ("", ".")], [10, 2, 1, 1, 3])[0]
        spread = self.choice([0.3, 1, 3])
        negative = self.choice(["({})"] if is_amount else ["-{}", "−{}", "−{}"])
        negatives = self.choice([0, 0, 0.15, 0.4])

        def number() -> str:
            value = 10 ** (digits - spread * self.random()) * (digits > 0 or self.random())
            text = f"{value:,.{decimals if digits else max(decimals, 2)}f}"
            text = text.translate({ord(","): marks[0], ord("."): marks[1]})
            return negative.format(text) if self.maybe(negatives) else text

        return number

    def measurements(self) -> Maker:
        number, error = self.numbers(), lambda: f"{self.random() * 3:.2f}"
        plain = ["{a}"] * 26 + ["{a}%", "{a}%", "{a} %", "{n}", "{n}", "{a}{s}", "${a}"]
        forms = ["{a} ± {e}", "{a}±{e}", "{a} ({e})", "{n} ({e}%)", "{a}_{{±{e}}}", "{a} / {b}"]
        forms += ["[{a}, {b}]", "{a} ({e}–{b})", "{e} × 10^{{−{d}}}", "{e}e-0{d}", "{a} {u}"]
        forms += ["{a}\xa0\xa0{f}", "{a}–{b}", "{a} to {b}", "<{e}", "{a}, {b}", "{n}, {d}, {n}0"]
        forms += ["{a} ({e}, {b})", "{a} {u} (n = {n})", "{a} ↑{e}", "{a}\xa0\xa0({e})", "{n}/{n}0"]
        forms += ["{n}M", "{a}\n({e})", "{a} (+{e})", "{n}–{n}0", "{n} × {n}"]
        form, unit = self.choice(plain + forms), self.choice(_UNITS)
        if self.has_math:
            form = form.removeprefix("$")
        return lambda: form.format(
            a=number(),
            b=number(),
            e=error(),
            n=self.few(0, 300),
            d=self.randint(1, 9),
            s=self.choice(["", "", "*", "**", "^{***}", "^{a}"]),
            u=unit,
            f=self.choice(["(1)", "(a)", "**", *["\xa0" * 5] * 6]),
        )

    def dates(self) -> Maker:
        forms = ["{d:02}/{m:02}/{y}", "{y}-{m:02}-{d:02}", "{M} {d}, {y}", "{d} {M:.3} {y}", "{y}"]
        form = self.choice([*forms, "{d}.{m}.{y}", "{m}:{d:02}", "{m}:00 – {m}:{d:02}", "{M:.3}"])
        return lambda: form.format(
            d=self.randint(1, 31), m=self.randint(1, 12), M=self.choice(_MONTHS), y=self.year()
        )

    def codes(self) -> Maker:
        form = self.choice(["{A}-{n}", "{n:05}", "{A}{n}", "{w}_{v}", "--{w}", "{w}()", "0x{n:X}"])
        return lambda: form.format(
            A=self.acronym(), n=self.few(1, 9999), w=self.word(), v=self.word()
        )

    def choices_of(self) -> Maker:
        """A few values, over and over."""
        ticks = [["✓", "×"], ["✓", ""], ["X", "", ""], ["Yes", "No"], ["+", "–"], ["•", ""]]
        own = [self.label(1, 2, case) for case in [self.case()] * self.randint(2, 5)]
        values = self.choice([*ticks, own, own, own, own])
        return lambda: self.choice(values)

    def counting(self) -> Maker:
        start, step = self.choice([(1, 1), (1, 1), (0, 5), (10, 10), (self.year(), 1), (2030, -1)])
        values = iter(range(start, start + 1000 * step, step))
        form = self.choice(["{}"] * 6 + ["{}.", f"{self.label(1, 1)} {{}}", "1.{}"])
        return lambda: form.format(next(values))

    def labels(self, most: int) -> Maker:
        case, extras = self.case(), self.choice([0, 0.1, 0.5])

        shared = [f"{self.label(1, 3, case)} " for _ in range(2)] if self.maybe(0.12) else [""]

        def label() -> str:
            tail = self.choice([f" {self.unit()}", f" ({self.words(2)})", "^{1}", ", net", " 2"])
            head = self.choice(shared) or f"{self.few(1, 100)} " * self.maybe(0.2 * extras)
            return head + self.label(1, most, case) + tail * self.maybe(extras)

        return label

    def passages(self) -> Maker:
        """Paragraphs are parted by blank lines."""
        most, stop, case = (
            self.choice([6, 8, 14, 14, 25, 45, 70]),
            self.choice(["", "."]),
            self.case(),
        )
        bullet, lists = (
            self.choice(["•", "•", "–", "{}.", "o", "", ""]),
            self.choice([0, 0, 0.2, 0.8]),
        )
        bullet += self.choice([" ", "\xa0" * 3, "\xa0" * 5]) * bool(bullet)

        def passage() -> str:
            if self.maybe(lists):
                items = [
                    bullet.format(at) + self.label(1, most // 2) for at in range(1, self.few(3, 8))
                ]
                return "\n\n".join([self.label(2, 8) + ":"] * self.maybe(0.3) + items)
            if most > 20 and self.maybe(0.2):
                title = [self.label(1, 5)] * self.maybe(0.3)
                return "\n\n".join([*title, *(self.sentences(1) for _ in range(self.few(2, 4)))])
            text = self.label(2, most, "lower" if case == "lower" else "capitalize") + stop
            return text + f" {self.sentences(1)}" * (bool(stop) and self.maybe(0.2))

        return passage

    def stacks(self) -> Maker:
        """Several short lines in one cell, such as an address or a few names."""
        line = self.choice([self.labels(2), self.labels(4), self.name, self.codes()])
        value = self.choice([str, str, self.measurements()])

        def lines() -> str:
            return "\n".join(f"{line()} {value()}".strip() for _ in range(self.few(1, 4)))

        return lambda: "\n\n".join(lines() for _ in range(self.few(1, 2)))

    def periods(self) -> Maker:
        """The headings of columns of amounts."""
        years = iter(list(range(self.year(), 1900, -1))[: self.randint(2, 6)] * 20)
        form = self.choice(
            ["{y}", "{y}", "{M} {d},\n{y}", "{M} {d}, {y}", "FY {y}", "Q{q} {y}", "{y}\n€'000"]
        )
        return lambda: form.format(
            y=next(years), M=self.choice(_MONTHS), d=self.randint(24, 31), q=self.randint(1, 4)
        )
