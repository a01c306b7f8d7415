"""One line of the doctor's report, and how a topic's lines are printed."""

import logging
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from pagemill.common.messages import printable_lines
from pagemill.errors import PagemillError

MOST_NAMES = 10


class Finding(NamedTuple):
    text: str  # for a problem, with its cure
    problem: bool = False


class _PrintingHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(f"{'...':19}{_indented(record.getMessage())}", flush=True)


@contextmanager
def printing_logs() -> Iterator[None]:
    """Shows what a run would say meanwhile, such as the progress of vLLM's start."""
    logger, handler = logging.getLogger("pagemill"), _PrintingHandler()
    logger.setLevel(logging.INFO)
    logger.propagate = False  # Prefect's handler would print it again
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


async def show(topic: str, findings: AsyncIterator[Finding]) -> int:
    """Prints each finding as it comes, and counts the problems. An error ends its topic."""

    def line(finding: Finding) -> bool:
        text = _indented(finding.text)
        print(f"{'PROBLEM' if finding.problem else 'ok':9}{topic:10}{text}", flush=True)
        return finding.problem

    problems = 0
    try:
        async for finding in findings:
            problems += line(finding)
    except PagemillError as error:
        problems += line(Finding(str(error), problem=True))
    return problems


def _indented(text: str) -> str:
    return printable_lines(text).replace("\n", "\n" + " " * 19)
