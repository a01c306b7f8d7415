"""Child processes for work on pages.

PDFium is not thread-safe, and a hostile page can abort it, hang it or fill memory. So each job
runs in a child, and a child that fails is replaced at the cost of that job alone.
"""

import asyncio
import contextlib
import os
import pickle
import signal
import socket
import sys
import tempfile
from typing import Any

from pagemill.common import clock
from pagemill.common.concurrency import Permit, PrioritySemaphore
from pagemill.common.home import NO_TELEMETRY
from pagemill.config.credentials import SECRET_VARIABLES
from pagemill.errors import PagemillError, PageProcessError, SetupError
from pagemill.pdf.child import HEADER, OUT_OF_MEMORY
from pagemill.settings import Limits

_TRIES = 3  # a child may die through no fault of its page
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class _Died(Exception):
    pass


class Pool:
    """Runs jobs in up to `size` children, each of which runs `module`, started on demand.

    With `patience`, one child does all until jobs have waited for it that many seconds in sum.
    """

    def __init__(self, module: str, size: int, limits: Limits, patience: float = 0) -> None:
        self.size = size
        self._patience = patience
        self._limits = limits
        self._children = [_Child(module, limits.max_page_memory_mb) for _ in range(size)]
        self._idle = list(self._children)
        self._free = PrioritySemaphore(1 if patience else size)

    async def __aenter__(self) -> "Pool":
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.gather(*(child.end() for child in self._children))

    async def warm(self) -> None:
        """Starts the child that the first job will get. Only for a pool that is not yet in use."""
        with contextlib.suppress(_Died):  # that job will say why
            await self._idle[-1].start()

    async def run(self, job: object, *, urgent: bool = False) -> Any:
        """The job's result. Raises what it raised, or PageProcessError if it broke its child."""
        permit = await self._wait_for_child(urgent)
        child = self._idle.pop()  # the last one used has the file open already
        try:
            outcome = await self._run_on(child, job)
        finally:
            self._idle.append(child)
            permit.release()
        if isinstance(outcome, PagemillError):
            raise outcome
        return outcome

    async def _wait_for_child(self, urgent: bool) -> Permit:
        if self._free.size == self.size:
            return await self._free.acquire(priority=not urgent)
        loop = asyncio.get_running_loop()
        began, widening = loop.time(), loop.call_later(self._patience, self._free.resize, self.size)
        try:
            return await self._free.acquire(priority=not urgent)
        finally:
            widening.cancel()
            self._patience -= loop.time() - began
            if self._patience <= 0:
                self._free.resize(self.size)

    async def _run_on(self, child: "_Child", job: object) -> object:
        limits = self._limits
        for _ in range(_TRIES):
            try:
                await child.start()
                async with clock.timeout(limits.max_page_seconds):
                    return await child.ask(job)
            except _Died:
                status = await child.end(grace=2)
            except TimeoutError:
                await child.end()
                return PageProcessError(
                    f"it took more than {limits.max_page_seconds:g} s (--max-page-seconds)"
                )
            except BaseException:
                child.kill()  # its answer would reach the next job
                raise
            if status == OUT_OF_MEMORY:
                return PageProcessError(
                    f"it needed more than {limits.max_page_memory_mb} MB (--max-page-memory-mb)"
                )
        if child.complaint is not None:
            return SetupError(f"Pagemill's page process does not start:\n{child.complaint}")
        how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        return PageProcessError(f"the renderer crashed on it ({how})")


class _Child:
    def __init__(self, module: str, memory_mb: int) -> None:
        self._module = module
        self._memory_mb = memory_mb
        self._process: asyncio.subprocess.Process | None = None
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None
        self.complaint: str | None = None  # what it printed, if it failed to start

    async def start(self) -> None:
        if self._streams:
            return
        await self.end()
        environment = {k: v for k, v in os.environ.items() if not k.startswith(SECRET_VARIABLES)}
        ours, theirs = socket.socketpair()
        with theirs, tempfile.TemporaryFile() as output:
            self._streams = await asyncio.open_connection(sock=ours, limit=1 << 22)
            arguments = map(str, (theirs.fileno(), os.getpid(), self._memory_mb))
            self._process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", self._module, *arguments),
                pass_fds=[theirs.fileno()],
                env=environment | NO_TELEMETRY | _ONE_THREAD,
                stdin=asyncio.subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
            theirs.close()
            try:
                await self._receive()
                self.complaint = None
            except _Died:
                output.seek(0)
                self.complaint = output.read()[-2000:].decode(errors="replace")
                raise

    async def ask(self, job: object) -> object:
        assert self._streams
        data = pickle.dumps(job, pickle.HIGHEST_PROTOCOL)
        self._streams[1].write(HEADER.pack(len(data)) + data)
        return await self._receive()

    async def _receive(self) -> object:
        assert self._streams
        reader = self._streams[0]
        try:
            (size,) = HEADER.unpack(await reader.readexactly(HEADER.size))
            return pickle.loads(await reader.readexactly(size))
        except (asyncio.IncompleteReadError, ConnectionError):
            raise _Died from None

    def kill(self) -> None:
        if self._streams:
            self._streams[1].close()
            self._streams = None
        if self._process and self._process.returncode is None:
            # Not Process.kill, which may reap the child itself and so lose its exit status.
            with contextlib.suppress(ProcessLookupError):
                os.kill(self._process.pid, signal.SIGKILL)

    async def end(self, grace: float = 0) -> int:
        if self._process and grace:
            with contextlib.suppress(TimeoutError):
                async with clock.timeout(grace):
                    await self._process.wait()
        self.kill()
        return await self._process.wait() if self._process else 0
