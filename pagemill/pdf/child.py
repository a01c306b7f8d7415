"""The child's side of the process pool: take a job, do it, answer, and never outlive the parent."""

import os
import pickle
import signal
import socket
import struct
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psutil

from pagemill.errors import PageError, PagemillError, SetupError

HEADER = struct.Struct("<Q")
OUT_OF_MEMORY = 86  # exit status

_helpers: set[int] = set()  # processes that work for the job in progress


def serve(handle: Callable[[Any], object]) -> None:
    channel, parent, memory_mb = map(int, sys.argv[1:])
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to act on
    busy = threading.Event()
    threading.Thread(target=_watch, args=(parent, memory_mb << 20, busy), daemon=True).start()
    with socket.socket(fileno=channel) as connection, connection.makefile("rb") as jobs:
        outcome: object = None  # the first message says that the imports went well
        while True:
            data = pickle.dumps(outcome, pickle.HIGHEST_PROTOCOL)
            connection.sendall(HEADER.pack(len(data)) + data)
            header = jobs.read(HEADER.size)
            if not header:
                os._exit(0)
            job = pickle.loads(jobs.read(*HEADER.unpack(header)))
            busy.set()
            try:
                outcome = handle(job)
            except PagemillError as error:
                outcome = error
            except ImportError as error:
                outcome = SetupError(f"A package that Pagemill needs does not load: {error}")
            except MemoryError:
                os._exit(OUT_OF_MEMORY)
            except Exception as error:  # one odd page must never end a run
                outcome = PageError(f"{type(error).__name__}: {error}")
            busy.clear()


@contextmanager
def counting_memory_of(pid: int) -> Iterator[None]:
    """What this process has started counts towards the job's limit."""
    _helpers.add(pid)
    try:
        yield
    finally:
        _helpers.discard(pid)


def _memory_of_helpers() -> int:
    total = 0
    for pid in list(_helpers):
        with suppress(psutil.Error):
            total += sum(each.memory_info().rss for each in psutil.Process(pid).children(True))
    return total


def _watch(parent: int, most_bytes: int, busy: threading.Event) -> None:
    """PDFium runs without the GIL, so this thread acts even while a page hangs inside it."""
    me = psutil.Process()
    while busy.wait():
        if os.getppid() != parent:
            os._exit(1)
        if me.memory_info().rss + _memory_of_helpers() > most_bytes:
            os._exit(OUT_OF_MEMORY)
        time.sleep(0.1)
