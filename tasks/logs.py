"""The library's messages, shown in the UI beside the flow run that caused them."""

import logging
import re

from prefect.exceptions import MissingContextError, TerminationSignal
from prefect.logging import get_run_logger

from pagemill.errors import PagemillError
from pagemill.tasks.form import worded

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


def _tells_something(record: logging.LogRecord) -> bool:
    """Spares lines for each task that went well or ended with its run, and needless tracebacks."""
    if record.exc_info and isinstance(record.exc_info[1], PagemillError):
        record.exc_info = None
    return not _ROUTINE_FOR_A_TASK.match(str(record.msg))


def _is_no_cancellation(record: logging.LogRecord) -> bool:
    """Prefect logs "Flow run was cancelled", and then the same again as errors."""
    if record.exc_info and isinstance(record.exc_info[1], TerminationSignal):
        return record.name != "asyncio"
    return not _END_OF_A_CANCELLED_RUN.match(str(record.msg))


def forward_logs() -> None:
    logging.getLogger("prefect.task_runs").addFilter(_tells_something)
    for name in ("prefect.flow_runs", "asyncio"):
        logging.getLogger(name).addFilter(_is_no_cancellation)
    logger = logging.getLogger("pagemill")
    if not any(isinstance(handler, _ToFlowRun) for handler in logger.handlers):
        logger.addHandler(_ToFlowRun())
        logger.setLevel(logger.level or logging.INFO)
        logger.propagate = False  # Prefect's own logger prints it
