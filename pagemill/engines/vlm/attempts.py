"""A page's attempts at a model. Every rule for asking again is here, and nothing here does I/O.

Whoever runs the attempts makes another after each PageError that is not `final`.
"""

from pagemill.document import Reading
from pagemill.errors import EmptyAnswer, PageError
from pagemill.serving.replies import Refused

_MOST_TURNS = 3
_MOST_SAME = 3  # empty answers and refusals, against which a higher temperature does not help


class Attempts:
    def __init__(self, most: int, turn: int = 0) -> None:
        self.number = 1  # of the attempt in progress, which sets its temperature
        self.turn = turn  # counter-clockwise, in degrees, with which the page is sent
        self.server_cut_it = False  # as a loop: from then on only our own, finer test is used
        self._most = most
        self._turns = self._same = 0
        self._doubted: Reading | None = None

    @property
    def is_last(self) -> bool:
        return self.number >= self._most

    def turned(self, reading: Reading) -> bool:
        """Whether to send the page again, turned as the model asks. That uses no attempt."""
        if not reading.rotation or self._turns == _MOST_TURNS:
            return False
        self.turn = (self.turn + reading.rotation) % 360
        self._turns += 1
        return True

    def answered(self, reading: Reading) -> Reading:
        """An answer that disagrees with its page is asked for once more, and the better is kept."""
        if self._doubted:
            return max(reading, self._doubted, key=lambda each: each.merit)
        if reading.reason and reading.agreement is not None and not self.is_last:
            self._doubted = reading
            self.number += 1
            raise PageError(reading.reason)
        return reading

    def failed(self, error: PageError) -> Reading | None:
        """The doubted answer to settle for, if there is one. Else it decides `error.final`."""
        self._same += isinstance(error, EmptyAnswer | Refused)
        error.final |= self.is_last or self._same >= _MOST_SAME
        self.number += 1
        return self._doubted
