"""`tables(numeric=True)`: a number is the one that was printed, or it stays text."""

import random
from decimal import Decimal

import pandas as pd
import pytest

from tests.document.making import assemble, table


def frame(*columns, labels="row"):
    rows = [[labels, *row] for row in zip(*columns, strict=True)]
    header = ["Item", *["Value"] * len(columns)]
    return assemble(table(header, *rows)).tables(numeric=True)[0]


def values(*columns, **options):
    return [None if pd.isna(x) else x for x in frame(*columns, **options).iloc[:, 1]]


@pytest.mark.parametrize(
    ("texts", "numbers"),
    [
        (["$ (265)", "($1,265)", "-$3", "$-4"], [-265, -1265, -3, -4]),
        (["1.234,50", "1.234", "7 €"], [1234.5, 1234, 7]),
        (["12%", "(3.5)%", "(4 %)", "+.5"], [12, -3.5, -4, 0.5]),
        (["−7", "–8", "9-"], [-7, -8, -9]),
        (["12,34,567.80", "₹ 1,234"], [1234567.8, 1234]),
        (["CHF 1'234.50", "2’000"], [1234.5, 2000]),
        (["1\u202f234,5", "12 000"], [1234.5, 12000]),
        (["1,234", "567"], [1234, 567]),
        (["1,234", "0,567"], [1.234, 0.567]),
        (["5", "", "—", "$ -"], [5, None, None, None]),
        (["5", "6", "7", "8<sup>1</sup>", "9*", "n/a"], [5, 6, 7, "8¹", "9*", "n/a"]),
        (["-0.52", "(0.11)"], [-0.52, "(0.11)"]),
    ],
)
def test_numbers(texts, numbers):
    assert values(texts) == numbers


@pytest.mark.parametrize(
    "texts",
    [
        ["1,234"],
        ["1.234", "2"],
        ["1,5", "2.5"],
        ["02134", "10001"],
        ["1.2", "1.2.1"],
        ["31.12.2025", "01/02/2026", "2026-02-01", "12:30"],
        ["4111111111111111", "12"],
        ["(1)", "(2)"],
        ["$5", "€5"],
        ["1-2", "3 4", "1.2M", "5 kg", "#5", "(5"],
        ["Rye", "Oats", "7"],
        ["", "—"],
    ],
    ids=str,
)
def test_what_is_ambiguous_stays_text(texts):
    assert values(texts) == texts


def test_the_table_settles_what_a_column_cannot():
    assert values(["1,234"], ["2.5"]) == [1234]
    assert values(["1,234"], ["2,5"]) == [1.234]
    assert values(["1,234"], ["2,5"], ["2.5"]) == ["1,234"]
    assert values(["1.234"], labels="1.1") == ["1.234"]
    assert values(["0.52", "(0.11)"], labels="") == [0.52, "(0.11)"]


def test_columns_get_types_and_keep_their_headings():
    numbers = frame(["1", "2"], ["1", ""])
    assert list(numbers.columns) == ["Item", "Value", "Value"]
    assert list(map(str, numbers.dtypes))[1:] == ["int64", "float64"]
    assert assemble(table(["Item", "Value"])).tables(numeric=True)[0].shape == (0, 2)
    assert assemble(table(["Item"], ["7"])).tables()[0].iloc[0, 0] == "7"


def test_in_any_locale_a_cell_is_its_number_or_its_text():
    rng, converted, count = random.Random(1), 0, 0
    for _ in range(300):
        gap, point = rng.choice([",.", ".,", "'.", " ,", " .", ("", "."), ("", ",")])
        negative, unit = (
            rng.choice(["-{}", "−{}", "({})", "{}-"]),
            rng.choice(["{}", "€ {}", "{} €"]),
        )
        truth, columns = [], []
        for places in rng.choices(range(5), k=rng.randint(1, 3)):
            sizes = (rng.randrange(-(10**n), 10 ** (n + 1)) for n in rng.choices(range(9), k=3))
            truth.append([Decimal(size).scaleb(-places) for size in sizes])
            signs = {ord(","): gap, ord("."): point}
            printed = ((x, f"{abs(x):,.{places}f}".translate(signs)) for x in truth[-1])
            columns.append([unit.format(negative.format(y) if x < 0 else y) for x, y in printed])
        read = frame(*columns).iloc[:, 1:].T.to_numpy(object)
        for got, numbers, texts in zip(read, truth, columns, strict=True):
            assert list(got) in (texts, list(map(float, numbers)))
            converted, count = converted + (list(got) != texts), count + 1
    assert converted > 0.9 * count
