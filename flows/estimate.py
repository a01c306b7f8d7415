"""Read an estimate's sample, under the same limit and through the same tasks as a conversion."""

from prefect import flow

from pagemill.config.recipe import Recipe
from pagemill.engines.choice import choose_recipe
from pagemill.errors import original
from pagemill.orchestration.journal import journal
from pagemill.orchestration.logs import forward_logs
from pagemill.orchestration.quotes import quotes_withheld
from pagemill.orchestration.slots.lifecycle import gpu_slots
from pagemill.pipeline.estimating.trial import Trial
from pagemill.tasks.infer_page import page_runner


async def read_with_model(trial: Trial, chosen: Recipe | None = None) -> None:
    """The trial holds open files and secrets, so it is no parameter of the flow."""

    @flow(name="estimate", persist_result=False)
    async def estimate() -> None:
        """Read a sample of pages, to learn what the whole conversion would take."""
        forward_logs()
        async with journal() as notes:
            with quotes_withheld(), notes.in_flow_run():
                keys = trial.credentials.api_key, trial.credentials.second_key(trial.settings)
                recipe = chosen or await choose_recipe(trial.settings, *keys)
                async with gpu_slots(trial.settings, notes) as slots:
                    await trial.read(recipe, slots, page_runner(slots, trial.settings))

    try:
        await estimate()
    except Exception as error:
        raise original(error) from None
