"""Batches on other machines: a worker writes heartbeats, and the coordinator judges by them."""

import asyncio
import itertools
import socket
import threading
import uuid
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Literal

from pagemill.common.concurrency import in_background
from pagemill.errors import PagemillError, WorkspaceError, original
from pagemill.pipeline.run import Progress
from pagemill.serving.metrics import Traffic
from pagemill.workspace.batches import (
    HEARTBEAT_SECONDS,
    Heartbeat,
    Manifest,
    PermittedStore,
    Recalled,
    write_heartbeat,
)
from pagemill.workspace.ledger import Entry

SILENT_SECONDS = 30
STARTING_SECONDS = 60

Stage = Literal["queued", "taken", "failed", "gone"]
Verdict = Literal["wait", "finished", "fatal", "lost"]


@dataclass(eq=False)
class RemoteBatch:
    """A batch that was handed to a work pool."""

    manifest: Manifest
    # Earlier tries at its documents that finished no page. They may only have been slow to start.
    losses: int = 0
    key: str = field(default_factory=lambda: uuid.uuid4().hex)
    flow_run: str = ""
    stage: Stage = "queued"  # as Prefect last reported it
    message: str = ""
    heartbeat: Heartbeat = field(default_factory=Heartbeat)
    silence: float = 0

    def update(self, heartbeat: Heartbeat | None, elapsed: float, progress: Progress) -> None:
        if heartbeat and heartbeat != self.heartbeat:
            before, self.heartbeat, self.silence = self.heartbeat, heartbeat, 0
            progress.opened(
                heartbeat.pages_found - before.pages_found,
                heartbeat.documents_opened - before.documents_opened,
            )
            progress.documents_done += heartbeat.documents_done - before.documents_done
            progress.pages_done += heartbeat.pages_done - before.pages_done
            progress.tokens += heartbeat.tokens - before.tokens
        elif self.heartbeat.beat or self.stage != "queued":
            # A long gap is this machine's own stall or the store's, and not the worker's silence.
            self.silence += min(elapsed, 3 * HEARTBEAT_SECONDS)

    def discount_unfinished(self, progress: Progress) -> None:
        """Its unfinished documents will be opened, and counted, again."""
        heartbeat = self.heartbeat
        progress.opened(
            heartbeat.pages_done - heartbeat.pages_found,
            heartbeat.documents_done - heartbeat.documents_opened,
        )

    @property
    def verdict(self) -> Verdict:
        """The heartbeat counts before Prefect's state, since Prefect may have lost its database."""
        heartbeat = self.heartbeat
        if heartbeat.finished:
            return "finished"
        # A batch that fails before its first heartbeat cannot even reach the workspace.
        if heartbeat.error or (self.stage == "failed" and not heartbeat.beat):
            return "fatal"
        if self.stage in ("failed", "gone"):
            timeout = 3 * HEARTBEAT_SECONDS if heartbeat.beat else 0
        else:
            timeout = SILENT_SECONDS if heartbeat.beat else STARTING_SECONDS * (1 + self.losses)
        return "lost" if heartbeat.ended or self.silence > timeout else "wait"


def originals_and_copies(entries: Iterable[Entry]) -> tuple[list[Entry], list[Entry]]:
    """A copy has the ETag and size of an earlier object. Run later, it finds its pages done."""
    originals: list[Entry] = []
    copies: list[Entry] = []
    seen = set()
    for entry in entries:
        source = entry.source
        is_inside = source.archive or source.portfolio
        listed = source.stamp and "://" in source.location and not is_inside
        (copies if listed and (source.stamp, source.size) in seen else originals).append(entry)
        if listed:
            seen.add((source.stamp, source.size))
    return originals, copies


def total_traffic(batches: Iterable[RemoteBatch]) -> Traffic | None:
    """Windows add up. The server's gauges do not: each reading counts everyone's requests."""
    parts = [batch.heartbeat.traffic for batch in batches if batch.heartbeat.traffic]
    if not parts:
        return None
    return Traffic(
        window=sum(part.window for part in parts),
        in_flight=sum(part.in_flight for part in parts),
        running=max((part.running for part in parts if part.running is not None), default=None),
        waiting=max((part.waiting for part in parts if part.waiting is not None), default=None),
        down=max(part.down for part in parts),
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
