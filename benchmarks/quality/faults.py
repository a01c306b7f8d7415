"""Seeded mistakes of the kinds that models make. Each gives a spoilt answer, or None."""

import random
import re
from collections.abc import Callable

_LEAST_WORDS = 20  # in a paragraph that is removed or added
_WORD = re.compile(r"(?<= )[a-z]{6,}(?= )")
_NUMBER = re.compile(r"(?<=[ >$])\d[\d,.]+\d(?=[ <%])")
_PHRASE = re.compile(r"(?<=[a-z]{3}) [a-z]{4,} [a-z]+ [a-z]{4,}(?= [a-z]{3})")
_ROW = re.compile(r"\n?<tr><td>(?:(?!</tr>).)*</tr>")
_TWO_VALUES = re.compile(r"<td>([\d,.]+)</td><td>(?!\1<)([\d,.]+)</td>")
INVENTED = (
    "Although the committee met twice during that autumn, its minutes record nothing about the "
    "lighthouse, and the keeper's widow later sold every letter to a travelling bookbinder."
)

Fault = Callable[[str, random.Random], str | None]


def _one_of(pattern: re.Pattern[str], change: Callable[[re.Match[str]], str]) -> Fault:
    def fault(answer: str, luck: random.Random) -> str | None:
        if not (places := list(pattern.finditer(answer))):
            return None
        found = luck.choice(places)
        return answer[: found.start()] + change(found) + answer[found.end() :]

    return fault


def _without_paragraph(answer: str, luck: random.Random) -> str | None:
    blocks = answer.split("\n\n")
    prose = [
        block
        for block in blocks
        if not block.startswith(("<", "|", "```", "["))
        and sum(map(str.isalpha, block.split())) >= _LEAST_WORDS
    ]
    if len(prose) < 2:
        return None
    blocks.remove(luck.choice(prose))
    return "\n\n".join(blocks)


def _with_paragraph(answer: str, luck: random.Random) -> str:
    blocks = answer.split("\n\n")
    blocks.insert(luck.randint(0, len(blocks)), INVENTED)
    return "\n\n".join(blocks)


FAULTS: dict[str, Fault] = {
    "wrong digit": _one_of(_NUMBER, lambda n: n[0][:-1] + str((int(n[0][-1]) + 3) % 10)),
    "wrong word": _one_of(_WORD, lambda word: word[0][:2] + "ou" + word[0][4:] + "s"),
    "words omitted": _one_of(_PHRASE, lambda _: ""),
    "paragraph omitted": _without_paragraph,
    "paragraph invented": _with_paragraph,
    "row omitted": _one_of(_ROW, lambda _: ""),
    "cells swapped": _one_of(_TWO_VALUES, lambda two: f"<td>{two[2]}</td><td>{two[1]}</td>"),
}
