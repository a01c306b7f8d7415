"""One Prefect task for each page that goes to a model: under the gpu limit, and with retries."""

import logging
import time
from collections.abc import Callable
from typing import Any

from prefect import State, task
from prefect.cache_policies import NO_CACHE

from pagemill.engines.attempts import AttemptRunner, Attempts
from pagemill.errors import PageError
from pagemill.orchestration.quotes import quotes_withheld
from pagemill.orchestration.slots.manager import SlotManager
from pagemill.settings import Settings

log = logging.getLogger(__name__)

_GOING_OVER = (
    "A Prefect task for each page is holding the run back, so from here on each document has one. "
    "--task-per page keeps them."
)


def _deserves_retry(task: Any, task_run: Any, state: State[Any]) -> bool:
    return isinstance(state.data, PageError) and not state.data.final


@task(
    task_run_name="{attempts.page.title}",
    retry_condition_fn=_deserves_retry,
    cache_policy=NO_CACHE,
    persist_result=False,
)
async def infer_page(attempts: Attempts, task_started: Callable[[], None]) -> None:
    """Send the page to the model, and check the answer."""
    task_started()
    with quotes_withheld():
        if problem := await attempts.make():  # Prefect retries only on an exception
            raise PageError(problem, final=attempts.is_over)


def page_runner(slots: SlotManager | None, settings: Settings) -> AttemptRunner:
    """What makes a page's attempts: `infer_page`, or with a task per document no task.

    With `--slots per-task` the task carries the limit's tag. By default it does not, and each of
    its requests takes one of the slots that the run has leased from the same limit.
    """
    if not slots or settings.task_per == "document":
        return Attempts.make
    tagged = infer_page.with_options(tags=slots.tags, retries=settings.max_page_retries - 1)

    pace = slots.task_pace

    async def run(attempts: Attempts) -> None:
        if pace.is_limiting:
            await attempts.make()
            return
        async with slots.admit() as task_started:
            await tagged(attempts, task_started)
        if settings.task_per == "auto" and not (slots.per_task or pace.is_limiting):
            pace.page_ends(time.monotonic())
            if pace.is_limiting:
                log.info(_GOING_OVER)

    return run
