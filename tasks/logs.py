"""The library's messages, shown in the UI beside the flow run that caused them."""

import logging

from prefect.exceptions import MissingContextError
from prefect.logging import get_run_logger

from pagemill.errors import PagemillError


class _ToFlowRun(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        try:
            get_run_logger().log(record.levelno, "%s", record.getMessage())
        except MissingContextError:
            return


def _tells_something(record: logging.LogRecord) -> bool:
    """Spares a line for each page that went well, and a traceback for each bad input."""
    if record.exc_info and isinstance(record.exc_info[1], PagemillError):
        record.exc_info = None
    return not str(record.msg).startswith("Finished in state Completed")


def forward_logs() -> None:
    logging.getLogger("prefect.task_runs").addFilter(_tells_something)
    logger = logging.getLogger("pagemill")
    if not any(isinstance(handler, _ToFlowRun) for handler in logger.handlers):
        logger.addHandler(_ToFlowRun())
        logger.setLevel(logger.level or logging.INFO)
        logger.propagate = False  # Prefect's own logger prints it
