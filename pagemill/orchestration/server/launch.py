"""Starts and stops the local server's process.

The launcher opens the port and takes the server's lock, and hands both to the new process. So the
address is known at once, two launchers cannot race, and early requests wait in the port's backlog.
"""

import errno
import fcntl
import os
import re
import secrets
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress

from pagemill.common import loopback
from pagemill.errors import SetupError
from pagemill.orchestration.server.state import Address, PrefectHome

# The server outlives the command that starts it, so it gets no credentials, and none of the user's
# Prefect settings, which would have it prune their own database. It keeps the other variables, by
# which job schedulers and CI runners find the processes to clean up.
_WITHHELD = re.compile(
    r"^(PREFECT|AWS|AZURE|GOOGLE|HF)_|KEY|TOKEN|SECRET|PASS|CREDENTIAL|AUTH|COOKIE|SESSION", re.I
)
STOP_SECONDS = 15


def ensure_running(
    folder: PrefectHome, pinned: Address | None = None, *, keep: bool = False
) -> Address:
    """The address of the folder's server, which is started if need be.

    `pinned` is an address that clients already use: the server then starts there or not at all.
    With `keep`, the server no longer stops for lack of use.
    """
    try:
        with folder.used(), folder.changing():
            address = pinned or folder.read_address()
            # Without its secret, a server is of no use to anyone.
            if not address or folder.server_pid() is None or folder.lifetime == "stopping":
                _end(folder)
                address = _start(folder, address, is_pinned=bool(pinned))
            if keep:
                folder.set_lifetime("kept")
            return address
    except OSError as error:
        raise SetupError(
            f"The local Prefect server cannot start in {folder.path}: {error}. Set PAGEMILL_HOME "
            "to a folder on a local disk, or PREFECT_API_URL to another server."
        ) from error


def is_running(folder: PrefectHome) -> bool:
    with folder.changing():
        return folder.server_pid() is not None


def stop(folder: PrefectHome) -> bool:
    """Whether there was a server to stop."""
    with folder.changing():
        return _end(folder)


def _start(folder: PrefectHome, address: Address | None, is_pinned: bool) -> Address:
    listener = loopback.listen(address.port) if address else None
    if address is None or listener is None:
        if address and is_pinned:
            raise OSError(errno.EADDRINUSE, f"another program took port {address.port}")
        # Whatever has the old port may have been sent the old secret.
        listener = loopback.listen_anywhere()
        address = Address(listener.getsockname()[1], f"pagemill:{secrets.token_urlsafe(24)}")
    with listener:
        folder.write_address(address)
        folder.set_lifetime(None)  # the new process may get the id of an old one
        _spawn(folder, listener)
    return address


def _end(folder: PrefectHome) -> bool:
    if folder.server_pid() is None:
        return False
    for how in (signal.SIGTERM, signal.SIGKILL):
        deadline = time.monotonic() + STOP_SECONDS
        signalled = False
        while time.monotonic() < deadline:
            pid = folder.server_pid()
            if pid is None:
                return True
            if pid and not signalled:
                with suppress(ProcessLookupError):
                    os.kill(pid, how)
                signalled = True
            time.sleep(0.05)
    raise SetupError(f"The local Prefect server (process {pid}) does not stop. End it by hand.")


def _environment() -> dict[str, str]:
    def has_login(name: str, value: str) -> bool:  # a proxy's is needed for notifications
        return bool(re.search(r"://[^/\s]+@", value)) and not name.lower().endswith("_proxy")

    return {k: v for k, v in os.environ.items() if not _WITHHELD.search(k) and not has_login(k, v)}


def _spawn(folder: PrefectHome, listener: socket.socket) -> None:
    with folder.open("server.lock") as lock, folder.open(folder.log.name) as log:
        fcntl.flock(lock, fcntl.LOCK_EX)
        lock.truncate(0)
        process = subprocess.Popen(
            [sys.executable, "-m", "pagemill.orchestration.server.main", str(listener.fileno())],
            cwd=folder.path,
            env=_environment(),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=(listener.fileno(), lock.fileno()),
            start_new_session=True,
        )
        lock.write(str(process.pid))
    threading.Thread(target=process.wait, name="prefect-server-reaper", daemon=True).start()
