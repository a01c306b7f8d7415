"""The planned documents that are not in a batch yet."""

import asyncio
from collections import deque

from pagemill.pipeline.planning import Plan
from pagemill.pipeline.run import Run
from pagemill.workspace.manifests import Manifest, write_manifest

_MOST_BATCH_DOCUMENTS = 1000


class Backlog:
    def __init__(self, run: Run, plan: Plan) -> None:
        self.entries = deque(plan.entries)
        self._run, self._plan = run, plan

    async def next_batch(self, most: int = _MOST_BATCH_DOCUMENTS) -> Manifest | None:
        """Sized by the documents seen so far, since a listing does not give page counts."""
        run = self._run
        if not self.entries or run.progress.budget_reached:
            return None
        size = round(run.settings.pages_per_group / run.progress.pages_per_document)
        size = min(max(1, size), most, _MOST_BATCH_DOCUMENTS, len(self.entries))
        manifest = Manifest(
            run=run.number,
            number=next(run.batch_numbers),
            recipe=self._plan.recipe,
            settings=run.settings.saved(),
            entries=[self.entries.popleft() for _ in range(size)],
            redo=self._plan.redo,
            following=len(self.entries),
        )
        await asyncio.to_thread(write_manifest, run.store, manifest)
        return manifest
