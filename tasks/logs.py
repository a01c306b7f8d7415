"""The library's messages, shown in the UI beside the flow run that caused them."""

import logging

from prefect.exceptions import MissingContextError
from prefect.logging import get_run_logger


class _ToFlowRun(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        try:
            get_run_logger().log(record.levelno, "%s", record.getMessage())
        except MissingContextError:
            return


def forward_logs() -> None:
    logger = logging.getLogger("pagemill")
    if not any(isinstance(handler, _ToFlowRun) for handler in logger.handlers):
        logger.addHandler(_ToFlowRun())
        logger.setLevel(logger.level or logging.INFO)
        logger.propagate = False  # Prefect's own logger prints it
