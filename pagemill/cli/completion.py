"""`pagemill completion`, and the answers to a shell that asks what may follow."""

import os

import argcomplete

from pagemill.cli.arguments import Invocation
from pagemill.cli.parser import build_parser
from pagemill.errors import ExitCode


def run(call: Invocation) -> ExitCode:
    print(argcomplete.shellcode(["pagemill"], shell=call.options.shell))
    return ExitCode.OK


def answer() -> None:
    """Ends the process."""
    parser, commands = build_parser()
    line = os.environ.get("COMP_LINE", "")[: int(os.environ.get("COMP_POINT", 0))]
    *typed, current = line.lstrip().split(" ")
    first = next(filter(None, typed[1:]), None)
    if first is None:
        # A workspace may come first too. Where no command fits, the shell offers files.
        argcomplete.autocomplete(parser, always_complete_options=current.startswith("-"))
    else:
        chosen = parser if first in commands else commands["convert"]
        argcomplete.autocomplete(chosen, always_complete_options=False)
