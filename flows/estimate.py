"""Send an estimate's sample to the model, under the same limit and tasks as a conversion."""

import logging

from prefect import flow

from pagemill.engines.choice import choose_recipe
from pagemill.estimating.trial import Trial
from pagemill.tasks.infer_page import with_slots
from pagemill.tasks.journal import journal
from pagemill.tasks.logs import forward_logs
from pagemill.tasks.mill import noted
from pagemill.tasks.secrets import load_credentials
from pagemill.tasks.slots import gpu_slots

log = logging.getLogger(__name__)


async def read_sample(trial: Trial) -> None:
    """The trial holds open files and secrets, so it is no parameter of the flow."""

    @flow(name="estimate", persist_result=False)
    async def estimate() -> None:
        """Read a sample of pages, to learn what the whole conversion would take."""
        forward_logs()
        async with journal() as notes:
            with noted(notes):
                recipe = await choose_recipe(trial.settings, trial.credentials.api_key)
                async with gpu_slots(trial.settings, notes, log.info) as slots:
                    await trial.read(recipe, slots, with_slots(slots, trial.settings))

    await estimate()


async def unlock(trial: Trial) -> None:
    """Add what the Secret blocks hold."""
    trial.credentials |= await load_credentials(trial.settings)
