"""Settings from their three sources: a TOML file, then the environment, then the caller."""

import difflib
import os
import shlex
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, get_origin

from pydantic import ValidationError

from pagemill.errors import UsageError
from pagemill.settings import Settings

CONFIG_VARIABLE = "PAGEMILL_CONFIG"


def load_settings(given: Mapping[str, object], config: str | os.PathLike[str] | None) -> Settings:
    if unknown := [name for name in given if name not in Settings.model_fields]:
        raise UsageError(
            f"There is no setting {unknown[0]}.{suggestion(unknown[0], Settings.model_fields)}"
        )
    path = config or os.environ.get(CONFIG_VARIABLE)
    environment = _from_environment()
    given = {k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in given.items()}
    values = {**(_from_file(Path(path)) if path else {}), **environment, **given}
    for name in values.keys() & {"server", "second_server"}:
        values[name] = _urls(values[name])
    try:
        return Settings.model_validate(values)
    except ValidationError as invalid:
        # Pydantic's own text would repeat the value, which may hold a secret.
        error = invalid.errors()[0]
        problem = error["msg"].removeprefix("Value error, ")
        if not error["loc"]:
            raise UsageError(f"{problem.capitalize()}.") from None
        name = str(error["loc"][0])
        if name in given:
            where = flag_of(name)
        else:
            where = variable_of(name) if name in environment else f"{name} in {path}"
        raise UsageError(f"{where}: {problem[0].lower()}{problem[1:]}.") from None


def flag_of(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def flags_of(saved: Mapping[str, Any]) -> list[str]:
    """The arguments that give these saved settings."""
    flags = []
    for name, value in saved.items():
        if value is True:
            flags.append(flag_of(name))
        elif name == "vllm_args":
            flags.append(f"{flag_of(name)}={shlex.join(value)}")
        else:
            values = value if isinstance(value, list) else [value]
            flags += [f"{flag_of(name)}={one}" for one in values]
    return flags


def variable_of(name: str) -> str:
    return f"PAGEMILL_{name.upper()}"


def suggestion(word: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(word, list(known), n=1, cutoff=0.7)
    return f" Did you mean {close[0]}?" if close else ""


def _urls(value: object) -> object:
    """Several may stand in one text, with commas or spaces between them."""
    texts = [value] if isinstance(value, str) else value
    if not isinstance(texts, list | tuple) or not all(isinstance(text, str) for text in texts):
        return value
    return [url for text in texts for url in text.replace(",", " ").split()]


def _from_environment() -> dict[str, object]:
    found: dict[str, object] = {}
    for name, field in Settings.model_fields.items():
        if value := os.environ.get(variable_of(name), "").strip():
            try:
                found[name] = shlex.split(value) if get_origin(field.annotation) is list else value
            except ValueError as error:
                raise UsageError(f"{variable_of(name)}: {str(error).lower()}.") from None
    return found


def _from_file(path: Path) -> dict[str, object]:
    try:
        table = tomllib.loads(path.expanduser().read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UsageError(f"The settings file {path} cannot be read: {error.strerror}.") from None
    except ValueError as error:
        raise UsageError(f"The settings file {path} is not TOML in UTF-8: {error}.") from None
    found = {key.replace("-", "_"): value for key, value in table.items()}
    for name in found:
        if name in ("api_key", "second_api_key", "password"):
            raise UsageError(f"{path} must not hold a secret. Set {variable_of(name)} instead.")
        if name not in Settings.model_fields:
            raise UsageError(
                f"{path}: there is no setting {name}.{suggestion(name, Settings.model_fields)}"
            )
    return found
