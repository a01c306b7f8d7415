"""Two policies for a store that is busy or away. Each repeats calls that fail with EAGAIN."""

import errno
import itertools
import logging
import random
import time
from collections.abc import Callable
from typing import TypeVar

from pagemill.common import clock
from pagemill.storage import RemoteError

log = logging.getLogger(__name__)

T = TypeVar("T")

PAUSES = (0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 6.4, 12.8)
FAILURES_UNTIL_DOWN = 3
DOWN_SECONDS = 30.0
LONGEST_OUTAGE_PAUSE = 3.0
BLIP_SECONDS = 5.0  # failures that end sooner are not called an outage


class Retrier:
    """Gives up after about 25 s.

    Once several calls in a row have used up their pauses, the store is down. For a while each call
    then gets one try, or a list of a million objects would take months to fail.
    """

    def __init__(self) -> None:
        self._failures = 0
        self._down_until = 0.0

    def __call__(self, call: Callable[[], T]) -> T:
        may_retry = time.monotonic() >= self._down_until
        pauses = iter(PAUSES if may_retry else ())
        while True:
            try:
                result = call()
            except RemoteError as error:
                if error.errno != errno.EAGAIN:
                    raise
                if (pause := next(pauses, None)) is None:
                    self._failures += 1
                    if may_retry and self._failures >= FAILURES_UNTIL_DOWN:
                        self._down_until = time.monotonic() + DOWN_SECONDS
                    raise
                time.sleep(pause * random.uniform(0.5, 1.5))
            else:
                self._failures, self._down_until = 0, 0.0
                return result


class OutageRetrier:
    """Keeps trying for `seconds`, and tells the user. It is for a store that has answered before.

    `fence` is called before each try, with the number of failures so far. It raises if the caller
    may have lost its right to write meanwhile: a RemoteError if it cannot tell yet.
    """

    def __init__(
        self, name: str, seconds: float, fence: Callable[[int], None] = lambda _: None
    ) -> None:
        self._name, self._seconds, self._fence = name, seconds, fence
        self._waiting: set[object] = set()  # the calls that have failed for more than a blip

    def stop_waiting(self) -> None:
        """For a run that is ending. This also reaches the calls in progress."""
        self._seconds = min(self._seconds, BLIP_SECONDS)

    def __call__(self, call: Callable[[], T]) -> T:
        began, this_call = clock.now(), object()
        try:
            for failures in itertools.count():
                try:
                    self._fence(failures)
                    result = call()
                    break
                except RemoteError as error:
                    elapsed = clock.now() - began
                    if error.errno != errno.EAGAIN or elapsed >= self._seconds:
                        raise
                    if elapsed > BLIP_SECONDS:
                        self._note_waiting(this_call, error)
                pause = min(PAUSES[min(failures, len(PAUSES) - 1)], LONGEST_OUTAGE_PAUSE)
                time.sleep(pause * random.uniform(0.5, 1.5))
            if self._waiting == {this_call}:
                log.info("The store of %s answers again.", self._name)
            return result
        finally:
            self._waiting.discard(this_call)

    def _note_waiting(self, call: object, error: RemoteError) -> None:
        is_first = not self._waiting
        self._waiting.add(call)
        if is_first:
            log.warning(
                "Waiting up to %g s for the store of %s: %s.",
                self._seconds,
                self._name,
                error.strerror,
            )
