"""Secrets. They travel beside the settings, never in them, so that nothing records them."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pagemill.settings import Settings

API_KEY_VARIABLE = "PAGEMILL_API_KEY"
SECOND_API_KEY_VARIABLE = "PAGEMILL_SECOND_API_KEY"
PASSWORD_VARIABLE = "PAGEMILL_PASSWORD"
SERVICE_KEY_VARIABLE = "PAGEMILL_SERVICE_KEY"  # which the clients of `pagemill api` must send
_CREDENTIALS = API_KEY_VARIABLE, SECOND_API_KEY_VARIABLE, PASSWORD_VARIABLE
SECRET_VARIABLES = (*_CREDENTIALS, SERVICE_KEY_VARIABLE)  # and any name that begins with one


@dataclass(frozen=True)
class Credentials:
    api_key: str | None = field(default=None, repr=False)
    passwords: tuple[str, ...] = field(default=(), repr=False)
    second_api_key: str | None = field(default=None, repr=False)

    @classmethod
    def of(
        cls, api_key: str | None, *passwords: str | None, second: str | None = None
    ) -> "Credentials":
        # A key pasted from a file often ends in a newline, which no header may hold.
        api_key, second = ((key or "").strip() or None for key in (api_key, second))
        return cls(api_key, tuple(filter(None, passwords)), second)

    @classmethod
    def given(cls, api_key: str | None, password: str | Iterable[str] | None) -> "Credentials":
        """From the keywords of the Python functions."""
        return cls.of(api_key, *([password] if isinstance(password, str) else password or ()))

    @classmethod
    def from_environment(cls) -> "Credentials":
        api_key, second, password = map(os.environ.get, _CREDENTIALS)
        return cls.of(api_key, password, second=second)

    def __or__(self, other: "Credentials") -> "Credentials":
        return Credentials(
            self.api_key or other.api_key,
            self.passwords + other.passwords,
            self.second_api_key or other.second_api_key,
        )

    def second_key(self, settings: "Settings") -> str | None:
        """The first server's key never goes to another server."""
        same_server = set(settings.second_server) <= set(settings.server)
        return self.second_api_key or (self.api_key if same_server else None)
