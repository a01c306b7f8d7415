"""Checkpoints that a remote workspace does not have yet, kept on this machine's disk.

Each is a file, deleted once it is uploaded. What a run leaves behind, through a kill or an outage
of the store, is uploaded by this machine's next run on the same workspace.
"""

import hashlib
import logging
import time
import uuid
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, unquote

from pagemill.common.home import home
from pagemill.common.messages import plural
from pagemill.workspace.segments import new_name
from pagemill.workspace.store import Store

log = logging.getLogger(__name__)

_KEEP_SECONDS = 30 * 24 * 3600


class Outbox:
    def __init__(self, store: Store) -> None:
        self._store, self._folder = store, home("outbox")
        self._prefix = hashlib.sha256(store.identity.encode()).hexdigest()[:16]

    def keep(self, folder: str, data: bytes) -> Path:
        """Saves records that belong in this folder of the workspace."""
        path = self._folder / f"{self._prefix}.{uuid.uuid4().hex}.{quote(folder, safe='')}"
        with suppress(OSError):  # with a full disk, they can still be uploaded from memory
            path.write_bytes(data)
        return path

    def discard(self, paths: Iterable[Path]) -> None:
        for path in paths:
            with suppress(OSError):
                path.unlink()

    def upload_leftovers(self) -> None:
        """A running process's files go too, as a second copy of a record is harmless."""
        by_folder: defaultdict[str, dict[Path, bytes]] = defaultdict(dict)
        for path in self._folder.iterdir():
            with suppress(FileNotFoundError):
                if path.name.startswith(self._prefix):
                    by_folder[unquote(path.name.split(".", 2)[2])][path] = path.read_bytes()
                elif time.time() - path.stat().st_mtime > _KEEP_SECONDS:
                    path.unlink()
        for folder, files in by_folder.items():
            self._store.write(new_name(folder), b"\n".join(files.values()))
            self.discard(files)
        if count := sum(map(len, by_folder.values())):
            log.info("Uploaded %s that had been kept on this machine.", plural(count, "page"))
