"""The flags of `serve`, which change a deployment's form only where they name something anew."""

import hashlib
import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Self
from uuid import UUID

from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.actions import VariableCreate, VariableUpdate

from pagemill.common.messages import printable
from pagemill.orchestration.form import settings_of
from pagemill.settings import Settings

# Prefect's schedule dialog cannot be saved while a required parameter has no value.
PLACEHOLDERS: dict[str, Any] = {"workspace": "~/pagemill/workspace", "pdfs": ["~/pagemill/inbox"]}


@dataclass(frozen=True)
class Flags:
    """What the flags, the environment and the settings file of one `serve` name."""

    parameters: dict[str, Any] = field(default_factory=dict)
    settings: Settings = field(default_factory=Settings)
    among: Collection[str] = tuple(Settings.model_fields)  # the settings that a deployment takes

    @property
    def setting_names(self) -> set[str]:
        # With the limit among them, each run would undo an operator's live change to it.
        return self.settings.model_fields_set.intersection(self.among) - {"gpu_limit"}

    @property
    def values(self) -> dict[str, Any]:
        return self.parameters | self.settings.model_dump(mode="json", include=self.setting_names)

    def only(self, names: Collection[str]) -> "Flags":
        parameters = {name: value for name, value in self.parameters.items() if name in names}
        return Flags(parameters, self.settings, self.setting_names.intersection(names))

    def removed_from(self, stored: Mapping[str, Any]) -> dict[str, Any]:
        values = {name: value for name, value in stored.items() if name not in self.parameters}
        if settings := values.get("settings"):
            values["settings"] = {k: v for k, v in settings.items() if k not in self.setting_names}
        return values

    def applied_to(self, stored: Mapping[str, Any]) -> dict[str, Any]:
        values = self.removed_from(stored) | self.parameters
        if given := {k: v for k, v in self.settings.saved().items() if k in self.setting_names}:
            values["settings"] = (values.get("settings") or {}) | given
        return values

    def describe(self, before: Mapping[str, Any], after: Mapping[str, Any]) -> list[str]:
        """What has changed, and what has stayed although nothing names it anew."""
        old, new = _flat(before), _flat(after)
        changes = [
            f"{name}{f' from {old[name]}' if name in old else ''} to {new.get(name, 'its default')}"
            for name in {**old, **new}
            if old.get(name) != new.get(name)
        ]
        lines = [f"changes {'; '.join(changes)}"] if changes else []
        unnamed = new.keys() - self.setting_names - self.parameters.keys()
        if kept := [f"{name} {value}" for name, value in new.items() if name in unnamed]:
            lines.append(f"keeps {'; '.join(kept)}")
        return lines


def _flat(parameters: Mapping[str, Any]) -> dict[str, str]:
    """What somebody has chosen, as text."""
    values = {k: v for k, v in parameters.items() if k != "settings" and v != PLACEHOLDERS.get(k)}
    chosen = {name: value for name, value in values.items() if value}
    chosen |= settings_of(parameters.get("settings")).saved()
    return {name: printable(_text(value)) for name, value in chosen.items()}


def _text(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(_text, value))
    return value if isinstance(value, str) else json.dumps(value)


class EarlierFlags:
    """What earlier starts of `serve` were given, so that the same flags again undo no UI edit.

    It is kept in a Prefect variable for each thing that they set up, and lapses with its id.
    """

    def __init__(self, variable: str, stored: Mapping[str, Any] | None, id: UUID | None) -> None:
        self._variable, self._stored = variable, stored
        self.is_known = bool(stored and stored.get("id") == str(id))
        self._digests: dict[str, str] = stored["flags"] if stored and self.is_known else {}

    @classmethod
    async def read(cls, client: PrefectClient, thing: str, id: UUID | None) -> Self:
        name = f"pagemill-serve-{thing}"
        found = await client.read_variable_by_name(name)
        if not found:
            return cls(name, None, id)
        return cls(name, found.value if isinstance(found.value, dict) else {}, id)

    def changed(self, flags: Mapping[str, object]) -> set[str]:
        return {name for name, value in flags.items() if self._digests.get(name) != _digest(value)}

    async def record(self, client: PrefectClient, id: UUID, flags: Mapping[str, object]) -> None:
        """A flag that is left out once stays on record, since leaving it out changes nothing."""
        digests = self._digests | {name: _digest(value) for name, value in flags.items()}
        value: dict[str, Any] = {"id": str(id), "flags": digests}
        if self._stored is None:
            await client.create_variable(VariableCreate(name=self._variable, value=value))
        elif value != self._stored:
            await client.update_variable(VariableUpdate(name=self._variable, value=value))


def _digest(value: object) -> str:
    """A variable holds 5,000 characters, and a prompt may have more."""
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:12]
