"""Where vLLM finds a model: on the hub, in a folder, or in a copy of an S3 prefix."""

import asyncio
import hashlib
import logging
import os
from pathlib import Path

from pagemill import storage
from pagemill.common.home import home
from pagemill.errors import SetupError
from pagemill.serving.launcher import flags
from pagemill.serving.launcher.folder import locked
from pagemill.serving.launcher.program import running

log = logging.getLogger(__name__)

BLOCK_BYTES = 32 << 20
_DOWNLOAD = """
import sys, huggingface_hub
model, revision, cache = (argument or None for argument in sys.argv[1:])
huggingface_hub.snapshot_download(
    model, revision=revision, cache_dir=cache, allow_patterns=["*.safetensors", "*.json"]
)
"""


def check_name(model: str) -> None:
    if model.startswith(("/", ".", "~", "-")) and not os.path.exists(os.path.expanduser(model)):
        raise SetupError(f"There is no model folder {model}. Check --model.")


async def locate(model: str) -> str:
    """What to give `vllm serve` for this --model."""
    if storage.is_url(model):
        storage.refuse_credentials(model)
        url = storage.normalise(model).rstrip("/")
        copy = home("models", hashlib.sha256(url.encode()).hexdigest()[:16])
        async with locked(copy / "lock", "Waiting for another run to copy the model."):
            try:
                await _mirror(url, copy)
            except OSError as error:
                raise SetupError(
                    f"The model at {url} cannot be copied to {copy}: {storage.cause(error)}. "
                    "Check --model, the free space, and the credentials (such as AWS_PROFILE)."
                ) from error
        return str(copy / "model")
    return os.path.abspath(path) if os.path.exists(path := os.path.expanduser(model)) else model


async def download(source: str, python: str, wanted: flags.Flags) -> None:
    """Fetches a hub model's weights ahead of a vLLM that would time out while it fetched them.

    A failure is left for vLLM to meet again, since its log is what gets diagnosed.
    """
    if os.path.exists(source):
        return
    log.info(f"Downloading {source}, unless it is in the cache already.")
    options = [flags.value(wanted, flag) for flag in ("--revision", "--download-dir")]
    async with running([python, "-c", _DOWNLOAD, source, *options], cwd="/") as process:
        await process.communicate()


async def _mirror(url: str, copy: Path) -> None:
    """Fetches the files that are new or changed, and drops those that are gone."""
    store = storage.remote(url, None, None)
    files = await asyncio.to_thread(_files, store, url)
    for number, (name, entry) in enumerate(files.items(), 1):
        target, stamp = copy / "model" / name, copy / "stamps" / name
        version = f"{entry.size} {entry.stamp}"
        if target.exists() and stamp.exists() and stamp.read_text() == version:
            continue
        log.info(f"Copying {name} ({entry.size / 1e6:,.0f} MB, {number} of {len(files)}).")
        for folder in (target.parent, stamp.parent):
            folder.mkdir(parents=True, exist_ok=True)
        with store.open(entry.location) as source, (copy / "partial").open("wb") as partial:
            # A block at a time, since Ctrl-C cannot stop a thread.
            while block := await asyncio.to_thread(source.read, BLOCK_BYTES):
                await asyncio.to_thread(partial.write, block)
        (copy / "partial").replace(target)
        stamp.write_text(version)
    for path in (copy / "model").rglob("*"):
        if path.is_file() and str(path.relative_to(copy / "model")) not in files:
            path.unlink()


def _files(store: storage.Remote, url: str) -> dict[str, storage.FileInfo]:
    files = {}
    root = store.stat(url)
    for entry in store.walk(root, ()) if root.folder else [root]:
        if entry.error:
            raise entry.error
        name = entry.location.removeprefix(f"{url}/")
        if not {"", ".", ".."} & set(name.split("/")):  # such a key would lead out of the copy
            files[name] = entry
    if not files:
        raise OSError("it is not a folder of files")
    return files
