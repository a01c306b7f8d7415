"""The library's messages, shown in the UI beside the flow run that caused them."""

import logging
import os
import re
from functools import partial
from typing import IO

from prefect.exceptions import MissingContextError, TerminationSignal
from prefect.logging import get_run_logger
from prefect.logging.handlers import PrefectConsoleHandler

from pagemill.errors import PagemillError
from pagemill.orchestration.form import worded

_ROUTINE_FOR_A_TASK = re.compile(
    r"Finished in state Completed|(Crash detected! |Finished in state Crashed\(.)"
    r"Execution was (cancelled by the runtime|aborted by a termination)"
)
_END_OF_A_CANCELLED_RUN = re.compile("Finished in state (Running|Cancel)")


class _ToFlowRun(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        try:
            get_run_logger().log(record.levelno, "%s", worded(record.getMessage()))
        except MissingContextError:
            return


def _is_informative(record: logging.LogRecord) -> bool:
    """Spares lines for each task that went well or ended with its run, and needless tracebacks."""
    if record.exc_info and isinstance(record.exc_info[1], PagemillError):
        record.exc_info = None
    return not _ROUTINE_FOR_A_TASK.match(str(record.msg))


def _is_no_repeated_cancellation(record: logging.LogRecord) -> bool:
    """Prefect logs "Flow run was cancelled", and then the same again as errors."""
    if record.exc_info and isinstance(record.exc_info[1], TerminationSignal):
        return record.name != "asyncio"
    return not _END_OF_A_CANCELLED_RUN.match(str(record.msg))


def _discard(output: IO[str]) -> None:
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), output.fileno())


def forward_logs() -> None:
    # A run prints into a pipe to its worker. If that dies, Rich would exit at the next message.
    for handler in logging.getLogger().handlers:
        if isinstance(handler, PrefectConsoleHandler):
            console = handler.console
            console.on_broken_pipe = partial(_discard, console.file)  # type: ignore[method-assign]
    logging.getLogger("prefect.task_runs").addFilter(_is_informative)
    for name in ("prefect.flow_runs", "asyncio"):
        logging.getLogger(name).addFilter(_is_no_repeated_cancellation)
    logger = logging.getLogger("pagemill")
    if not any(isinstance(handler, _ToFlowRun) for handler in logger.handlers):
        logger.addHandler(_ToFlowRun())
        logger.setLevel(logger.level or logging.INFO)
        logger.propagate = False  # Prefect's own logger prints it
