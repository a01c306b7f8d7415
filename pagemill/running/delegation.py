"""A coordinator's decisions about batches on other machines. Nothing here does I/O."""

import uuid
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from pagemill.progress import Progress, Traffic
from pagemill.workspace.ledger import Entry
from pagemill.workspace.manifests import Manifest
from pagemill.workspace.permits import PULSE_SECONDS, Pulse

SILENT_SECONDS = 30
STARTING_SECONDS = 60

Stage = Literal["queued", "taken", "failed", "gone"]
Verdict = Literal["wait", "finished", "fatal", "lost"]


@dataclass(eq=False)
class Delegated:
    """A batch in the hands of a work pool."""

    manifest: Manifest
    losses: int = 0  # fruitless tries at its documents, which may only have been slow to start
    key: str = field(default_factory=lambda: uuid.uuid4().hex)
    flow_run: str = ""
    stage: Stage = "queued"  # as Prefect last had it
    message: str = ""
    pulse: Pulse = field(default_factory=Pulse)
    silence: float = 0

    def hear(self, pulse: Pulse | None, elapsed: float, progress: Progress) -> None:
        if pulse and pulse != self.pulse:
            before, self.pulse, self.silence = self.pulse, pulse, 0
            progress.opened(
                pulse.pages_found - before.pages_found,
                pulse.documents_opened - before.documents_opened,
            )
            progress.documents_done += pulse.documents_done - before.documents_done
            progress.pages_done += pulse.pages_done - before.pages_done
            progress.tokens += pulse.tokens - before.tokens
        elif self.pulse.beat or self.stage != "queued":
            # A long gap is this machine's own stall or the store's, and not the worker's silence.
            self.silence += min(elapsed, 3 * PULSE_SECONDS)

    def write_off(self, progress: Progress) -> None:
        """Its unfinished documents will be opened, and counted, again."""
        pulse = self.pulse
        progress.opened(
            pulse.pages_done - pulse.pages_found, pulse.documents_done - pulse.documents_opened
        )

    @property
    def verdict(self) -> Verdict:
        """A live pulse outranks Prefect, which may have lost its database or a few heartbeats."""
        pulse = self.pulse
        if pulse.finished:
            return "finished"
        # A batch that fails before its first pulse cannot even reach the workspace.
        if pulse.error or (self.stage == "failed" and not pulse.beat):
            return "fatal"
        if self.stage in ("failed", "gone"):
            patience = 3 * PULSE_SECONDS if pulse.beat else 0
        else:
            patience = SILENT_SECONDS if pulse.beat else STARTING_SECONDS * (1 + self.losses)
        return "lost" if pulse.ended or self.silence > patience else "wait"


def originals_and_copies(entries: Iterable[Entry]) -> tuple[list[Entry], list[Entry]]:
    """A copy has the ETag and size of an earlier object. Run later, it finds its pages done."""
    originals: list[Entry] = []
    copies: list[Entry] = []
    seen = set()
    for entry in entries:
        source = entry.source
        listed = source.stamp and "://" in source.location and not source.archive
        (copies if listed and (source.stamp, source.size) in seen else originals).append(entry)
        if listed:
            seen.add((source.stamp, source.size))
    return originals, copies


def total_traffic(batches: Iterable[Delegated]) -> Traffic | None:
    """Each worker has its own window, but the gauges that it reads count everyone's requests."""
    parts = [batch.pulse.traffic for batch in batches if batch.pulse.traffic]
    if not parts:
        return None
    return Traffic(
        window=sum(part.window for part in parts),
        in_flight=sum(part.in_flight for part in parts),
        running=max((part.running for part in parts if part.running is not None), default=None),
        waiting=max((part.waiting for part in parts if part.waiting is not None), default=None),
        down=max(part.down for part in parts),
    )
