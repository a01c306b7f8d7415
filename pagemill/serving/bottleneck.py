"""Noticing that a limit of Pagemill's, and not the server, sets a run's pace. No I/O, no clock."""

from collections import Counter
from collections.abc import Sequence

from pagemill.serving.endpoint import Endpoint

_PERIOD_SECONDS = 30
_SHARE = 0.8  # of a period's samples; a server with room still shows a queue now and then

GPU_LIMIT = (
    "The server has no queue, but pages wait for a slot of the gpu limit. If it has room for more "
    "than {0} from this run, raise --gpu-limit."
)
REQUEST_LIMIT = (
    "The server has no queue, but pages wait for --max-concurrent-requests. If it has room for "
    "more than {0} from this run, raise that."
)
FILE_LIMIT = (
    "The server has no queue, but the limit on open files allows only {0}. Raise it with "
    "`ulimit -n`."
)


def find(endpoints: Sequence[Endpoint], awaiting_room: int, awaiting_slot: int) -> str | None:
    """The limit that holds pages back now from a server whose gauges show no queue."""
    idle = [each for each in endpoints if each.load and not each.load.is_crowded]
    if idle and awaiting_slot:
        return GPU_LIMIT
    for endpoint in idle:
        if awaiting_room and endpoint.admitted >= endpoint.window.limit:
            return FILE_LIMIT if endpoint.window.limit == endpoint.max_sockets else REQUEST_LIMIT
    return None


class Bottlenecks:
    """Reports each limit once, after it has held pages back for most of a period."""

    def __init__(self) -> None:
        self._samples: Counter[str | None] = Counter()
        self._period_start: float | None = None
        self._reported: set[str] = set()

    def sample(self, now: float, limit: str | None) -> str | None:
        """`limit` is the one that holds pages back now. Returns it if it is time to report it."""
        if self._period_start is None:
            self._period_start = now
        self._samples[limit] += 1
        if now - self._period_start < _PERIOD_SECONDS:
            return None
        ((commonest, count),) = self._samples.most_common(1)
        is_steady = count >= _SHARE * self._samples.total()
        self._samples, self._period_start = Counter(), now
        if not commonest or not is_steady or commonest in self._reported:
            return None
        self._reported.add(commonest)
        return commonest
