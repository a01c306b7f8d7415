"""A page process that does what a hostile page would make it do."""

import os
import time

from pagemill.pdf.child import serve


def handle(job):
    if job == "abort":
        os.abort()
    if job == "hang":
        time.sleep(600)
    if job == "work":
        for _ in range(10):  # one sleep would go on while the process is stopped
            time.sleep(0.05)
    if job == "balloon":
        hoard = [b"x" * (50 << 20) for _ in range(8)]
        time.sleep(len(hoard) * 60)
    if job == "raise":
        raise ValueError("odd page")
    return os.getpid()


serve(handle)
