"""One Prefect task for each page that goes to a model: under the gpu limit, and with retries."""

from typing import Any

from prefect import State, task
from prefect.cache_policies import NO_CACHE

from pagemill.errors import PageError
from pagemill.orchestration.quotes import quotes_withheld
from pagemill.orchestration.slots import Admission, SlotManager
from pagemill.pipeline.pages import OpenPage
from pagemill.settings import Settings


def _deserves_retry(task: Any, task_run: Any, state: State[Any]) -> bool:
    """A bad answer does. A server's failures are waited out inside the attempt, and use none."""
    return isinstance(state.data, PageError) and not state.data.final


@task(
    task_run_name="{page.title}",
    retry_condition_fn=_deserves_retry,
    cache_policy=NO_CACHE,
    persist_result=False,
)
async def infer_page(page: OpenPage, admission: Admission) -> None:
    """Send the page to the model, check the answer, and save it as a checkpoint."""
    admission.task_started()
    with quotes_withheld():
        await page.attempt()


def under(slots: SlotManager, settings: Settings) -> Any:
    return infer_page.with_options(tags=slots.tags, retries=settings.max_page_retries - 1)
