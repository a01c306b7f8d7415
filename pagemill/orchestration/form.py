"""A deployment's form: what its values mean, and messages that name its fields."""

import re
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ValidationError

from pagemill.errors import UsageError
from pagemill.orchestration import origin
from pagemill.orchestration.quotes import without_quotes
from pagemill.settings import Settings

_FIELDS = {
    **{name: name.replace("_", " ").title() for name in Settings.model_fields},
    **{name: name for name in ("pdfs", "suspect", "outdated")},
    "api_key": "Api Key Block",
    "password": "Password Block",
}
# A command in backticks is meant for a shell, and a file's name may hold two hyphens.
_FLAG = re.compile(r"`[^`]*`|(?<![^\s(])--([a-z][a-z-]*)(?![\w-]|\.\w)")


class Parameters(BaseModel):
    """Of either flow. If Prefect checked them, a bad one would end the run before it can say so."""

    workspace: str
    pdfs: list[str] = []
    settings: Settings | None = None
    suspect: bool = False
    outdated: bool = False


def in_form_words(message: str) -> str:
    def field(flag: re.Match[str]) -> str:
        title = _FIELDS.get((flag[1] or "").replace("-", "_"))
        return f'"{title}"' if title else flag[0]

    message = _FLAG.sub(field, message)
    return message.replace("the same command", "a retry").replace("The same command", "A retry")


def worded(message: str) -> str:
    """As Prefect is to show it: without quotes, and for a deployment with its form's words."""
    message = without_quotes(message)
    return in_form_words(message) if origin.current.get().is_deployed else message


def trimmed(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """The form's fields take line breaks, and a list may have blank items."""
    values = dict(parameters, workspace=parameters["workspace"].strip())
    if "pdfs" in values:
        lines = (line.strip() for item in values["pdfs"] for line in item.split("\n"))
        values["pdfs"] = [line for line in lines if line]
    if settings := values.get("settings"):
        values["settings"] = {
            name: value.strip() if isinstance(value, str) and name != "prompt" else value
            for name, value in settings.items()
        }
    return values


def overlaid(defaults: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """A deployment's parameters, with those of its schedule that are filled in.

    Prefect replaces `settings` whole, and its schedule dialog saves a null for each optional one.
    """
    values = {**defaults, **_filled(overrides)}
    if overrides.get("settings"):
        values["settings"] = (defaults.get("settings") or {}) | _filled(overrides["settings"])
    return values


def settings_of(values: Mapping[str, Any] | None) -> Settings:
    try:
        return Settings.restored(dict(values or {}))
    except ValidationError as invalid:
        raise _refusal(invalid) from None


def checked(values: Mapping[str, Any]) -> Parameters:
    try:
        return Parameters.model_validate(values)
    except ValidationError as invalid:
        raise _refusal(invalid) from None


def _refusal(invalid: ValidationError) -> UsageError:
    error = invalid.errors()[0]  # Pydantic's own text would repeat the value
    names = [part for part in error["loc"] if isinstance(part, str) and part != "settings"]
    where = f'"{_FIELDS.get(names[0], names[0])}"' if names else "The settings"
    return UsageError(f"{where}: {error['msg'].removeprefix('Value error, ')}.")


def _filled(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value not in (None, "", [])}
