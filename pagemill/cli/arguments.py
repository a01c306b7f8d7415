"""From a command line, olmOCR's included, to a command with its settings and its secrets."""

import difflib
import itertools
import os
import re
import shlex
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pagemill.cli.parser import Parser, build_parser, candidate_parser
from pagemill.config.credentials import Credentials
from pagemill.config.loading import load_settings, suggestion
from pagemill.config.types import engine_choices
from pagemill.errors import UsageError
from pagemill.settings import Settings

_FLAG = re.compile(r"--?[A-Za-z][\w.-]*(?==|$)")


@dataclass(frozen=True)
class Invocation:
    command: str
    options: Namespace
    settings: Settings
    credentials: Credentials


def parse(arguments: Sequence[str]) -> Invocation:
    parser, commands = build_parser()
    if not arguments or arguments[0] in ("-h", "--help", "--version", "help"):
        parser.parse_args(["--version" if "--version" in arguments else "--help"])
    named = arguments[0] in commands
    name, rest = (arguments[0], arguments[1:]) if named else ("convert", arguments)
    command = commands[name]
    words = _with_hyphens(rest, command)
    options, unknown = _parse_known(
        words, command, needs_workspace=name not in ("doctor", "compare")
    )
    if name == "convert":
        if not named and options.pdfs is None and not _may_be_path(options.workspace):
            hint = suggestion(options.workspace, commands)
            if hint:
                raise UsageError(f"There is no command or workspace {options.workspace}.{hint}")
        if options.pdfs == []:
            raise UsageError("--pdfs names nothing. Leave it out to continue the workspace.")
    given, config = _settings_among(options), getattr(options, "config", None)
    settings = load_settings(given, config)
    if unknown:
        _check_meant_for_vllm(unknown, command, settings)
        settings = load_settings(given | {"vllm_args": [*settings.vllm_args, *unknown]}, config)
    secrets = getattr(options, "api_key", None), *(getattr(options, "password", None) or ())
    return Invocation(name, options, settings, Credentials.of(*secrets))


def parse_candidate(given: str, call: Invocation) -> Invocation:
    """`call`, with what one `--with` changes. Its first word may be an engine, server or model."""
    words, parser = _split(given, "--with"), candidate_parser()
    if not words:
        raise UsageError("--with names nothing. Give an engine, a server's URL or a model.")
    if not words[0].startswith("-"):
        is_server = re.match(r"https?://|[^/]+:\d+(?:/|$)", words[0])
        flag = (
            "--engine" if words[0] in engine_choices() else "--server" if is_server else "--model"
        )
        words = [flag, *words, *(["--engine=vlm"] if flag == "--model" else [])]
    prices = {key: value for key, value in vars(call.options).items() if key.startswith("price_")}
    options, unknown = parser.parse_known_args(_with_hyphens(words, parser), Namespace(**prices))
    if any(word.startswith(("--api-key", "--api_key")) for word in unknown):
        raise UsageError("A key does not go into --with. Set PAGEMILL_API_KEY_1, _2 and so on.")
    if unknown:
        raise UsageError(
            f"--with takes no {unknown[0]}. It takes the flags for engines and servers."
        )
    settings = load_settings(call.settings.saved() | _settings_among(options), options.config)
    return Invocation(call.command, options, settings, call.credentials)


def _settings_among(options: Namespace) -> dict[str, Any]:
    given = {key: value for key, value in vars(options).items() if key in Settings.model_fields}
    if "vllm_args" in given:
        given["vllm_args"] = [
            x for words in given["vllm_args"] for x in _split(words, "--vllm-args")
        ]
    return given


def _with_hyphens(arguments: Sequence[str], command: Parser) -> list[str]:
    """Turns the underscores in Pagemill's own flags into hyphens."""
    result: list[str] = []
    known = set(_flags(command))
    for argument in arguments:
        if result and result[-1] in ("--vllm-args", "--with"):  # its value looks like a flag
            result[-1] += f"={argument}"
            continue
        flag = found[0] if (found := _FLAG.match(argument)) else ""
        if flag.startswith("--beaker"):
            raise UsageError(
                f"{flag} is for the cluster of olmOCR's makers. To use several machines, run "
                "`pagemill worker` on each, and convert with --work-pool (docs/cluster.md)."
            )
        ours = flag.replace("_", "-")
        result.append(ours + argument[len(flag) :] if ours in known else argument)
    return result


def _parse_known(
    words: list[str], command: Parser, needs_workspace: bool
) -> tuple[Namespace, list[str]]:
    """Keeps the value of one of vLLM's flags from being taken for the workspace.

    Only vLLM knows which of its flags take a value. So a word after one is the workspace, unless
    the next word can be that, or none is needed and the word does not look like a path.
    """
    options, unknown = command.parse_known_args(words)
    workspace = getattr(options, "workspace", None)
    for at, (flag, word) in enumerate(itertools.pairwise(words)):
        if word == workspace and flag in unknown and _FLAG.fullmatch(flag):
            rest = words[at + 2 :]
            next_may_be_workspace = bool(rest) and not rest[0].startswith("-")
            if next_may_be_workspace or not (needs_workspace or _may_be_path(word)):
                joined = [*words[:at], f"{flag}={word}", *rest]
                return _parse_known(joined, command, needs_workspace)
    return options, unknown


def _check_meant_for_vllm(unknown: list[str], command: Parser, settings: Settings) -> None:
    """Unknown flags go to a vLLM that Pagemill starts, unless they look like typos."""
    flags = [found[0] for argument in unknown if (found := _FLAG.match(argument))]
    if not _FLAG.match(unknown[0]):
        inputs = "Inputs go after --pdfs" if "--pdfs" in _flags(command) else "It takes one at most"
        raise UsageError(
            f"One argument too many for `{command.prog}`. {inputs}, and a value with spaces "
            "needs quotes."
        )
    launches = False
    if "--vllm-args" in _flags(command) and not settings.server:
        from pagemill.engines.choice import wants_model

        launches = bool(settings.work_pool) or wants_model(settings)
    for flag in flags:
        hyphenated = f"--{flag.lstrip('-').replace('_', '-')}"
        similar = [ours for ours in _flags(command) if _is_typo(hyphenated, ours)]
        if similar or not launches:
            hint = suggestion(hyphenated, similar or _flags(command))
            hint = hint or (f" Did you mean {similar[0]}?" if similar else "")
            raise UsageError(f"There is no flag {flag}.{hint or f' See `{command.prog} --help`.'}")


def _is_typo(typed: str, ours: str) -> bool:
    """Abbreviated, which olmOCR allows, or transposed, or a letter or two off."""
    if typed.startswith(f"{ours}-"):  # vLLM has --data-parallel-size-local, for one
        return False
    if (len(typed) > 4 and ours.startswith(typed)) or sorted(typed) == sorted(ours):
        return True
    return difflib.SequenceMatcher(None, typed.lower(), ours).ratio() >= 0.86


def _flags(command: Parser) -> list[str]:
    return list(command._option_string_actions)


def _may_be_path(word: str) -> bool:
    return "/" in word or os.path.exists(word)


def _split(words: str, flag: str) -> list[str]:
    try:
        return shlex.split(words)
    except ValueError as error:
        raise UsageError(f"{flag}: {str(error).lower()}.") from None
