"""What earlier starts of `serve` were given, so that the same flags again undo no edit in the UI.

It is kept in a Prefect variable for each thing that they set up, and lapses with that thing's id.
"""

import hashlib
import json
from collections.abc import Mapping
from typing import Any, Self
from uuid import UUID

from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.actions import VariableCreate, VariableUpdate


class LastStart:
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
