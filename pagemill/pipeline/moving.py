"""Follows inputs that have been moved or copied together with their workspace.

An input is known by its absolute path, so each would otherwise be taken for a new one.
"""

import logging
import os
from collections.abc import Iterator

from msgspec.structs import replace

from pagemill.common.messages import plural
from pagemill.pipeline.run import Run
from pagemill.sources import Source
from pagemill.sources.portfolios import outermost
from pagemill.sources.source import escape, unescape
from pagemill.storage import Disk, FileInfo, is_url
from pagemill.workspace.ledger import Entry
from pagemill.workspace.store import Store

log = logging.getLogger(__name__)

_PLACE = "state/place"  # the workspace's own path, when inputs were last named


def note_place(store: Store) -> None:
    if store.local and store.read(_PLACE) != (place := os.fsencode(store.url)):
        store.write(_PLACE, place)


def follow_move(run: Run) -> bool:
    """Gives whether any entry has moved. Most of the files must look the same in the new place."""
    before = os.fsdecode(run.store.read(_PLACE) or b"") if run.store.local else run.store.url
    if before == run.store.url:
        return False
    found = list(_counterparts(run, before))
    alike = sum(_is_alike(outermost(entry.source), file) for entry, file in found)
    if 2 * alike < len(found) or not found:
        return False
    versions = []
    for entry, file in found:
        source = _moved(entry.source, _file_of(entry.source)[0], escape(file.location))
        if run.ledger.entries.get(source.location, entry).number == entry.number:
            versions.append(replace(entry, source=source, run=run.number))
            versions.append(replace(entry, run=run.number, forgotten=True))
    run.ledger.record(*versions)
    run.ledger.log.sync()
    if versions:
        log.info("%s moved along with the workspace.", plural(len(versions) // 2, "input"))
    return bool(versions)


def _counterparts(run: Run, before: str) -> Iterator[tuple[Entry, FileInfo]]:
    """Each entry for which another file lies where its own would, had it come along."""
    disk = Disk()
    for entry in run.ledger.in_order():
        location, name = map(unescape, _file_of(entry.source))
        if is_url(location) or not entry.source.was_found:
            continue
        if before:
            file = disk.stat(os.path.join(run.store.url, os.path.relpath(location, before)))
        else:  # an older release noted no place, so only a relative name leads to the new one
            file = disk.stat(name)
        if not file.stamp or file.location == location:
            continue
        # After a copy there are two, and the current folder tells which is meant.
        if disk.stat(location).error or (before and disk.stat(name).location == file.location):
            yield entry, file


def _file_of(source: Source) -> tuple[str, str]:
    """The location and the name of the file on disk that is it, or holds it."""
    outer = outermost(source)
    return outer.archive or outer.location, outer.name.removesuffix(f"::{outer.member}")


def _is_alike(source: Source, file: FileInfo) -> bool:
    """A copy may have another date. A member's stamp begins with its archive's size."""
    return file.size == source.size or source.stamp.startswith(f"{file.size}-")


def _moved(source: Source, old: str, new: str) -> Source:
    return replace(
        source,
        location=new + source.location.removeprefix(old),
        archive=source.archive and new,
        portfolio=source.portfolio and _moved(source.portfolio, old, new),
    )
