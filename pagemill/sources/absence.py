"""Tells an input that was deleted from one whose disk or store is away.

"No such file" proves nothing alone: an unmounted disk says so of every file. So a run notes the
folders that it was given, and the mount points above its inputs. A file is gone only if each of
those above it is still what it was.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import msgspec

from pagemill.errors import SetupError
from pagemill.settings import Settings
from pagemill.sources.discovery import relist
from pagemill.sources.source import Source, bare_name, escape, is_missing, storage_of, unescape
from pagemill.storage import cause, is_url, lies_in
from pagemill.storage.disk import Disk, native
from pagemill.workspace.store import Store

_FOLDERS = "state/folders.json"
_UNLISTED_SCHEMES = ("s3", "http", "https")  # a folder there is no more than its files' names


class KnownFolder(msgspec.Struct, frozen=True, omit_defaults=True):
    inode: int | None = None  # None if it has only been seen missing or empty
    is_mount: bool = False
    is_searched: bool = False  # it was named for what is below it, and not as one file's place


class Absence(NamedTuple):
    """An input that is not where it was. With no `doubt`, it has been deleted or renamed."""

    doubt: str = ""
    place: str = ""  # the folder or store that the doubt is about


def note_folders(
    store: Store, inputs: Iterable[str], locations: Iterable[str], unseen: Iterable[str] = ()
) -> None:
    """A folder that is first seen empty is not vouched for, since its disk may be away.

    `unseen` has the converted inputs that this run did not find. They matter while nothing is
    noted, as in a format 1 workspace: any bare folder above them may be a mount point.
    """
    known, is_mount = _read_folders(store), _mount_test()
    named = {_named_folder(name) for name in inputs if name and not is_url(name)}
    searched = {folder for folder, is_searched in named if is_searched}
    given = {folder for folder, _ in named}
    inherited = set() if known else _with_all_above(_parents(unseen))
    bare = {folder for folder in inherited if _doubt(folder, None, is_mount)}
    mounts = set(filter(is_mount, _with_all_above(given | _parents(locations)) | inherited))
    found = known | {escape(at): KnownFolder() for at in bare if os.path.dirname(at) not in bare}
    awaited = {unescape(at) for at, folder in known.items() if folder.inode is None}
    for folder in given | mounts | awaited:
        with suppress(OSError):
            old = known.get(escape(folder))
            if not _doubt(folder, old, is_mount):
                is_searched = folder in searched or bool(old and old.is_searched)
                inode = os.stat(folder).st_ino
                found[escape(folder)] = KnownFolder(inode, folder in mounts, is_searched)
    if found != known:
        store.write_json(_FOLDERS, found)


class AbsenceCheck:
    """Thread-safe. It looks at each folder and store once, so make a new one for each job."""

    def __init__(self, store: Store, settings: Settings, deleted: Sequence[str] = ()) -> None:
        """The user vouches that whatever is missing below the `deleted` folders is gone."""
        self._settings, self._disk = settings, Disk()
        self._folders = _read_folders(store)
        self._deleted = {
            escape(name.rstrip("/") if is_url(name) else os.path.realpath(name)) for name in deleted
        }
        is_mount = _mount_test()
        self._folder_doubt = cache(lambda at: _doubt(unescape(at), self._folders.get(at), is_mount))
        self._last_offsets: dict[str, int] = {}  # by archive
        self._store_doubt = cache(self._ask_store)

    def __call__(self, source: Source, *, has_text: bool) -> Absence | None:
        """None if the input is there."""
        outer, location = source.outermost, source.file_location
        is_vouched = lies_in(location, self._deleted) or not (source.was_found or has_text)
        if is_url(location) and not is_vouched:
            root = _remote_root(location)
            if doubt := self._store_doubt(root):
                return Absence(doubt, root)
        file = storage_of(location, self._settings, self._disk).stat(unescape(location))
        if not file.error:
            is_repacked = outer.archive and file.stamp != outer.stamp
            return self._in_archive(outer, file.stamp, is_vouched) if is_repacked else None
        folder = location.rpartition("/")[0]
        if not is_missing(file.error):
            return Absence(escape(f"cannot be read: {cause(file.error)}"), folder)
        if is_vouched:
            return Absence()
        if not source.was_found:
            return Absence("has never been seen to hold these files", folder)
        return Absence() if is_url(location) else self._on_disk(location)

    def _in_archive(self, member: Source, stamp: str, is_vouched: bool) -> Absence | None:
        try:
            members = relist(member.archive, stamp, self._settings)
        except SetupError:
            return None
        if member.location in members or member.archive in members:  # there, or it is damaged
            return None
        # Part of a plain tarball or a WARC file is a sound archive too, and so are mere zeros.
        has_checked_end = not bare_name(member.archive).endswith((".tar", ".warc", ".warc.gz"))
        if member.archive not in self._last_offsets:
            offsets = (each.offset for each in members.values())
            self._last_offsets[member.archive] = max(offsets, default=-1)
        reaches_it = self._last_offsets[member.archive] >= member.offset
        if is_vouched or reaches_it or (has_checked_end and members):
            return Absence()
        return Absence("ends before them, as it would while being copied", member.archive)

    def _on_disk(self, location: str) -> Absence:
        parent = os.path.dirname(location)
        if os.path.islink(native(unescape(location))):
            return Absence("has links to files that are away", parent)
        known = [folder for folder in _upwards(parent) if folder in self._folders]
        is_in_named_folder = any(self._folders[folder].is_searched for folder in known)
        for folder in reversed(known if is_in_named_folder else [parent, *known]):
            if doubt := self._folder_doubt(folder):
                return Absence(doubt, folder)
        return Absence()

    def _ask_store(self, root: str) -> str:
        error = storage_of(root, self._settings, self._disk).stat(unescape(root)).error
        return escape(f"cannot be read: {cause(error)}") if error else ""


def _mount_test() -> Callable[[str], bool]:
    """`ismount` compares devices, and so misses a bind mount within one disk."""
    import psutil

    table: set[str] = set()
    with suppress(OSError):
        table = {mount.mountpoint for mount in psutil.disk_partitions(all=True)}
    return lambda folder: folder in table or os.path.ismount(folder)


def _doubt(folder: str, known: KnownFolder | None, is_mount: Callable[[str], bool]) -> str:
    """Why this folder may be the bare place of a disk that is away."""
    folder = native(folder)
    try:
        with os.scandir(folder) as children:
            is_empty = next(children, None) is None
        inode = os.stat(folder).st_ino
    except OSError as error:
        return "is missing" if is_missing(error) else escape(f"cannot be read: {cause(error)}")
    if known and known.is_mount and not is_mount(folder):
        return "has nothing mounted on it"
    if is_empty and (known is None or known.inode != inode):
        return "is empty, as it would be with its disk unmounted"
    return ""


def _named_folder(name: str) -> tuple[str, bool]:
    """The folder itself, that of a file, or the last one in a pattern that has no wildcard.

    With it comes whether it is searched.
    """
    name = native(name.replace("\0", ""))
    if os.path.isdir(name):
        return os.path.realpath(name), True
    literal = name if os.path.lexists(name) else re.split(r"[*?[]|::", name)[0]
    has_wildcard = name.startswith(("*", "?", "["), len(literal))
    return os.path.realpath(os.path.dirname(literal)), has_wildcard


def _remote_root(url: str) -> str:
    scheme, _, path = url.partition("://")
    if scheme in _UNLISTED_SCHEMES:
        return f"{scheme}://{path.partition('/')[0]}"
    return url.rpartition("/")[0]


def _parents(locations: Iterable[str]) -> set[str]:
    return {os.path.dirname(unescape(at)) for at in locations if not is_url(at)}


def _with_all_above(folders: Iterable[str]) -> set[str]:
    return {above for folder in folders for above in _upwards(folder)}


def _upwards(folder: str) -> Iterator[str]:
    """The folder and those above it, but for the root."""
    while folder != (parent := os.path.dirname(folder)):
        yield folder
        folder = parent


def _read_folders(store: Store) -> dict[str, KnownFolder]:
    return store.read_json(_FOLDERS, dict[str, KnownFolder]) or {}
