"""Whether a run can afford a Prefect task for each page. Pure: no I/O, no clock."""

from pagemill.serving.metrics import Traffic

_COSTLY_RATE = 15  # pages a second, at which their tasks take a quarter of a core
_HUNGRY = 0.9  # of the window, in flight
_SECONDS = 5  # in a row


class TaskPace:
    """Tasks hold a run back if pages come fast, and yet the servers have room for more."""

    def __init__(self) -> None:
        self.is_limiting = False  # it stays so, since without tasks the servers have no room
        self._since = float("-inf")
        self._pages = self._strained = 0

    def page_starts(self, now: float, traffic: Traffic | None, *, slots_are_short: bool) -> None:
        self._pages += 1
        if (seconds := now - self._since) >= 1:
            has_room = bool(traffic and traffic.in_flight < _HUNGRY * traffic.window)
            is_strained = has_room and not slots_are_short and self._pages >= _COSTLY_RATE * seconds
            self._strained = (self._strained + 1) * is_strained
            self.is_limiting |= self._strained >= _SECONDS
            self._since, self._pages = now, 0
