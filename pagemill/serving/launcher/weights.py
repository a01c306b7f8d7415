"""Where vLLM finds a model: on the hub, in a folder, or in a copy of an S3 prefix."""

import asyncio
import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pagemill.errors import SetupError
from pagemill.home import home
from pagemill.serving.launcher.folder import locked


async def locate(model: str, say: Callable[[str], None]) -> str:
    """What to give `vllm serve` for this --model."""
    if "://" in model:
        copy = home("models", hashlib.sha256(model.rstrip("/").encode()).hexdigest()[:16])
        async with locked(copy / "lock", lambda: say("Waiting for another run to copy the model.")):
            return str(await _mirror(model, copy, say))
    if os.path.exists(path := os.path.expanduser(model)):
        return os.path.abspath(path)
    if model.startswith(("/", ".", "~", "-")):
        raise SetupError(f"There is no model folder {model}. Check --model.")
    return model


async def _mirror(url: str, copy: Path, say: Callable[[str], None]) -> Path:
    """Fetches the files that are new or changed, and drops those that are gone."""
    import fsspec

    try:
        store, root = fsspec.core.url_to_fs(url, skip_instance_cache=True)
        root = root.rstrip("/") + "/"
        listing = await asyncio.to_thread(store.find, root, detail=True)
        files = {key.removeprefix(root): key for key in listing if key.startswith(root)}
        files = {name: key for name, key in files.items() if _is_plain(name)}
        if not files:
            raise FileNotFoundError("it holds no files")
        for number, (name, key) in enumerate(files.items(), 1):
            target, stamp = copy / "model" / name, copy / "stamps" / name
            version = str(await asyncio.to_thread(store.ukey, key))
            if target.exists() and stamp.exists() and stamp.read_text() == version:
                continue
            say(f"Copying {name} ({listing[key]['size'] / 1e6:,.0f} MB, {number} of {len(files)}).")
            for folder in (target.parent, stamp.parent):
                folder.mkdir(parents=True, exist_ok=True)
            await _fetch(store, key, copy / "partial")
            (copy / "partial").replace(target)
            stamp.write_text(version)
    except Exception as error:  # each store has errors of its own
        raise SetupError(
            f"The model at {url} cannot be copied: {error}. Check --model, and the credentials "
            "in the environment (such as AWS_PROFILE)."
        ) from error
    for path in (copy / "model").rglob("*"):
        if path.is_file() and str(path.relative_to(copy / "model")) not in files:
            path.unlink()
    return copy / "model"


def _is_plain(name: str) -> bool:
    """Not a folder's marker, nor a key that would lead out of the copy."""
    return not {"", ".", ".."} & set(name.split("/"))


async def _fetch(store: Any, key: str, target: Path) -> None:
    if store.async_impl:
        # On the store's own loop, where Ctrl-C can cancel it, as it could not a thread.
        transfer = asyncio.run_coroutine_threadsafe(store._get_file(key, str(target)), store.loop)
        await asyncio.wrap_future(transfer)
    else:
        await asyncio.to_thread(store.get_file, key, str(target))
