"""A run inside somebody else's program leaves its environment and logging as it found them."""

import logging
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module

from pagemill.common.home import NO_TELEMETRY

_OURS = ("PREFECT_", "no_proxy", "NO_PROXY", *NO_TELEMETRY)


class _SavedEnvironment:
    """Runs in several threads may overlap: the first one in prepares, and the last one tidies."""

    lock = threading.Lock()
    guests = 0
    undo = ExitStack()


@contextmanager
def as_guest() -> Iterator[None]:
    with _SavedEnvironment.lock:
        if not _SavedEnvironment.guests:
            with ExitStack() as undo:
                undo.enter_context(_quiet_environment())
                undo.enter_context(_own_logger_kept())
                _import_prefect()
                _SavedEnvironment.undo = undo.pop_all()
        _SavedEnvironment.guests += 1
    try:
        yield
    finally:
        with _SavedEnvironment.lock:
            _SavedEnvironment.guests -= 1
            if not _SavedEnvironment.guests:
                _SavedEnvironment.undo.close()


@contextmanager
def _quiet_environment() -> Iterator[None]:
    before = {name: value for name, value in os.environ.items() if name.startswith(_OURS)}
    os.environ.update(NO_TELEMETRY)
    try:
        yield
    finally:
        for name in [name for name in os.environ if name.startswith(_OURS)]:
            if name not in before:
                del os.environ[name]
        os.environ.update(before)


@contextmanager
def _own_logger_kept() -> Iterator[None]:
    """A flow sends this logger's messages to Prefect instead."""
    logger = logging.getLogger("pagemill")
    handlers, level, propagate = logger.handlers.copy(), logger.level, logger.propagate
    try:
        yield
    finally:
        logger.handlers, logger.propagate = handlers, propagate
        logger.setLevel(level)


def _import_prefect() -> None:
    """Before the run names its server, which Prefect would else keep for the caller's own flows.

    The import also gives the root logger a console handler, after which `logging.basicConfig`
    would do nothing. Prefect's own logger takes that over, unless the caller has set up logging.
    """
    if "prefect.main" in sys.modules:
        return
    root, prefect = logging.getLogger(), logging.getLogger("prefect")
    handlers, level = root.handlers.copy(), root.level
    # Its `dictConfig` closes every handler on this list, and a log file would fall silent.
    known: list[object] = getattr(logging, "_handlerList", [])
    hidden, known[:] = known.copy(), []
    try:
        import_module("prefect.main")
    finally:
        known[:0] = hidden
    if not handlers:
        prefect.handlers, prefect.propagate = root.handlers, False
    root.handlers = handlers
    root.setLevel(level)
