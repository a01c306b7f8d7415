"""Secrets. They travel beside the settings, never in them, so that nothing records them."""

import os
from dataclasses import dataclass, field

API_KEY_VARIABLE = "PAGEMILL_API_KEY"
PASSWORD_VARIABLE = "PAGEMILL_PASSWORD"


@dataclass(frozen=True)
class Credentials:
    api_key: str | None = field(default=None, repr=False)
    passwords: tuple[str, ...] = field(default=(), repr=False)

    @classmethod
    def of(cls, api_key: str | None, *passwords: str | None) -> "Credentials":
        # A key pasted from a file often ends in a newline, which no header may hold.
        return cls((api_key or "").strip() or None, tuple(filter(None, passwords)))

    @classmethod
    def from_environment(cls) -> "Credentials":
        return cls.of(os.environ.get(API_KEY_VARIABLE), os.environ.get(PASSWORD_VARIABLE))

    def __or__(self, other: "Credentials") -> "Credentials":
        return Credentials(self.api_key or other.api_key, self.passwords + other.passwords)
