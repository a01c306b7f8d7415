"""What the command line and the Python API share with the flow that they run.

A flow's parameters are stored in Prefect and must be small JSON, which secrets and live objects
cannot be. So these few things reach it through a context variable. A deployment has no caller.
"""

from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field

from pagemill.config.credentials import Credentials
from pagemill.pipeline.run import Progress
from pagemill.workspace.summary import Summary


@dataclass
class Caller:
    credentials: Credentials = field(default_factory=Credentials)
    more_inputs: Sequence[str] = ()  # those that do not fit in the flow's `pdfs`
    progress: Progress = field(default_factory=Progress)
    # How the run ended, which Prefect cannot pass on if its server fails at that moment.
    summary: Summary | None = None
    error: Exception | None = None


current: ContextVar[Caller | None] = ContextVar("caller", default=None)


def get() -> Caller:
    return current.get() or Caller()
