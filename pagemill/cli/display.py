"""A run's progress and messages: a live line on a terminal, and plain lines anywhere else."""

import logging
import os
import sys
import time
from contextlib import suppress

from rich.console import Console
from rich.live import Live
from rich.text import Text

from pagemill.common.messages import duration, printable_lines
from pagemill.errors import UsageError
from pagemill.pipeline.run import Progress

_PLAIN_SECONDS = 10
_BAR = 16


def describe(progress: Progress) -> str:
    about = "~" if progress.pages_are_estimated else ""
    parts = [f"{progress.pages_done:,}/{about}{progress.pages:,} pages"]
    if left := progress.seconds_left:
        parts.append(f"{progress.rate:.1f}/s, {duration(round(left))} left")
    if traffic := progress.traffic():
        if traffic.down:
            parts.append("server down" if not traffic.window else f"{traffic.down} down")
        if traffic.running is not None:
            parts.append(f"{traffic.running} running, {traffic.waiting} waiting")
        elif traffic.window:
            parts.append(f"{traffic.in_flight} in flight")
    parts.append(f"{progress.documents_done:,}/{progress.documents:,} documents")
    return " | ".join(parts)


class _EscapingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        # Indented, so that a line break in a file's name cannot pass for another entry.
        return printable_lines(super().format(record)).replace("\n", "\n  ")


class Display(logging.Handler):
    def __init__(self, progress: Progress, log_file: str | None) -> None:
        super().__init__()
        self._progress = progress
        self._live = Live(console=Console(stderr=True), auto_refresh=False, transient=True)
        self._logger = logging.getLogger("pagemill")
        self._handlers: list[logging.Handler] = [self]
        self._plain_at = time.monotonic()
        if log_file:
            try:
                file = logging.FileHandler(log_file, encoding="utf-8", errors="backslashreplace")
            except OSError as error:
                raise UsageError(f"Cannot log to {log_file}: {error.strerror}.") from None
            file.setFormatter(_EscapingFormatter("%(asctime)s %(levelname)s %(message)s"))
            self._handlers.append(file)

    def __enter__(self) -> "Display":
        # Prefect's own log lines would clutter the terminal. They still reach its UI.
        for name in ("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "PREFECT_INTERNAL_LOGGING_LEVEL"):
            os.environ.setdefault(name, "CRITICAL")
        self._logger.setLevel(logging.INFO)
        self._logger.propagate = False
        for handler in self._handlers:
            self._logger.addHandler(handler)
        if sys.stderr.isatty():
            self._live.start()
            self._live.console.show_cursor()  # a kill must not leave it hidden
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        self._to_file(describe(self._progress))
        if error:
            self._to_file("Interrupted." if isinstance(error, KeyboardInterrupt) else str(error))
        for handler in self._handlers:
            self._logger.removeHandler(handler)
        with suppress(OSError):
            self._live.stop()

    def emit(self, record: logging.LogRecord) -> None:
        _say(printable_lines(record.getMessage()))

    def refresh(self) -> None:
        progress = self._progress
        if not progress.documents_opened:
            return
        if self._live.is_started:
            filled = _BAR * progress.pages_done // max(progress.pages, progress.pages_done, 1)
            line = f"[{'#' * filled:<{_BAR}}] {describe(progress)}"
            line = line if len(line) < self._live.console.width else describe(progress)
            with suppress(OSError):
                self._live.update(Text(line, no_wrap=True), refresh=True)
        if time.monotonic() - self._plain_at >= _PLAIN_SECONDS:
            self._plain_at = time.monotonic()
            self._to_file(describe(progress))
            if not self._live.is_started:
                _say(f"{time.strftime('%H:%M:%S')} {describe(progress)}")

    def _to_file(self, message: str) -> None:
        for handler in self._handlers[1:]:
            handler.handle(logging.makeLogRecord({"msg": message, "levelname": "INFO"}))


def _say(text: str) -> None:
    with suppress(OSError):  # a closed terminal must not end the run
        print(text, file=sys.stderr, flush=True)
