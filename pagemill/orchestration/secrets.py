"""Where a flow's secrets come from: its caller, then Secret blocks, then the environment."""

from typing import Any, cast

from prefect.blocks.system import Secret

from pagemill.config.credentials import Credentials
from pagemill.errors import SetupError
from pagemill.settings import Settings


async def load_credentials(settings: Settings, given: Credentials) -> Credentials:
    blocks = Credentials.of(
        await _load(settings.api_key_block),
        await _load(settings.password_block),
        second=await _load(settings.second_api_key_block),
    )
    return given | blocks | Credentials.from_environment()


async def _load(block: str | None) -> str | None:
    if not block:
        return None
    try:
        secret: Secret[str] = await cast(Any, Secret).aload(block)
        return str(secret.get())
    except ValueError:
        raise SetupError(
            f"Prefect has no Secret block named {block!r}. Create it on the UI's Blocks page."
        ) from None
