"""`pagemill read`: one document to standard output, and its doubts to standard error."""

import io
import json
import sys

from pagemill.api import background
from pagemill.api.reading import read_document
from pagemill.cli.arguments import Invocation
from pagemill.common.messages import printable
from pagemill.document.chunking import ChunkSize
from pagemill.document.frames import as_json, chunk_records
from pagemill.errors import ExitCode, SetupError, UsageError

_INCOMPLETE = ("fallback", "failed", "damage")  # the doubts that make a run's document `partial`


def run(call: Invocation) -> ExitCode:
    source = call.options.file
    if source == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise UsageError("Standard input is no file. Pipe one in, or name it.")
        # Unbuffered: a thread that waits in a buffered read would abort an interrupted exit.
        source = io.FileIO(sys.stdin.fileno(), closefd=False)
    size = ChunkSize.of(call.settings.chunk_size, call.settings.chunk_tokenizer)
    document = background.wait(read_document(source, call.settings, call.credentials))
    match call.options.format:
        case "markdown":
            output = document.text
        case "json":
            output = _line(as_json(document))
        case _:
            output = "".join(map(_line, chunk_records(document, size)))
    if sys.stdout.isatty() and not output.endswith("\n"):
        output += "\n"
    _write(output)
    doubts = document.doubts
    for line in dict.fromkeys(f"page {number}: {doubt.reason}" for number, doubt in doubts):
        print(printable(line), file=sys.stderr)
    is_incomplete = any(doubt.kind in _INCOMPLETE for _, doubt in doubts)
    return ExitCode.ATTENTION if is_incomplete else ExitCode.OK


def _write(output: str) -> None:
    """Through a buffer of its own: under PYTHONUNBUFFERED, a short write would pass unnoticed."""
    try:
        with open(sys.stdout.fileno(), "wb", closefd=False) as stream:
            stream.write(output.encode(errors="replace"))
    except BrokenPipeError:
        raise
    except OSError as error:
        raise SetupError(f"The output cannot be written: {error.strerror}.") from None


def _line(value: object) -> str:
    return json.dumps(value, ensure_ascii=False) + "\n"
