"""Whether a run can afford a Prefect task for each page."""

import psutil

_COSTLY_RATE = 15  # pages a second, at which their tasks take a quarter of a core
_BUSY = 85  # percent
_PERIOD = 2  # seconds


class TaskPace:
    """Tasks hold a run back if pages end fast while there is no CPU to spare."""

    def __init__(self) -> None:
        self.is_limiting = False  # it stays so, since without tasks there is nothing to measure
        self._process = psutil.Process()
        self._since, self._pages = float("-inf"), 0

    def page_ends(self, now: float) -> None:
        self._pages += 1
        if (seconds := now - self._since) >= _PERIOD:
            self.is_limiting |= self._load() >= _BUSY and self._pages >= _COSTLY_RATE * seconds
            self._since, self._pages = now, 0

    def _load(self) -> float:
        """Since the last call: of all cores, or of the one that the run's event loop can use."""
        return max(psutil.cpu_percent(), self._process.cpu_percent())
