"""One Prefect task for each page that goes to a model: under the gpu limit, and with retries."""

from typing import Any

from prefect import State, task
from prefect.cache_policies import NO_CACHE

from pagemill.errors import PageError
from pagemill.pipeline.pages import OpenPage
from pagemill.settings import Settings
from pagemill.tasks.quotes import quotes_withheld
from pagemill.tasks.slots import Admission, SlotManager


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


class GpuShare:
    """A run's part of the gpu limit, and the page task with the run's tag and retries.

    With `--slots per-task` the task carries the limit's tag. By default it does not, and each of
    its requests takes one of the slots that the run has leased from the same limit. So do those
    of `--task-per document`, under which a page is read and retried within its document's task.
    """

    def __init__(self, slots: SlotManager, settings: Settings) -> None:
        self.slots = slots
        self.task_per_page = settings.task_per == "page"
        self.infer_page = infer_page.with_options(
            tags=slots.tags, retries=settings.max_page_retries - 1
        )
