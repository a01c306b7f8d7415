"""`pagemill convert` and `pagemill retry`."""

import os
import sys

from pagemill.cli.arguments import Invocation
from pagemill.cli.display import Display
from pagemill.cli.summary import closing_lines
from pagemill.errors import ExitCode, PagemillError
from pagemill.runner import Job
from pagemill.running.coordinator import for_conversion, for_retry


def run(call: Invocation) -> ExitCode:
    options = call.options
    if call.command == "retry":
        job = Job(
            for_retry(options.workspace, call.settings), call.credentials, suspect=options.suspect
        )
    else:
        inputs = options.pdfs or []
        job = Job(
            for_conversion(options.workspace, inputs, call.settings),
            call.credentials,
            inputs=inputs,
        )
    try:
        with Display(job.run.progress, options.disk_logging) as display:
            summary = job.wait(display.refresh)
    except KeyboardInterrupt:
        print("Interrupted. The same command continues where this one stopped.", file=sys.stderr)
        sys.stderr.flush()
        if not job.has_ended(0):  # a thread that is stuck in I/O would hold up the exit
            os._exit(ExitCode.INTERRUPTED)
        return ExitCode.INTERRUPTED
    except PagemillError:
        if job.run.summary:
            print(f"Stopped with {job.run.summary.describe()}.")
        raise
    print(
        *closing_lines(summary, options.workspace, job.run.settings, job.run.budget.reached),
        sep="\n",
    )
    return summary.exit_code
