"""The commands and their flags. The flags for settings are made from the settings model."""

import argparse
import math
import types
from argparse import ArgumentTypeError
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, Literal, NoReturn, get_args, get_origin

from pagemill import __version__
from pagemill import settings as pieces
from pagemill.config.loading import flag_of
from pagemill.config.types import engine_choices
from pagemill.document.chunking import DEFAULT_CHUNK_SIZE, DEFAULT_CHUNK_TOKENS
from pagemill.errors import UsageError
from pagemill.viewer import VIEWER_PORT

_READING = (
    pieces.EngineSettings,
    pieces.ServerSettings,
    pieces.SecondStageSettings,
    pieces.SlotSettings,
    pieces.LaunchSettings,
)
PIECES: tuple[type[pieces.SettingsGroup], ...] = (
    *_READING,
    pieces.InputSettings,
    pieces.OutputSettings,
    pieces.ExportSettings,
    pieces.RunSettings,
    pieces.Limits,
)
_CHUNKING = "chunk_size", "chunk_tokenizer"
_SERVED = {*pieces.READ_SETTINGS} - {"pages", "pdf_profile", "pdf_endpoint_url"}
_SHORT = {
    "tensor_parallel_size": ["-tp"],
    "data_parallel_size": ["-dp"],
    "pipeline_parallel_size": ["-pp"],
}
_METAVARS = {
    "server": "URL",
    "second_server": "URL",
    "vllm_args": "ARGS",
    "pages": "RANGES",
    "chunk_tokenizer": "NAME",
    "ocr_languages": "CODES",
}
# Where `read` differs from a run.
_READ_HELP = {
    "engine": "vlm, cpu, or another package's. Default: the VLM with a server, and else the CPU.",
    "max_server_ready_timeout": (
        f"Seconds to wait for a server. Default: {pieces.READ_SERVER_WAIT_SECONDS}, or "
        f"{pieces.Settings.model_fields['max_server_ready_timeout'].default} to start vLLM."
    ),
    "pages": "Only these pages, such as 1-5,9.",
    "chunk_size": (
        f"Most characters or tokens in a chunk. Default: {DEFAULT_CHUNK_SIZE} characters, or "
        f"{DEFAULT_CHUNK_TOKENS} tokens."
    ),
    "chunk_tokenizer": "Count a chunk in this model's tokens: a Hub id, or a tokenizer.json.",
}
_EPILOG = """\
examples:
  pagemill read paper.pdf                                      one document, to standard output
  pagemill out --pdfs papers/                                  this machine's GPU, or its CPU
  pagemill out --pdfs 'scans/*.pdf' --server http://gpu:8000/v1
  pagemill convert --help                                      every flag

exit codes: 0 all done, 1 unfinished (the same command continues), 2 wrong usage,
3 finished with partial or failed inputs, 130 interrupted"""


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")


def build_parser() -> tuple[Parser, dict[str, Parser]]:
    """The parser, and that of each command."""
    parser = Parser(
        prog="pagemill",
        usage="pagemill [convert] WORKSPACE [--pdfs PATH ...] [flags]\n       pagemill COMMAND ...",
        description="Turn PDFs into clean Markdown, with a vision-language model or on the CPU.",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"pagemill {__version__}")
    group = parser.add_subparsers(dest="command", title="commands", metavar="", prog="pagemill")

    def command(name: str, summary: str, *, workspace: bool = False) -> Parser:
        usage = f"pagemill {name}{' WORKSPACE' if workspace else ''} [flags]"
        sub = group.add_parser(
            name, help=summary, description=summary, usage=usage, allow_abbrev=False
        )
        if workspace:
            sub.add_argument("workspace", metavar="WORKSPACE", help="A folder or an s3:// prefix.")
        return sub

    convert = command("convert", "Convert PDFs, or continue a conversion.", workspace=True)
    _add_inputs(convert)
    _add_running(convert)
    _add_olmocr_flags(convert)

    read = command("read", "Print one document's Markdown, with no workspace.")
    read.usage = "pagemill read FILE [flags]"
    read.add_argument("file", metavar="FILE", help="A path, a URL, or - for standard input.")
    formats, text = ("markdown", "json", "chunks"), "chunks are JSON Lines. Default: markdown."
    read.add_argument("--format", choices=formats, default="markdown", help=text)
    _add_secrets(read)
    _add_settings(read, PIECES, only={*pieces.READ_SETTINGS, *_CHUNKING}, helps=_READ_HELP)

    _add_service(command("api", "Serve uploads over HTTP, with an OpenAPI page."))

    mcp = command("mcp", "Serve the documents in some folders to an agent, over MCP.")
    mcp.usage = "pagemill mcp FOLDER ... [flags]"
    mcp.add_argument("folders", metavar="FOLDER", nargs="+", help="Nothing else can be read.")
    _add_secrets(mcp)
    _add_settings(mcp, PIECES, only=_SERVED, helps=_READ_HELP)

    status = command("status", "Show how far a workspace has come.", workspace=True)
    status.add_argument("--json", action="store_true", help="Print JSON instead of a table.")
    _add_settings(status, [pieces.OutputSettings])

    retry = command("retry", "Redo failed inputs, and failed and fallback pages.", workspace=True)
    retry.add_argument("--suspect", action="store_true", help="Redo suspect pages too.")
    text = "Instead, redo what an older Pagemill read or mended. No model is asked."
    retry.add_argument("--outdated", action="store_true", help=text)
    _add_running(retry)

    report = command("report", "Write report.html, with more pages than a run's.", workspace=True)
    report.add_argument("--output", metavar="FILE", help="Write it here instead.")
    _add(report, "password", action="append", help="No effect: it pictures no protected page.")
    reach = {"workspace_profile", "workspace_endpoint_url", "pdf_profile", "pdf_endpoint_url"}
    _add_settings(report, [pieces.InputSettings, pieces.OutputSettings], only=reach)

    view = command("view", "Browse documents beside their pages, in a browser.", workspace=True)
    text = f"Where to listen on 127.0.0.1. Default: {VIEWER_PORT}, or a free one if that is taken."
    view.add_argument("--port", dest="listen", type=_port, metavar="N", help=text)
    view.add_argument("--no-browser", action="store_true", help="Do not open a browser.")
    _add_password(view)
    _add_settings(view, [pieces.InputSettings, pieces.OutputSettings], only=reach)

    export = command("export", "Write further outputs. No model is asked.", workspace=True)
    export.usage = "pagemill export WORKSPACE KIND ... [flags]"
    text = "blocks, chunks, figures, docling, pdf, or one that another package adds."
    export.add_argument("kinds", metavar="KIND", nargs="+", help=text)
    text = "Instead, delete these exports, and leave them out of later runs."
    export.add_argument("--remove", action="store_true", help=text)
    _add_password(export)
    limits = {"max_file_mb", "max_image_megapixels", "max_page_seconds", "max_page_memory_mb"}
    own = {*_CHUNKING, "invalidate_digital_signatures", "ocr_languages", "processes"}
    _add_settings(export, PIECES, only=own | limits | reach)

    prune = command("prune", "Remove inputs that are gone from every output.", workspace=True)
    _add(prune, "dry_run", action="store_true", help="List them, and change nothing.")
    text = "What is missing below this folder was deleted, though its disk may seem to be away."
    _add(prune, "deleted", action="append", metavar="FOLDER", help=text)
    text = "Delete their checkpoints now, and not after a week."
    _add(prune, "purge", action="store_true", help=text)
    _add_settings(prune, [pieces.InputSettings, pieces.OutputSettings], only=reach)

    _add_estimating(command("estimate", "Estimate pages, tokens, time and cost from a sample."))

    compare = command("compare", "Compare engines or models on a sample of your pages.")
    compare.usage = "pagemill compare [WORKSPACE] --pdfs PATH ... --with WHAT --with WHAT [flags]"
    text = "Keeps the readings, for the viewer and for a later run."
    compare.add_argument("workspace", metavar="WORKSPACE", nargs="?", help=text)
    text = (
        "An engine, a server's URL or a model, then any flags and prices for it alone, in quotes."
    )
    compare.add_argument("--with", dest="candidates", action="append", metavar="WHAT", help=text)
    _add_estimating(compare)

    serve = command("serve", "Set up the deployments in Prefect, and run a worker for them.")
    serve.add_argument("--inbox", metavar="PATH", help="Convert what is new here, on a schedule.")
    serve.add_argument("--workspace", metavar="PATH", help="Where the inbox's results go.")
    serve.add_argument("--cron", metavar="SCHEDULE", help="When, such as '0 2 * * *'.")
    text = "A notification block, such as slack-webhook/ops, that is told of each new problem."
    serve.add_argument("--alert-block", metavar="TYPE/NAME", help=text)
    _add_settings(serve, PIECES)

    worker = command("worker", "Add this machine to a work pool.")
    _add_settings(worker, [pieces.RunSettings, pieces.SlotSettings], only={"work_pool", "gpu_tag"})

    doctor = command("doctor", "Check the GPUs, the servers and a workspace.")
    doctor.add_argument("workspace", metavar="WORKSPACE", nargs="?", help="One to check as well.")
    doctor.add_argument(
        "--read", action="store_true", help="Have the model read test pages, and print its rate."
    )
    _add_secrets(doctor)
    _add_settings(doctor, PIECES)

    command("ui", "Open Prefect's UI.")
    command("env", "Print the settings that let the prefect command reach the server.")
    command("stop", "Stop the local Prefect server.")
    completion = command("completion", "Print the script for a shell's tab completion.")
    completion.add_argument("shell", choices=("bash", "zsh", "fish"))
    return parser, group.choices


def _add_inputs(parser: Parser) -> None:
    parser.add_argument(
        "--pdfs",
        nargs="*",
        action="extend",
        metavar="PATH",
        help="PDFs, images, Office files, folders, globs, lists, archives, e-mails or WARC files, "
        "on disk or S3.",
    )


def _add_secrets(parser: Parser) -> None:
    _add(parser, "api_key", metavar="KEY", help="The server's key. Safer: PAGEMILL_API_KEY.")
    _add_password(parser)


def _add_password(parser: Parser) -> None:
    _add(
        parser,
        "password",
        action="append",
        help="A password for PDFs; may be repeated. Safer: PAGEMILL_PASSWORD.",
    )


def _add_settings(
    parser: Parser,
    models: Iterable[type[pieces.SettingsGroup]],
    only: set[str] | None = None,
    helps: Mapping[str, str] = {},
) -> None:
    parser.add_argument("--config", metavar="FILE", help="A TOML file of settings.")
    for model in models:
        group = parser.add_argument_group(model.__doc__)
        for name, field in model.model_fields.items():
            if only is None or name in only:
                default = f" Default: {field.default}." if field.default else ""
                text = helps.get(name, f"{field.description}{default}").replace("%", "%%")
                options = _options(name, field.annotation)
                _add(group, name, default=argparse.SUPPRESS, help=text, **options)


def _add_running(parser: Parser) -> None:
    _add_secrets(parser)
    _add(
        parser,
        "disk_logging",
        nargs="?",
        const="pagemill.log",
        metavar="FILE",
        help="Also write the messages to a file (pagemill.log).",
    )
    _add_settings(parser, PIECES)


def _add_service(parser: Parser) -> None:
    text = "Default: 127.0.0.1:4290. Any other host than loopback needs PAGEMILL_SERVICE_KEY."
    _add(parser, "listen", type=_address, default="127.0.0.1:4290", metavar="HOST:PORT", help=text)
    _add(parser, "jobs", metavar="FOLDER", help="Where jobs are kept. Default: in PAGEMILL_HOME.")
    for name, kind, default, text in (
        ("job_hours", float, 24, "How long a job's result is kept."),
        ("max_upload_mb", int, 256, "Size of an upload."),
        ("max_uploads", int, 64, "Uploads in progress at once. More get 429."),
    ):
        text = f"{text} Default: {default}."
        _add(parser, name, type=partial(_positive, kind), default=default, metavar="N", help=text)
    _add_secrets(parser)
    only = {*_SERVED, *_CHUNKING, "gpu_limit", "gpu_tag"}
    _add_settings(parser, PIECES, only=only, helps=_READ_HELP)


def _add_estimating(parser: Parser) -> None:
    _add_inputs(parser)
    text = "Pages to read: a share, such as 10%%, or a number. Default: 10%%, from 200 to 1,000."
    _add(parser, "sample", type=_sample_size, metavar="SIZE", help=text)
    text = "Most files to open, for their page counts. Default: 1000."
    _add(parser, "sample_files", type=_file_count, default=1000, metavar="N", help=text)
    _add_prices(parser)
    parser.add_argument("--json", action="store_true", help="Print JSON instead of a table.")
    _add_secrets(parser)
    _add_settings(parser, PIECES)


def _add_prices(parser: Parser) -> None:
    for name, text in (
        ("price_per_hour", "Price of the model servers for an hour."),
        ("price_input", "Price of a million input tokens."),
        ("price_output", "Price of a million output tokens."),
    ):
        _add(parser, name, type=_price, default=0.0, metavar="PRICE", help=text)


def candidate_parser() -> Parser:
    """For what follows `compare --with`."""
    parser = Parser(prog="pagemill compare", allow_abbrev=False, add_help=False)
    _add_prices(parser)
    _add_settings(parser, _READING)
    return parser


def _add_olmocr_flags(parser: Parser) -> None:
    group = parser.add_argument_group("For compatibility with olmOCR")
    _add(group, "stats", action="store_true", help="The same as `pagemill status`.")
    _add(group, "markdown", action="store_true", help="No effect: Markdown is always written.")
    _add(group, "target_anchor_text_len", type=int, metavar="N", help="No effect, as in olmOCR.")


def _add(group: argparse._ActionsContainer, name: str, **options: Any) -> None:
    group.add_argument(flag_of(name), *_SHORT.get(name, []), dest=name, **options)


def _options(name: str, kind: Any) -> dict[str, Any]:
    """Values stay text here: the settings model converts and checks them."""
    if get_origin(kind) is types.UnionType:
        kind = get_args(kind)[0]
    if kind is bool:
        return {"action": "store_true"}
    if get_origin(kind) is Literal:
        return {"choices": get_args(kind)}
    if name == "engine":
        return {"choices": engine_choices()}
    if name == "export":
        return {"metavar": "KIND", "nargs": "+", "action": "extend"}
    metavar = _METAVARS.get(name, "N" if kind in (int, float) else "TEXT")
    return {"metavar": metavar, "action": "append" if get_origin(kind) is list else "store"}


def _sample_size(text: str) -> float | int:
    """A float for a share, and an int for a number of pages."""
    text = text.strip()
    with suppress(ValueError):
        if text.isdigit() and int(text):
            return int(text)
        share = float(text[:-1]) / 100 if text.endswith("%") else float(text)
        if 0 < share <= 1:
            return share
    raise ArgumentTypeError(f"{text!r} is neither a share, such as 10%, nor a number of pages")


def _file_count(text: str) -> int:
    with suppress(ValueError):
        if int(text) >= 2:
            return int(text)
    raise ArgumentTypeError(f"{text!r} is not a whole number of 2 or more")


def _port(text: str) -> int:
    with suppress(ValueError):
        if 0 <= int(text) <= 65535:
            return int(text)
    raise ArgumentTypeError(f"{text!r} is not a port from 0 to 65535")


def _address(text: str) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    return host.strip("[]") or "127.0.0.1", _port(port)


def _positive(kind: type[float], text: str) -> float:
    with suppress(ValueError):
        if 0 < kind(text) < 10**6:
            return kind(text)
    raise ArgumentTypeError(f"{text!r} is not a number above 0 and below a million")


def _price(text: str) -> float:
    with suppress(ValueError):
        if 0 <= (value := float(text.strip().lstrip("$€£"))) < math.inf:
            return value
    raise ArgumentTypeError(f"{text!r} is not a price such as 2.50")
