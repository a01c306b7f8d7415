"""Read an estimate's sample, under the same limit and through the same tasks as a conversion."""

import logging

from prefect import flow

from pagemill.common.concurrency import task_group
from pagemill.config.recipe import Recipe
from pagemill.engines.choice import choose_recipe
from pagemill.errors import DocumentError, original
from pagemill.orchestration.context import GpuShare
from pagemill.orchestration.journal import journal
from pagemill.orchestration.logs import forward_logs
from pagemill.orchestration.quotes import quotes_withheld
from pagemill.orchestration.slots import gpu_slots
from pagemill.pipeline.estimating.trial import Trial
from pagemill.pipeline.pages import OpenPage
from pagemill.serving.fleet import NoSlots
from pagemill.serving.launcher import expected_copies
from pagemill.tasks.convert_pdf import read_page

log = logging.getLogger(__name__)


async def read_with_model(trial: Trial) -> None:
    """The trial holds open files and secrets, so it is no parameter of the flow."""

    @flow(name="estimate", persist_result=False)
    async def estimate() -> None:
        """Read a sample of pages, to learn what the whole conversion would take."""
        forward_logs()
        async with journal() as notes:
            with quotes_withheld(), notes.in_flow_run():
                keys = trial.credentials.api_key, trial.credentials.second_key(trial.settings)
                recipe = await choose_recipe(trial.settings, *keys)
                copies = expected_copies(trial.settings)
                async with gpu_slots(trial.settings, notes, log.info, copies=copies) as slots:
                    await read_sample(trial, recipe, GpuShare(slots, trial.settings))

    try:
        await estimate()
    except Exception as error:
        raise original(error) from None


async def read_sample(trial: Trial, recipe: Recipe, gpu: GpuShare | None = None) -> None:
    """Without a model it starts no task, and so needs no Prefect server."""

    async def read(page: OpenPage) -> None:
        try:
            await read_page(page, gpu)
        except DocumentError:  # its file has changed since it was opened
            page.context.permit.release()

    async with (
        trial.reading(recipe, gpu.slots if gpu else NoSlots()) as readers,
        task_group() as group,
    ):
        async for page in trial.pages_to_read(readers):
            group.create_task(read(page))
