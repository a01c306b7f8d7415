"""Telling hard pages from a set-up under which no page can succeed.

When answers keep being bad, the model is shown a test page that any model can read. If it fails
that too, the run stops with its inputs pending, instead of marking every page as a fallback.
"""

import asyncio
from collections.abc import Awaitable, Callable
from functools import cache

from pagemill.engines.vlm.answers import Junk
from pagemill.errors import PageError, SetupError
from pagemill.serving.replies import Refused

_STREAK = 6  # different pages in a row
_LINES = ("Test page", "The quick brown fox jumps over the lazy dog.")


class SanityCheck:
    def __init__(self, model: str, read_test_page: Callable[[], Awaitable[object]]) -> None:
        self._model = model
        self._read_test_page = read_test_page
        self._streak: set[object] = set()
        self._proven = False  # whether any answer has been good
        self._lock = asyncio.Lock()

    def good(self) -> None:
        self._streak.clear()
        self._proven = True

    async def bad(self, page: object, error: PageError, *, last: bool) -> None:
        """Raises SetupError if the fault is not the page's. `last`: it is about to fall back."""
        self._streak.add(page)
        unsound = isinstance(error, Junk | Refused)
        async with self._lock:
            many = len(self._streak) >= _STREAK
            if not many and not (last and unsound and page in self._streak):
                return
            try:
                await self._read_test_page()
                self.good()
            except Refused as refusal:  # a server may refuse the test page and no other
                is_refused_alike = str(refusal) == str(error)
                if unsound and (many or is_refused_alike or not self._proven):
                    raise self._broken(error) from None
                if not unsound:
                    self._streak.clear()
            except PageError as also:
                raise self._broken(also) from None

    def _broken(self, error: PageError) -> SetupError:
        advice = (
            "Mend what the server objects to."
            if isinstance(error, Refused)
            else "Check that the server runs a sound vision model, and that --profile fits it."
        )
        return SetupError(
            f"{self._model} cannot read any page, not even a test page: {error}. {advice} Pages "
            "that are done are kept, and the same command continues."
        )


@cache
def render_test_page(longest_side: int) -> bytes:
    """As large as a real page, so that it asks as much of the server."""
    import numpy as np
    from PIL import Image, ImageDraw

    from pagemill.pdf.png import encode_png

    page = Image.new("L", (longest_side * 3 // 4, longest_side), "white")
    margin = longest_side // 12
    ImageDraw.Draw(page).multiline_text(
        (margin, 3 * margin), "\n\n".join(_LINES), font_size=max(8, longest_side // 50)
    )
    return encode_png(np.asarray(page))
