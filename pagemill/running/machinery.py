"""Starts and stops what a process needs in order to convert documents."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from pagemill.concurrency import Turnstile, in_background
from pagemill.engines.jobs import WORKER
from pagemill.engines.vlm.engine import Vlm
from pagemill.pdf.pool import Pool, usable_cores
from pagemill.running.converter import Converter
from pagemill.running.pages import Infer, PageReader, infer_directly
from pagemill.running.recorder import Recorder
from pagemill.running.run import Run
from pagemill.serving.fleet import NoSlots, Slots

_LEAST_AHEAD = 12
_RENDERERS_FOR_MODEL = 8  # enough for some 150 pages a second


@asynccontextmanager
async def machinery(
    run: Run, spool: Path, *, slots: Slots | None = None, infer: Infer = infer_directly
) -> AsyncIterator[Converter]:
    settings, recipe = run.settings, run.recipe
    vlm = (
        Vlm(recipe, settings, run.credentials.api_key, slots or NoSlots()) if recipe.model else None
    )
    cores = usable_cores()
    if vlm and not recipe.hybrid:
        cores = min(cores, _RENDERERS_FOR_MODEL)  # the rest are vLLM's
    recorder = Recorder(run.store, run.ledger, run.number, run.progress)
    async with AsyncExitStack() as stack:
        stack.push_async_callback(recorder.close)
        pool = await stack.enter_async_context(Pool(WORKER, settings.processes or cores, settings))

        def pages_ahead() -> int:
            """Enough to keep every process busy, and to fill the window's next step at once."""
            return max(_LEAST_AHEAD, 2 * pool.size, vlm.fleet.window // 4 if vlm else 0)

        converter = Converter(
            settings,
            run.credentials,
            recorder=recorder,
            reader=PageReader(recipe, pool, vlm, infer),
            pool=pool,
            ahead=Turnstile(pages_ahead),
            spool=spool,
            progress=run.progress,
            budget=run.budget,
        )
        stack.callback(converter.close)
        chores = [recorder.keep_syncing(), recorder.keep_sampling()]
        if vlm:
            chores.append(vlm.fleet.run())
            run.progress.traffic = lambda: vlm.fleet.traffic
        async with in_background(*chores):
            yield converter
