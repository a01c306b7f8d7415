"""Telling hard pages from a set-up under which no page can succeed.

When answers keep being bad, the model is shown a test page that any model can read. If it fails
that too, the run stops with its inputs pending, instead of marking every page as a fallback.
A model that is never given its images answers fluently, so its reading of the test page is compared
with the page's text.
"""

import asyncio
import re
from collections.abc import Awaitable, Callable
from functools import cache

from pagemill.common.messages import printable
from pagemill.document import Reading
from pagemill.errors import Junk, PageError, SetupError
from pagemill.serving.replies import Refused

_STREAK = 6  # different pages in a row
TEST_TEXT = "Test page\n\nThe quick brown fox jumps over the lazy dog."
_LEAST_TEST_WORDS = 5  # of its ten different ones
_OPENING = 400  # characters
_EXCUSE = re.compile(r"\b(image|picture|attach\w*|upload\w*|sorry|unable|cannot|can['’]t)\b", re.I)


class SanityCheck:
    def __init__(self, model: str, read_test_page: Callable[[], Awaitable[Reading]]) -> None:
        self._model = model
        self._read_test_page = read_test_page
        self._streak: set[object] = set()
        self._proven = False  # whether any answer has been good
        self._passed = False  # the test page, or was refused it, since the last bad answer
        self._last: tuple[object, str] = (None, "")  # the latest page, and its text
        self._lock = asyncio.Lock()

    async def answered(self, page: object, reading: Reading, *, verified: bool) -> None:
        """Raises SetupError if an answer that may be an excuse turns out to be the usual one.

        A scan with little writing has nothing else to show that the model never saw it.
        A `verified` answer agrees with its page's text layer.
        """
        text, (last_page, last_text) = reading.text, self._last
        self._last = page, text
        repeated = page is not last_page and text == last_text
        is_figure = all(block.kind == "figure" for block in reading.blocks)
        may_be_excuse = not is_figure and (repeated or _EXCUSE.search(text[:_OPENING]))
        if may_be_excuse and not verified:
            async with self._lock:
                try:
                    if not self._passed:
                        await self._take_test()
                except Refused:
                    self._passed = True
                except PageError as error:
                    raise self._broken(error) from None
        self._good()

    async def _take_test(self) -> None:
        text = (await self._read_test_page()).text
        if len(_words(text) & _words(TEST_TEXT)) < _LEAST_TEST_WORDS:
            raise Junk(f'it answered "{printable(" ".join(text.split())[:80])}"')
        self._passed = True

    def _good(self) -> None:
        self._streak.clear()
        self._proven = True

    async def bad(self, page: object, error: PageError, *, last: bool) -> None:
        """Raises SetupError if the fault is not the page's. `last`: it is about to fall back."""
        self._streak.add(page)
        self._passed = False
        unsound = isinstance(error, Junk | Refused)
        async with self._lock:
            many = len(self._streak) >= _STREAK
            if not many and not (last and unsound and page in self._streak):
                return
            try:
                await self._take_test()
                self._good()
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


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))


@cache
def render_test_page(longest_side: int) -> bytes:
    """As large as a real page, so that it asks as much of the server."""
    import numpy as np
    from PIL import Image, ImageDraw

    from pagemill.pdf.pixels import encode_png

    page = Image.new("L", (longest_side * 3 // 4, longest_side), "white")
    margin = longest_side // 12
    ImageDraw.Draw(page).multiline_text(
        (margin, 3 * margin), TEST_TEXT, font_size=max(8, longest_side // 50)
    )
    return encode_png(np.asarray(page))
