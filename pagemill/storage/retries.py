"""Patience with a remote store that is throttling or briefly away."""

import errno
import random
import time
from collections.abc import Callable
from typing import TypeVar

from pagemill.storage.base import RemoteError

T = TypeVar("T")

PAUSES = (0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 6.4, 12.8)


def retried(call: Callable[[], T], translate: Callable[[Exception], RemoteError]) -> T:
    """Call until it works, for as long as its failures translate to EAGAIN and pauses are left."""
    pauses = iter(PAUSES)
    while True:
        try:
            return call()
        except Exception as error:
            failure = error if isinstance(error, RemoteError) else translate(error)
            if failure.errno != errno.EAGAIN or (pause := next(pauses, None)) is None:
                raise failure from None
        time.sleep(pause * random.uniform(0.5, 1.5))
