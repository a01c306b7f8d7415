"""Finding a profile: by the model's name, by its own name, or in a user's TOML file."""

import io
import os
import tomllib
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from pagemill.config.recipe import Recipe
from pagemill.engines.vlm.profiles.profile import Profile
from pagemill.errors import UsageError
from pagemill.settings import EngineSettings

MAX_FILE_BYTES = 1 << 20


def find_profile(model: str, chosen: str | None = None, prompt: str | None = None) -> Profile:
    """The `chosen` built-in or TOML file, or else the profile that fits the model's name."""
    profile = _find(model, chosen)
    if profile.repository_prompt and os.path.isdir(model):
        profile = replace(profile, repository=model)
    return replace(profile, prompt=prompt) if prompt else profile


def _find(model: str, chosen: str | None) -> Profile:
    if not chosen:
        return msgspec.convert(_builtin()[_name_for(model)], Profile)
    if chosen.lower() in _builtin():
        return msgspec.convert(_builtin()[chosen.lower()], Profile)
    path = Path(chosen).expanduser()
    if path.suffix.lower() != ".toml" and not path.exists():
        raise UsageError(f"There is no profile {chosen!r}. Give a TOML file or one of {_names()}.")
    try:
        return _from_file(path)
    except OSError as error:
        raise UsageError(
            f"The profile {path} cannot be read: {error.strerror}: {error.filename}"
        ) from None
    except (ValueError, msgspec.ValidationError) as error:
        reason = str(error).replace("`$.", "`")
        raise UsageError(
            f"The profile {path} is not valid: {reason}. Its keys are listed in docs/models.md."
        ) from None


def profile_of(recipe: Recipe, settings: EngineSettings) -> Profile:
    """A recipe has only the profile's name, and the settings have the path of a user's own."""
    return find_profile(recipe.model, settings.profile or recipe.profile, settings.prompt)


@cache
def _builtin() -> dict[str, dict[str, Any]]:
    return {
        path.stem: {"name": path.stem} | tomllib.loads(_read(path))
        for path in sorted(Path(__file__).with_name("builtin").glob("*.toml"))
    }


def _names() -> str:
    return ", ".join(_builtin())


def _name_for(model: str) -> str:
    # The last match wins: in a path, the model's own folder comes after those that hold it.
    # Of two at one place the longer wins, as it names a version.
    matches = [
        (model.lower().rfind(part), len(part), name)
        for name, table in _builtin().items()
        for part in table.get("served_as", ())
        if part in model.lower()
    ]
    return max(matches)[-1] if matches else "generic"


def _from_file(path: Path) -> Profile:
    table = tomllib.loads(_read(path))
    base_name = str(table.pop("base", "generic")).lower()
    if base_name not in _builtin():
        raise ValueError(f"base must be one of {_names()}")
    if "prompt_file" in table:
        if "prompt" in table:
            raise ValueError("it has both prompt and prompt_file")
        prompt_file = path.parent / Path(str(table.pop("prompt_file"))).expanduser()
        table["prompt"] = _read(prompt_file).removesuffix("\n")
    base = _builtin()[base_name]
    if isinstance(table.get("request"), dict):
        table["request"] = base.get("request", {}) | table["request"]
    return msgspec.convert(base | {"name": path.name} | table, Profile)


def _read(path: Path) -> str:
    with path.open("rb") as file:
        data = file.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise ValueError(f"{path.name} is larger than {MAX_FILE_BYTES >> 20} MB")
    try:
        return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig").read()
    except UnicodeDecodeError:
        raise ValueError(f"{path.name} is not UTF-8 text; save it as UTF-8") from None
