"""This run's open requests at one server, and which of them it seems to have lost."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from pagemill.serving.window import STALE_SECONDS, Flights

_OVERTAKEN_SECONDS = 30.0  # the wait for a first token once a later request has been answered
_STREAMING_SHARE = 0.3  # of an answer's time after its first token, if tokens come as they are made


@dataclass(eq=False)
class Flight:
    sent_at: float
    timeout_factor: float
    abandon: Callable[[], None]
    first_token_at: float | None = None
    last_token_at: float | None = None


class FlightLog:
    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self.open: set[Flight] = set()
        self.last_token_at = float("-inf")  # of any request
        self._started: set[Flight] = set()
        self._overtaken_before = float("-inf")
        self._first_token_delay = 0.0  # a decaying maximum
        self._streams = False

    def count(self, now: float | None = None) -> Flights:
        """Those that have aged take a pass over all, so they are counted only if `now` is given."""
        aged = 0 if now is None else sum(now - each.sent_at > STALE_SECONDS for each in self.open)
        return Flights(sent=len(self.open), started=len(self._started), aged=aged)

    def got_token(self, flight: Flight, now: float) -> None:
        if flight.first_token_at is None:
            flight.first_token_at = now
            self._started.add(flight)
            self._first_token_delay = max(now - flight.sent_at, 0.98 * self._first_token_delay)
        flight.last_token_at = self.last_token_at = now

    def answered(self, flight: Flight, now: float) -> None:
        decoding = now - (flight.first_token_at or now)
        self._streams |= decoding > _STREAMING_SHARE * (now - flight.sent_at)
        self._overtaken_before = max(self._overtaken_before, flight.sent_at)

    def close(self, flight: Flight) -> None:
        self.open.discard(flight)
        self._started.discard(flight)

    def lost(self, now: float) -> Iterator[Flight]:
        """A request that merely waits its turn at a live server is never among them."""
        for flight in self.open:
            if flight.last_token_at is not None:
                since, limit = flight.last_token_at, self._timeout
            elif flight.sent_at < self._overtaken_before:
                since = flight.sent_at
                least = min(self._timeout, _OVERTAKEN_SECONDS) if self._streams else self._timeout
                limit = max(least, 4 * self._first_token_delay)
            else:
                since, limit = max(flight.sent_at, self.last_token_at), self._timeout
            if now - since > limit * flight.timeout_factor:
                yield flight
