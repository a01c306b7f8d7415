"""The entry point: parse, run one command, and turn its end into an exit code."""

# PYTHON_ARGCOMPLETE_OK
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from pagemill.cli.arguments import Invocation, parse
from pagemill.common.home import NO_TELEMETRY
from pagemill.common.messages import printable_lines
from pagemill.errors import ExitCode, PagemillError


def main() -> NoReturn:
    if "_ARGCOMPLETE" in os.environ:
        from pagemill.cli import completion

        completion.answer()
    for stop in (
        signal.SIGINT,
        signal.SIGTERM,
    ):  # a script's background job inherits SIGINT ignored
        signal.signal(stop, signal.default_int_handler)
    sys.exit(run(sys.argv[1:]))


def run(arguments: Sequence[str]) -> ExitCode:
    os.environ.update(NO_TELEMETRY)
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # Arrow's own hoards memory
    try:
        return _dispatch(parse(arguments))
    except PagemillError as error:
        print(f"pagemill: {printable_lines(str(error))}", file=sys.stderr)
        return error.exit_code
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return ExitCode.INTERRUPTED
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return ExitCode.UNFINISHED


def _dispatch(call: Invocation) -> ExitCode:
    options, settings = call.options, call.settings
    match "status" if getattr(options, "stats", False) else call.command:
        case "convert" | "retry":
            from pagemill.cli import convert

            return convert.run(call)
        case "read":
            from pagemill.cli import read

            return read.run(call)
        case "status":
            from pagemill.cli import status

            return status.run(options.workspace, settings, as_json=getattr(options, "json", False))
        case "estimate":
            from pagemill.cli import estimate

            return estimate.run(call)
        case "completion":
            from pagemill.cli import completion

            return completion.print_script(options.shell)
        case "report":
            from pagemill.cli import report

            return report.run(options.workspace, settings, options.output)
        case "view":
            from pagemill.cli import view

            return view.run(call)
        case "export":
            from pagemill.cli import export

            return export.run(call)
        case "prune":
            from pagemill.cli import prune

            return prune.run(call)
        case "doctor":
            from pagemill.cli import doctor

            return doctor.run(options.workspace, settings, call.credentials, read=options.read)
    from pagemill.cli import server

    if call.command == "serve":
        return server.serve(
            workspace=options.workspace,
            inbox=options.inbox,
            cron=options.cron,
            alert_block=options.alert_block,
            settings=settings,
        )
    if call.command == "worker":
        return server.worker(settings=settings)
    return {"ui": server.ui, "env": server.env, "stop": server.stop}[call.command]()
