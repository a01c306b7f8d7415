"""The adaptive window: how many requests to keep in flight to one server. Pure: no I/O, no clock.

The window is this run's requests that are known to be running, plus a margin. While the server has
room the margin is large, so the window grows by that much each time the server has taken
it up, and can overshoot by no more. Once requests wait, the margin is just enough to refill a slot
at once. Every run that shares a server keeps the same few requests in its queue, and so in time
gets the same share of it.

vLLM takes a request as soon as its prompt fits into the KV cache, and preempts it when the answers
have grown. So where the cache is what fills, the window stops short of that, and there is no queue.

"Known to be running" never rests on an unchanged gauge, which may be old, nor on the absence of a
queue, since requests in prefill show in neither gauge.
"""

from collections import deque
from dataclasses import dataclass
from statistics import median

from pagemill.serving.metrics import Load

START = 8
STALE_SECONDS = 3.0  # no gauge is thought to lag by more
_READINGS = 4
_FULLEST = 0.99  # of the KV cache
_SPREAD = 0.5  # less this over the root of the requests, since few vary more than many
_WHILE_YOUNG = 0.65  # of that, at first: requests that began together will all grow together
_SHORTEST_PROBE, _LONGEST_PROBE = 2.0, 30.0


@dataclass(frozen=True)
class Flights:
    """This run's requests at one server."""

    sent: int
    started: int  # those that have had a token
    aged: int = 0  # those sent more than STALE_SECONDS ago


class Window:
    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._crash_limit = float("inf")
        self._wanted = float(START)
        self._load: Load | None = None
        self._load_at = self._crowded_at = self.grew_at = float("-inf")
        self._ceiling = _Ceiling()
        self._delay = _Delay()
        self._cache = _Cache()

    @property
    def size(self) -> int:
        limits = self._ceiling.level, self._cache.level, self.limit, self._crash_limit
        return max(1, int(min(self._wanted + 0.5, *limits)))

    def observe(self, now: float, load: Load | None, flights: Flights) -> None:
        """Take in a reading of the gauges, or None from a server that has none."""
        if flights.sent >= self.size:
            self._ceiling.probe(now)
        fresh = load != self._load or now - self._load_at >= STALE_SECONDS
        if fresh:
            self._load, self._load_at = load, now
        if load is None:
            self._widen(now, flights.started)
            return
        if fresh:
            self._cache.observe(load, flights)
        if load.is_crowded:
            self._crowded_at = now
        if not load.waiting:
            known = flights.started
            if fresh and load.running <= flights.sent:
                known = max(known, load.running)
            if not self._is_crowded(now):
                known = max(known, min(flights.aged, load.running))
            self._widen(now, known)
        elif fresh:
            share = min(1, flights.sent / (load.running + load.waiting))
            mine = max(share * load.running, flights.started)
            self._wanted = mine + _small_margin(mine)

    def first_token(self, now: float, delay: float, flights: Flights, *, streamed: bool) -> None:
        """A request has begun to be answered, `delay` seconds after it was sent."""
        if self._load is None:  # without gauges, a longer delay is the only sign of a queue
            slow = self._delay.is_slow_after(delay)
            if slow:
                self._crowded_at = now
                floor = flights.started + _small_margin(flights.started)
                self._wanted = floor if streamed else max(floor, self._wanted - 0.5)
                if self._wanted == floor and not streamed:
                    self._delay = _Delay()  # still slow with nothing queued: the pages are harder
            elif not streamed and flights.sent >= self.size:
                self._wanted += 1
        self._widen(now, flights.started)

    def answered(self) -> None:
        self._cache.answers += 1

    def rejected(self, now: float, others: int) -> None:
        """The server turned a request away while `others` of ours were in flight."""
        self._ceiling.lower(now, max(1, others, self.size // 2))

    def restart(self) -> None:
        """The server is back after an outage, and may not be what it was."""
        self._wanted, self._cache = START, _Cache()

    def stay_below(self, level: int) -> None:
        """So many requests crashed the server."""
        self._crash_limit = max(1, min(self._crash_limit, int(level * 0.75)))

    def lift_crash_limit(self) -> None:
        """The crashes had another cause after all."""
        self._crash_limit = float("inf")

    def _is_crowded(self, now: float) -> bool:
        return now - self._crowded_at < STALE_SECONDS

    def _widen(self, now: float, running: int) -> None:
        margin = _small_margin(running)
        if not self._is_crowded(now):
            everyone = max(running, self._load.running if self._load else 0)
            margin = max(margin, _large_margin(everyone) * (running / everyone if everyone else 1))
        if running + margin > self._wanted:
            self._wanted, self.grew_at = running + margin, now


def _small_margin(running: float) -> float:
    return max(2, 0.05 * running)


def _large_margin(running: float) -> float:
    return max(6, 0.22 * running)


class _Cache:
    """The most requests of this run that the KV cache holds once their answers have grown."""

    def __init__(self) -> None:
        self.level = float("inf")
        self.answers = 0
        self._sizes: deque[float] = deque(maxlen=_READINGS)  # of a request, as shares of the cache
        self._grows = False  # it may as well be set aside for each request, once and for all

    def observe(self, load: Load, flights: Flights) -> None:
        if not (load.running and load.cache):
            self.level = float("inf")
            return
        self._sizes.append(round(load.cache / load.running, 7))
        self._grows |= len(set(self._sizes)) == _READINGS
        if self._grows:
            share = min(1, flights.sent / (load.running + load.waiting))
            mine = max(share * load.running, 1)
            most = max(_FULLEST - _SPREAD / (load.running / load.copies) ** 0.5, _WHILE_YOUNG)
            most *= _WHILE_YOUNG + (1 - _WHILE_YOUNG) * min(1, self.answers / mine)
            # The run with the smaller share may take a little more, so shares even out.
            self.level = mine * most / load.cache + 1.5 - share


class _Ceiling:
    """The most that a server accepts, learnt from its refusals and tested now and then."""

    def __init__(self) -> None:
        self.level = float("inf")
        self._accepted = float("inf")  # the level before the latest probe
        self._step = 0
        self._pause = _SHORTEST_PROBE
        self._probe_at = 0.0

    def lower(self, now: float, level: int) -> None:
        if level < self._accepted:
            self._pause = _SHORTEST_PROBE
        elif self._step:  # a probe found the limit where it was: ask less often
            self._pause = min(2 * self._pause, _LONGEST_PROBE)
        self.level = self._accepted = min(self.level, level)
        self._step, self._probe_at = 0, now + self._pause

    def probe(self, now: float) -> None:
        if now >= self._probe_at:
            self._accepted = self.level
            self._step = min(2 * self._step or 1, 32)
            self.level += self._step
            self._probe_at = now + _SHORTEST_PROBE


class _Delay:
    """The recent time to a first token, against the best that this server has shown."""

    def __init__(self) -> None:
        self._recent: deque[float] = deque(maxlen=9)
        self._best = float("inf")

    def is_slow_after(self, delay: float) -> bool:
        self._recent.append(delay)
        if len(self._recent) < 5:
            return False
        typical = median(self._recent)
        self._best = min(self._best, typical)
        return typical > 2 * self._best + 0.2
