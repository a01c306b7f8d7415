"""The values that a deployment's form starts with, of which `serve` changes only those it names."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from pagemill.common.messages import printable
from pagemill.orchestration.form import settings_of
from pagemill.settings import Settings

# Prefect's schedule dialog cannot be saved while a required parameter has no value.
PLACEHOLDERS: dict[str, Any] = {"workspace": "~/pagemill/workspace", "pdfs": ["~/pagemill/inbox"]}


@dataclass(frozen=True)
class Named:
    """What the flags, the environment and the settings file of one `serve` name."""

    parameters: dict[str, Any] = field(default_factory=dict)
    settings: Settings = field(default_factory=Settings)
    among: Collection[str] = tuple(Settings.model_fields)  # the settings that a deployment takes

    @property
    def setting_names(self) -> set[str]:
        # With the limit among them, each run would undo an operator's live change to it.
        return self.settings.model_fields_set.intersection(self.among) - {"gpu_limit"}

    @property
    def flags(self) -> dict[str, Any]:
        return self.parameters | self.settings.model_dump(mode="json", include=self.setting_names)

    def only(self, names: Collection[str]) -> "Named":
        parameters = {name: value for name, value in self.parameters.items() if name in names}
        return Named(parameters, self.settings, self.setting_names.intersection(names))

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
