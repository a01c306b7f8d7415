"""Parsers for the values of flags that are not settings."""

import math
from argparse import ArgumentTypeError
from contextlib import suppress


def sample_size(text: str) -> float | int:
    """A float for a share, and an int for a number of pages."""
    text = text.strip()
    with suppress(ValueError):
        if text.isdigit() and int(text):
            return int(text)
        share = float(text[:-1]) / 100 if text.endswith("%") else float(text)
        if 0 < share <= 1:
            return share
    raise ArgumentTypeError(f"{text!r} is neither a share, such as 10%, nor a number of pages")


def file_count(text: str) -> int:
    with suppress(ValueError):
        if int(text) >= 2:
            return int(text)
    raise ArgumentTypeError(f"{text!r} is not a whole number of 2 or more")


def port(text: str) -> int:
    with suppress(ValueError):
        if 0 <= int(text) <= 65535:
            return int(text)
    raise ArgumentTypeError(f"{text!r} is not a port from 0 to 65535")


def price(text: str) -> float:
    with suppress(ValueError):
        if 0 <= (value := float(text.strip().lstrip("$€£"))) < math.inf:
            return value
    raise ArgumentTypeError(f"{text!r} is not a price such as 2.50")
