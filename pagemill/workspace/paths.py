"""Where each document's Markdown goes, and where a user's edits to it are set aside."""

import hashlib
import itertools
import logging
import posixpath
import re
import unicodedata
from collections.abc import Iterable

from pagemill.sources.source import Kind, Source, kind_of
from pagemill.workspace.ledger import Entry, text_digest
from pagemill.workspace.store import Store

log = logging.getLogger(__name__)

ROOT = "markdown"
NAME_BYTES = 255
PATH_BYTES = 768  # S3 and macOS allow 1,024, and the workspace's own path needs some of that

_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_TAGS = re.compile(r"(?:~[0-9a-f]{8})+(?=\.md$)")
_SCHEME = re.compile(r"^\w+://")  # of a crawled URL
EDITED = "markdown-edited"


class MarkdownPaths:
    """Hands out olmOCR's path for a source or, if that is unfit, one with `~` and a short hash.

    Paths stay apart on a file system that ignores case and Unicode form, so that a workspace can
    be copied to one.
    """

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._files: set[str] = set()
        self._folders: set[str] = set()
        for path in taken:
            self._take(path)

    def __contains__(self, path: str) -> bool:
        return _key(path) in self._files

    def assign(self, source: Source) -> str:
        """A relative path that is not taken, and from now on is."""
        *folders, file = _parts(source) or ["document"]
        folder = ROOT
        for index, part in enumerate(folders):
            inner = self._free(folder, part, "", part)
            if len(inner.encode()) > PATH_BYTES - NAME_BYTES - 20:
                folder = self._free(folder, "~" + _digest("/".join(folders[index:])), "", part)
                break
            folder = inner
        # An Office file often lies beside its own PDF, which keeps the plain name.
        stem = file if kind_of(file) is Kind.OFFICE else posixpath.splitext(file)[0]
        path = self._free(folder, stem, ".md", source.location)
        self._take(path)
        return path

    def _free(self, folder: str, stem: str, suffix: str, identity: str) -> str:
        """A path for a file, or with no suffix for a folder, which may be shared."""
        name = stem + suffix
        for attempt in itertools.count():
            key = _key(f"{folder}/{name}")
            in_use = key in self._files or (suffix and key in self._folders)
            if not in_use and len(name.encode()) <= NAME_BYTES:
                break
            name = tagged(stem, suffix, identity + "+" * attempt)
        return f"{folder}/{name}"

    def _take(self, path: str) -> None:
        key = _key(path)
        self._files.add(key)
        while (key := key.rpartition("/")[0]) and key not in self._folders:
            self._folders.add(key)


def tagged(stem: str, suffix: str, identity: str) -> str:
    """A name with `~` and a hash of `identity`. The stem is cut as far as it must be to fit."""
    tag = f"~{_digest(identity)}{suffix}"
    return stem.encode()[: NAME_BYTES - len(tag.encode())].decode(errors="ignore") + tag


def untagged(path: str) -> str:
    return _TAGS.sub("", path)


def _parts(source: Source) -> list[str]:
    name = source.name
    if source.portfolio:
        *folders, file = _parts(source.portfolio) or ["portfolio"]
        inner = name.removeprefix(f"{source.portfolio.name}::")
        name = "/".join([*folders, posixpath.splitext(file)[0], inner])
    elif source.archive:
        archive = posixpath.basename(name.removesuffix(f"::{source.member}"))
        stem = posixpath.splitext(archive)[0].removesuffix(".tar").removesuffix(".warc")
        name = f"{stem}/{_SCHEME.sub('', source.member)}"
    elif name.startswith("s3://"):
        name = name.removeprefix("s3://").partition("/")[2]
    elif "://" in name:
        name = name.partition("://")[2]
    return [part for part in _CONTROL.sub("_", name).split("/") if part not in ("", ".", "..")]


def _key(path: str) -> str:
    if path.isascii():
        return path.lower()
    return unicodedata.normalize("NFD", unicodedata.normalize("NFD", path).casefold())


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def keep_edits(store: Store, entry: Entry, new_text: str = "") -> None:
    """Call it before the entry's Markdown is replaced with `new_text`, or deleted."""
    data = store.read(entry.markdown)
    if not data or data == new_text.encode():
        return
    if entry.result and entry.result.digest == text_digest(data.decode(errors="replace")):
        return
    path = EDITED + entry.markdown.removeprefix(ROOT)
    if store.read(path) not in (None, data):
        folder, name = posixpath.split(path)
        path = f"{folder}/{tagged(name[:-3], '.md', hashlib.sha256(data).hexdigest())}"
    store.write(path, data)
    log.warning("%s is not as Pagemill wrote it, and is kept as %s.", entry.markdown, path)
