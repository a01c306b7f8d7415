"""Prefect's in-memory message broker, less the work on each page's events that nobody wants.

A task run's three ordinary changes of state are always recorded as its states. Archiving them once
more as events would be two thirds of the database, and few automations look at task runs.
"""

from collections.abc import Callable
from typing import Any

from prefect.server.events import triggers
from prefect.server.utilities.messaging import Message, MessageHandler, memory
from prefect.server.utilities.messaging.memory import Publisher, ephemeral_subscription

__all__ = ["Consumer", "Publisher", "break_topic", "ephemeral_subscription"]

break_topic = memory.break_topic  # Prefect accepts no broker without it

ROUTINE = {f"prefect.task-run.{state}" for state in ("Pending", "Running", "Completed")}


def _is_routine(event: str) -> bool:
    return event in ROUTINE


def _is_unwatched(event: str) -> bool:
    # All of a task run's events or none: each waits for the one that it follows.
    return event.startswith("prefect.task-run.") and all(
        trigger.expect
        and all(name.startswith("prefect.flow-run.") for name in trigger.expect | trigger.after)
        for trigger in triggers.triggers.values()
    )


SKIPPED_BY: dict[str | None, Callable[[str], bool]] = {
    "event-persister": _is_routine,
    "reactive-triggers": _is_unwatched,
}


class Consumer(memory.Consumer):
    def __init__(self, topic: str, group: str | None = None, **options: Any) -> None:
        super().__init__(topic, **options)
        self._skips = SKIPPED_BY.get(group)

    async def run(self, handler: MessageHandler) -> None:
        async def unless_skipped(message: Message) -> None:
            if not (self._skips and self._skips(message.attributes.get("event", ""))):
                await handler(message)

        await super().run(unless_skipped)
