"""Time in which a process was stopped, as by Ctrl-Z, counts toward no time-out."""

import asyncio
import os
import signal
import subprocess
import sys
import time

import pytest

from pagemill.common import clock

STOPPED = """
import asyncio, os, signal, time
from pagemill.common import clock

async def main():
    began, really_began = clock.now(), time.monotonic()
    os.kill(os.getpid(), signal.SIGSTOP)
    print(time.monotonic() - really_began - (clock.now() - began))

asyncio.run(main())
"""


def test_the_clock_stands_still_while_the_process_is_stopped():
    with subprocess.Popen([sys.executable, "-c", STOPPED], stdout=subprocess.PIPE) as child:
        os.waitpid(child.pid, os.WUNTRACED)
        time.sleep(1.5)
        child.send_signal(signal.SIGCONT)
        assert float(child.stdout.read()) > 0.9


async def test_a_time_out_follows_that_clock(monkeypatch):
    monkeypatch.setattr(clock, "now", lambda: 0)
    async with clock.timeout(0.01):
        await asyncio.sleep(0.1)
    with pytest.raises(TimeoutError):
        async with clock.timeout(0.01):
            monkeypatch.setattr(clock, "now", lambda: 1)
            await asyncio.Event().wait()
