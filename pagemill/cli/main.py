"""The entry point: parse, run one command, and turn its end into an exit code."""

# PYTHON_ARGCOMPLETE_OK
import os
import signal
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import NoReturn

from pagemill.cli.arguments import Invocation, parse
from pagemill.common.home import NO_TELEMETRY
from pagemill.common.messages import printable_lines
from pagemill.errors import ExitCode, PagemillError

Command = Callable[[Invocation], ExitCode]

_SHARED_MODULES = {
    "retry": ("convert", "run"),
    **{name: ("service", name) for name in ("api", "mcp")},
    **{name: ("server", name) for name in ("ui", "env", "stop", "serve", "worker")},
}


def main() -> NoReturn:
    if "_ARGCOMPLETE" in os.environ:
        from pagemill.cli import completion

        completion.answer()
    # A script's background job inherits SIGINT ignored.
    for stop in (signal.SIGINT, signal.SIGTERM):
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
    """A command is `run` in the module of its name, unless it shares a module with others."""
    name = "status" if getattr(call.options, "stats", False) else call.command
    module, function = _SHARED_MODULES.get(name, (name, "run"))
    command: Command = getattr(import_module(f"pagemill.cli.{module}"), function)
    return command(call)
