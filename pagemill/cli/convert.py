"""`pagemill convert` and `pagemill retry`."""

import os
import sys

from pagemill.cli.arguments import Invocation
from pagemill.cli.display import Display
from pagemill.cli.summary import closing_lines
from pagemill.errors import ExitCode, PagemillError
from pagemill.orchestration.runner import Job


def run(call: Invocation) -> ExitCode:
    options = call.options
    if call.command == "retry":
        which = {"suspect": options.suspect, "outdated": options.outdated}
        job = Job.retry(options.workspace, call.settings, call.credentials, **which)
    else:
        job = Job.convert(options.workspace, options.pdfs or [], call.settings, call.credentials)
    progress = job.caller.progress
    try:
        with Display(progress, options.disk_logging) as display:
            summary = job.wait(display.refresh)
    except KeyboardInterrupt:
        print("Interrupted. The same command continues where this one stopped.", file=sys.stderr)
        sys.stderr.flush()
        if not job.has_ended(0):  # a thread that is stuck in I/O would hold up the exit
            os._exit(ExitCode.INTERRUPTED)
        return ExitCode.INTERRUPTED
    except PagemillError:
        if job.caller.summary:
            print(f"Stopped with {job.caller.summary.describe()}.")
        raise
    print(
        *closing_lines(summary, options.workspace, job.settings, progress.budget_reached),
        sep="\n",
    )
    return summary.exit_code
