"""The columns that each kind of table has, and what is in them."""

from dataclasses import dataclass, replace

from training.wording import Maker, Writer


@dataclass
class Column:
    values: Maker
    align: str = "left"
    wraps: bool = False
    empty: float = 0  # the share of its cells
    mono: bool = False


def random_columns(w: Writer, kind: str, room: float) -> tuple[list[Column], int]:
    """The columns, and how many of the first label the rows."""
    most = max(2, int(room / (3.6 if kind == "results" else 5.3)))

    def short() -> Column:
        makers = [w.choices_of(), w.dates(), w.codes(), w.labels(2), w.labels(3), w.name]
        return Column(w.choice(makers), w.choice(["left", "left", "center"]))

    if kind == "statement":
        amounts = w.numbers(is_amount=True)
        columns = [Column(w.labels(w.choice([4, 7, 14])), wraps=True)]
        columns += [Column(w.counting(), "center", empty=0.6)] * w.maybe(0.12)
        for _ in range(w.few(2, max(2, min(8, most - 3))) - w.maybe(0.1)):
            share = w.choice(["{}%", "{} %", "({})%"]).format
            values = (lambda share=share: share(w.few(1, 99))) if w.maybe(0.15) else amounts
            columns.append(Column(values, "right", empty=w.choice([0, 0, 0, 0.05, 0.4])))
        return columns, 1
    if kind == "invoice":
        columns = [Column(w.choice([w.counting(), w.codes()]))] * w.maybe(0.4)
        columns += [Column(w.labels(w.choice([3, 9])), wraps=True)]
        columns += [Column(lambda: str(w.few(1, 40)), w.choice(["right", "center"]))]
        amounts = [Column(w.numbers(is_amount=True), "right") for _ in range(w.randint(1, 3))]
        return [*columns, *amounts][: most + 1], 1
    if kind == "terms":  # each with a meaning of a line or so
        mono, stop, case = (
            w.maybe(0.5),
            w.choice(["", "", ".", ";"]),
            w.choice(["lower", "capitalize"]),
        )
        makers = [w.codes(), w.codes(), w.acronym, w.word, w.symbol, w.dates(), w.labels(2)]
        columns = [Column(w.choice(makers), mono=mono) for _ in range(w.few(1, 2))]
        columns[:0] = [Column(w.counting())] * w.maybe(0.1)
        most = w.choice([1, 3, 6, 11])
        return [*columns, Column(lambda: w.label(1 + most // 4, most, case) + stop, wraps=True)], 1
    if kind == "spreadsheet":  # whose numbers all but touch the text that follows them
        counts = w.numbers()
        makers = [w.labels(2), w.labels(3), w.choices_of(), w.codes(), w.name, w.dates()]
        makers += [lambda: f"{w.few(1, 100)} {w.words(w.few(1, 2))}" if w.maybe(0.4) else w.label()]
        kinds = (w.maybe(0.85 if at % 2 else 0.25) for at in range(w.randint(3, min(most + 1, 8))))
        return [
            Column(w.choice([counts, w.numbers(), w.numbers(is_amount=True)]), "right")
            if is_number
            else Column(w.choice(makers))
            for is_number in kinds
        ], 1
    if kind == "record":
        colon, label = w.choice(["", ":"]), w.labels(4)
        mixed = [w.dates(), w.codes(), w.measurements(), w.labels(3), w.labels(7), w.choices_of()]
        key = Column(lambda: label() + colon, wraps=True)
        value = Column(lambda: w.choice(mixed)(), wraps=True, empty=w.choice([0, 0.1, 0.5]))
        if w.maybe(0.25):  # each field has its name in it
            return [
                replace(
                    key,
                    values=lambda: (
                        f"*{{{w.word().title()}:}}{w.choice(' ' + chr(10))}{value.values()}"
                    ),
                )
            ] * w.randint(2, 4), 1
        return [key, value] * w.randint(1, max(1, min(3, most // 3))), 1
    if kind == "pairs":
        colon, label = w.choice(["", ":"]), w.labels(3)
        keys = w.choice([lambda: label() + colon] * 4 + [w.acronym, w.codes(), w.symbol])
        mixed = [w.dates(), w.codes(), w.measurements(), w.labels(4), w.labels(9), w.passages()]
        values = w.choice([lambda: w.choice(mixed)()] * 3 + mixed[2:])
        pair = [Column(keys, w.choice(["left"] * 8 + ["right"])), Column(values, wraps=True)]
        if w.maybe(0.3):
            pair[1] = Column(w.choice([w.numbers(is_amount=True)] * 2 + [values]), "right", True)
        pair[0].wraps, pair[0].mono = w.maybe(0.3), w.maybe(0.1)
        return pair, 1
    if kind in ("text", "sheet"):
        columns = []
        count = (
            w.few(2, min(7, max(2, most - 1)))
            if kind == "text"
            else w.randint(2, min(most, w.choice([4, 11])))
        )
        for at in range(count):
            if kind == "text" and w.maybe(0.55 if at else 0.15):
                align = w.choice(["left"] * 6 + ["justify", "center"])
                columns.append(Column(w.passages(), align, True, w.choice([0, 0, 0, 0.3])))
            elif w.maybe(0.45 if kind == "sheet" else 0.2):
                values = w.choice([w.numbers(), w.numbers(is_amount=True)]) if at else w.counting()
                align = w.choice(["left", "center", "right"] + ["right"] * 4 * (kind == "sheet"))
                columns.append(
                    Column(values, align, empty=w.choice([0, 0, 0, 0.2, 0.8]) * bool(at))
                )
            elif w.maybe(0.3):
                columns.append(Column(w.labels(w.choice([4, 8])), wraps=True))
            else:
                columns.append(replace(short(), mono=w.maybe(0.1)))
                if kind == "sheet":
                    columns[-1].align = "left"
        return columns, 1
    stubs = w.choice([1, 1, 1, 2, 2, 3][: most + 1])
    names = [w.name, w.name, w.labels(2), w.labels(4), w.labels(9), w.counting(), w.symbol]
    names += [w.labels(2), w.labels(3), w.name, w.choices_of(), w.measurements(), w.dates()]
    columns = [Column(w.choice(names), w.choice(["left", "left", "center"])) for _ in range(stubs)]
    columns[-1].wraps = kind == "statistics" or w.maybe(0.15)
    align = w.choice(["center"] * (5 if kind == "results" else 1) + ["right", "right", "left"])
    shared, is_alike = w.choice([w.measurements()] * 12 + [w.choices_of()]), w.maybe(0.6)
    empty = w.choice([0, 0, 0, 0, 0.03, 0.1, 0.4])
    for _ in range(w.randint(1, max(1, min(most - stubs, w.choice([4, 7, 14]))) + w.maybe(0.5))):
        if w.has_math and w.maybe(0.05):
            columns.append(Column(lambda: f"${w.math(w.few(1, 4))}$", align))
        elif w.maybe(0.1):
            columns.append(short())
        else:
            columns.append(Column(shared if is_alike else w.measurements(), align, empty=empty))
    return columns, stubs
