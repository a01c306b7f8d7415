"""This run's open requests at one server, and which of them it seems to have lost."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from pagemill.serving.window import STALE_SECONDS, Flights

_LEAST_WAIT = 30.0


@dataclass(eq=False)
class Flight:
    sent_at: float
    patience: float
    abandon: Callable[[], None]
    started_at: float | None = None
    heard_at: float | None = None


class FlightLog:
    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self.open: set[Flight] = set()
        self.alive_at = float("-inf")  # when the server last gave any request a token
        self._overtaken_before = float("-inf")
        self._first_token_delay = 0.0
        self._streams = False  # whether tokens come as they are made, and not all at the end

    def count(self, now: float) -> Flights:
        return Flights(
            sent=len(self.open),
            started=sum(flight.heard_at is not None for flight in self.open),
            aged=sum(now - flight.sent_at > STALE_SECONDS for flight in self.open),
        )

    def heard(self, flight: Flight, now: float) -> None:
        if flight.heard_at is None:
            flight.started_at, delay = now, now - flight.sent_at
            self._first_token_delay = max(delay, 0.98 * self._first_token_delay)
        flight.heard_at = self.alive_at = now

    def answered(self, flight: Flight, now: float) -> None:
        self._streams |= now - (flight.started_at or now) > 0.3 * (now - flight.sent_at)
        self._overtaken_before = max(self._overtaken_before, flight.sent_at)

    def lost(self, now: float) -> Iterator[Flight]:
        """A request that merely waits its turn at a live server is never among them."""
        for flight in self.open:
            if flight.heard_at is not None:
                since, limit = flight.heard_at, self._timeout
            elif flight.sent_at < self._overtaken_before:
                since = flight.sent_at
                least = min(self._timeout, _LEAST_WAIT) if self._streams else self._timeout
                limit = max(least, 4 * self._first_token_delay)
            else:
                since, limit = max(flight.sent_at, self.alive_at), self._timeout
            if now - since > limit * flight.patience:
                yield flight
