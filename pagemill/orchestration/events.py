"""The Prefect event that tells a downstream flow which documents have changed."""

import asyncio
from collections.abc import Sequence
from typing import get_args

from prefect.events import emit_event

from pagemill.pipeline.run import Run
from pagemill.workspace import changes

CHANGED = "pagemill.workspace.changed"
_MOST_CHARACTERS = 100_000  # of names; Prefect refuses an event of more than 1.5 MB


async def announce_changes(run: Run) -> None:
    """One event for all changes since the last, so that a prune's or a killed run's are in it."""
    status = await asyncio.to_thread(changes.read_status, run.store)
    if status.changed <= status.announced:
        return
    news = await asyncio.to_thread(changes.read_since, run.store, status.announced)
    workspace = run.store.url
    emit_event(
        CHANGED,
        {"prefect.resource.id": f"pagemill.workspace.{workspace}"},
        payload={"workspace": workspace, "run": run.number, "since": status.announced}
        | describe(news),
    )
    await asyncio.to_thread(changes.mark_announced, run.store, run.number)


def describe(news: Sequence[changes.Change]) -> dict[str, object]:
    """The names by kind of change, as far as they fit, and how many there are in all."""
    kinds = get_args(changes.ChangeKind)
    names: dict[str, list[str]] = {kind: [] for kind in kinds}
    room = _MOST_CHARACTERS
    for change in news:
        if (room := room - len(change.source)) < 0:
            break
        names[change.change].append(change.source)
    counts = {kind: sum(change.change == kind for change in news) for kind in kinds}
    return {**names, "counts": counts, "complete": room >= 0}
