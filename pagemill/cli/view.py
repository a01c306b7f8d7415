"""`pagemill view`: it takes no lock, so it works during a run and without Prefect."""

import asyncio
import os
import sys
import tempfile
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pagemill.cli.arguments import Invocation
from pagemill.common.home import home
from pagemill.common.messages import printable
from pagemill.config.credentials import Credentials
from pagemill.errors import ExitCode
from pagemill.viewer.server import serving
from pagemill.workspace.runs import settings_for_reading
from pagemill.workspace.store import Store
from pagemill.workspace.version import require_workspace


def run(call: Invocation) -> ExitCode:
    store = Store(call.options.workspace, call.settings)
    require_workspace(store)
    asyncio.run(_serve(store, call))
    return ExitCode.INTERRUPTED


async def _serve(store: Store, call: Invocation) -> None:
    settings = settings_for_reading(store, call.settings)
    credentials = call.credentials | Credentials.from_environment()
    async with serving(store, settings, credentials, call.options.listen) as access:
        with _redirecting_file(access.address_with_secret) as file:
            if sys.stdout.isatty():
                print(f"{printable(store.url)} is at {access.address_with_secret}")
            else:  # this output may be going to a log
                print(f"{printable(store.url)} is at {access.address}")
                print(f"To sign in, open {file.as_uri()}, or the address in that file.")
            print("Ctrl-C stops the viewer.", flush=True)
            if sys.stdout.isatty() and _has_desktop() and not call.options.no_browser:
                threading.Thread(target=webbrowser.open, args=[file.as_uri()], daemon=True).start()
            await asyncio.Event().wait()


@contextmanager
def _redirecting_file(address: str) -> Iterator[Path]:
    """Every account can read a browser's arguments, but only this one can read the file."""
    with tempfile.NamedTemporaryFile("w", dir=home("viewer"), suffix=".html") as file:
        file.write(f'<!doctype html>\n<meta http-equiv="refresh" content="0; url={address}">\n')
        file.flush()
        yield Path(file.name)


def _has_desktop() -> bool:
    """Without one, `webbrowser` would start a text browser in this terminal."""
    signs = ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")
    return sys.platform == "darwin" or any(map(os.environ.get, signs))
