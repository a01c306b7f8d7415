"""One Prefect task for each page that goes to the model."""

from collections.abc import Callable
from typing import Any

from prefect import State, task
from prefect.cache_policies import NO_CACHE

from pagemill.errors import PageError
from pagemill.running.pages import Infer, InferencePage
from pagemill.settings import EngineSettings
from pagemill.tasks.slots import SlotManager


@task(task_run_name="{page.title}", cache_policy=NO_CACHE, persist_result=False)
async def infer_page(page: InferencePage, started: Callable[[], None]) -> None:
    """Request, check, checkpoint. A server's failures are waited out inside, and use no retry."""
    started()
    await page.attempt()


def with_slots(slots: SlotManager, settings: EngineSettings) -> Infer:
    configured = infer_page.with_options(
        tags=slots.tags, retries=settings.max_page_retries - 1, retry_condition_fn=_deserves_retry
    )
    return lambda page: slots.call(lambda started: configured(page, started))


def _deserves_retry(task: Any, task_run: Any, state: State[Any]) -> bool:
    return isinstance(state.data, PageError) and not state.data.final
