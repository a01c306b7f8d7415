"""Patience with a remote store that is throttling or briefly away."""

import errno
import random
import time
from collections.abc import Callable
from typing import TypeVar

from pagemill.storage.base import RemoteError

T = TypeVar("T")

PAUSES = (0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 6.4, 12.8)
FAILURES_UNTIL_DOWN = 3
DOWN_SECONDS = 30.0


class Retrier:
    """Repeats a call whose failure translates to EAGAIN.

    Once several calls in a row have used up their pauses, the store is down. For a while each call
    then gets one try, or a list of a million objects would take months to fail.
    """

    def __init__(self, translate: Callable[[Exception], RemoteError]) -> None:
        self._translate = translate
        self._failures = 0
        self._down_until = 0.0

    def __call__(self, call: Callable[[], T]) -> T:
        may_retry = time.monotonic() >= self._down_until
        pauses = iter(PAUSES if may_retry else ())
        while True:
            try:
                result = call()
            except Exception as error:
                failure = error if isinstance(error, RemoteError) else self._translate(error)
            else:
                self._failures, self._down_until = 0, 0.0
                return result
            if failure.errno != errno.EAGAIN:
                raise failure
            if (pause := next(pauses, None)) is None:
                self._failures += 1
                if may_retry and self._failures >= FAILURES_UNTIL_DOWN:
                    self._down_until = time.monotonic() + DOWN_SECONDS
                raise failure
            time.sleep(pause * random.uniform(0.5, 1.5))
