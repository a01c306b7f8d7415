"""A prompt that comes as a file of the model's own repository."""

import os
from functools import cache
from pathlib import Path
from urllib.parse import quote

from pagemill.common.home import home
from pagemill.errors import SetupError


class NoPrompt(SetupError):
    """The profile needs its makers' prompt, and does not have it."""


@cache
def read_prompt(repository: str, name: str) -> str:
    """From a folder, or else from the Hugging Face Hub. It is kept, as a new one redoes all."""
    file = Path(repository).expanduser() / name
    if not file.is_file():
        file = home("prompts") / quote(f"{repository}/{name}", safe="")
    if not file.is_file():
        staged = file.with_name(f"{file.name}.{os.getpid()}")
        staged.write_bytes(_download(repository, name))
        staged.replace(file)
    return file.read_text(encoding="utf-8-sig").removesuffix("\n")


def _download(repository: str, name: str) -> bytes:
    import httpx

    hub = os.environ.get("HF_ENDPOINT") or "https://huggingface.co"
    token = os.environ.get("HF_TOKEN")
    url = f"{hub.rstrip('/')}/{quote(repository)}/resolve/main/{quote(name)}"
    headers = {"Authorization": f"Bearer {token.strip()}"} if token else {}
    try:
        return httpx.get(url, headers=headers, follow_redirects=True).raise_for_status().content
    except httpx.HTTPError as error:
        failed = isinstance(error, httpx.HTTPStatusError) and f"HTTP {error.response.status_code}"
        raise NoPrompt(
            f"The prompt {name} of {repository} cannot be downloaded "
            f"({failed or type(error).__name__}). Give its text with --prompt."
        ) from None
