import errno

import pytest

from pagemill.errors import DocumentError, SetupError
from pagemill.pipeline.context import AsyncFetcher
from pagemill.sources import Source
from pagemill.storage import RemoteError


class Failing:
    def __init__(self, code):
        self.code = code

    def fetch(self, source):
        raise DocumentError("cannot be read", lasting=False) from RemoteError(self.code, "no")


@pytest.mark.parametrize(
    ("code", "last"),
    [(errno.EPERM, SetupError), (errno.EAGAIN, SetupError), (errno.EACCES, DocumentError)],
)
async def test_only_a_store_that_fails_every_input_stops_the_run(code, last):
    fetcher = AsyncFetcher(Failing(code), threads=1)
    for expected in [DocumentError] * 19 + [last]:
        with pytest.raises(expected):
            await fetcher.fetch(Source("s3://bucket/a.pdf", "a.pdf"))
