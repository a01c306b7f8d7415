"""Prefect's in-memory message broker, less the archiving of each page's routine events.

A task run's three ordinary state changes are recorded as its states, and automations see them.
Storing them once more as events would be two thirds of the database.
"""

from typing import Any

from prefect.server.utilities.messaging import Message, MessageHandler, memory
from prefect.server.utilities.messaging.memory import Publisher, ephemeral_subscription

__all__ = ["Consumer", "Publisher", "break_topic", "ephemeral_subscription"]

break_topic = memory.break_topic  # Prefect accepts no broker without it

ROUTINE = {f"prefect.task-run.{state}" for state in ("Pending", "Running", "Completed")}


class Consumer(memory.Consumer):
    def __init__(self, topic: str, group: str | None = None, **options: Any) -> None:
        super().__init__(topic, **options)
        self._archives = group == "event-persister"

    async def run(self, handler: MessageHandler) -> None:
        async def unless_routine(message: Message) -> None:
            if message.attributes.get("event") not in ROUTINE:
                await handler(message)

        await super().run(unless_routine if self._archives else handler)
