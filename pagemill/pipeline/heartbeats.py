"""A worker's side of a batch: it writes heartbeats, and stops when its permit is revoked."""

import asyncio
import itertools
import socket
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from pagemill.common.concurrency import in_background
from pagemill.errors import PagemillError, WorkspaceError, original
from pagemill.pipeline.progress import Progress
from pagemill.workspace.permits import (
    HEARTBEAT_SECONDS,
    Heartbeat,
    PermittedStore,
    Recalled,
    write_heartbeat,
)


@asynccontextmanager
async def reporting(store: PermittedStore, progress: Progress) -> AsyncIterator[None]:
    """Ends the block with Recalled if the batch's permit is revoked."""
    beats, writing, over = itertools.count(1), threading.Lock(), False

    def report(*, ended: bool = False, finished: bool = False, error: str = "") -> None:
        nonlocal over
        with writing:  # a cancelled write goes on in its thread, and must not come last
            if over:
                return
            over = ended
            heartbeat = Heartbeat(
                host=socket.gethostname(),
                beat=next(beats),
                documents_opened=progress.documents_opened,
                documents_done=progress.documents_done,
                pages_found=progress.pages_found,
                pages_done=progress.pages_done,
                tokens=progress.tokens,
                traffic=None if ended else progress.traffic(),
                ended=ended,
                finished=finished,
                error=error,
            )
            write_heartbeat(store, store.batch, heartbeat)

    async def keep_reporting() -> None:
        while True:
            await asyncio.to_thread(report)
            await asyncio.to_thread(store.confirm)
            await asyncio.sleep(HEARTBEAT_SECONDS)

    try:
        async with in_background(keep_reporting()):
            yield
    except BaseException as error:
        cause = ""
        if isinstance(error, PagemillError) and not isinstance(error, Recalled):
            cause = str(original(error))
        with suppress(WorkspaceError):  # the first cause is the one to report
            await asyncio.to_thread(report, ended=True, error=cause)
        raise
    await asyncio.to_thread(report, ended=True, finished=True)
