"""Which inputs are new, changed or moved, given what the ledger knows of them."""

import logging
import os
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from pagemill.common.messages import plural
from pagemill.pipeline.run import Run
from pagemill.sources import Source
from pagemill.sources.source import ARCHIVES, Kind, escape, kind_of, unescape
from pagemill.storage import FileInfo, is_url
from pagemill.storage.disk import Disk
from pagemill.workspace.ledger import Entry, Ledger
from pagemill.workspace.paths import MarkdownPaths
from pagemill.workspace.store import Store

log = logging.getLogger(__name__)

_PLACE = "state/place"  # the workspace's own path, when inputs were last named


class Intake:
    """Turns sources, as they are now, into the entries that must be recorded for them."""

    def __init__(
        self, ledger: Ledger, run: int, *, filtering: bool, occupied: Iterable[str] = ()
    ) -> None:
        """`occupied` has paths that no new input may get for its Markdown. It is read lazily."""
        self._ledger, self._run, self._filtering = ledger, run, filtering
        self._occupied = occupied
        self._next = 1 + max((entry.number for entry in ledger.entries.values()), default=-1)
        self._names = {entry.name for entry in ledger.entries.values()}
        self._paths: MarkdownPaths | None = None
        self.seen: dict[str, bool] = {}  # by location: whether the file was there
        self._archives: set[str] = set()
        self._columns: dict[str, str] = {}  # by location: those of the first row that has any
        # Adopted where their files were not to be found, as from the wrong folder.
        self._unlocated = {
            entry.source.name: entry
            for entry in ledger.entries.values()
            if not entry.source.stamp and entry.is_adopted
        }

    def changes(self, sources: Iterable[Source]) -> Iterator[Entry]:
        for source in sources:
            if source.columns:
                self._columns.setdefault(source.location, source.columns)
            if source.location in self.seen:
                continue
            self.seen[source.location] = bool(source.stamp)
            self._archives.add(source.archive)
            old = self._ledger.entries.get(source.location)
            if old is None and not source.problem and source.name in self._unlocated:
                adopted = self._unlocated.pop(source.name)
                yield replace(adopted, source=source, run=self._run)
                yield replace(adopted, run=self._run, forgotten=True)
            elif old and not old.source.stamp and is_as_adopted(old, source):
                self._unlocated.pop(old.source.name, None)
                yield replace(old, source=_keeping_columns(old, source), run=self._run)
            elif old is None or _has_changed(old, source, self._filtering):
                yield self._renewed(old or self._new(source), source)

    def with_new_columns(self) -> Iterator[Entry]:
        """Once `changes` are recorded: the entries of which a list now says something else."""
        for location, columns in self._columns.items():
            entry = self._ledger.entries[location]
            if (entry.source.columns or "{}") != columns:
                source = replace(entry.source, columns=columns)
                yield replace(entry, source=source).amended(self._run)

    def replaced_placeholders(self, inputs: Iterable[str]) -> Iterator[Entry]:
        """Rows for a name that stood for nothing, such as a pattern, and now stands for inputs."""
        names = set(inputs)
        for location, entry in list(self._ledger.entries.items()):
            named = entry.source.name in names or location in self._archives
            if named and location not in self.seen and _is_placeholder(entry):
                yield replace(entry, run=self._run, forgotten=True)

    def _new(self, source: Source) -> Entry:
        if self._paths is None:
            reserved = {entry.markdown for entry in self._ledger.entries.values()}
            freed = {entry.markdown for entry in self._ledger.forgotten if entry.result}
            self._paths = MarkdownPaths(reserved | (set(self._occupied) - freed))
        name = source.location if source.name in self._names else source.name
        self._names.add(name)
        self._next += 1
        return Entry(
            source=source,
            name=name,
            number=self._next - 1,
            markdown=self._paths.assign(source),
            run=self._run,
            status="pending",
        )

    def _renewed(self, old: Entry, source: Source) -> Entry:
        status = "failed" if source.problem else "pending"
        return replace(
            old,
            source=_keeping_columns(old, source),
            run=self._run,
            status=status,
            reason=source.problem,
            lasting=False,
            gone=False,
            started=None,
        )


def _is_placeholder(entry: Entry) -> bool:
    # A release that read no WARC files or Parquet lists took them for bad documents.
    holds_inputs = kind_of(entry.source.location) in (*ARCHIVES, Kind.LIST)
    return not entry.result and bool(entry.source.problem or holds_inputs)


def _keeping_columns(old: Entry, source: Source) -> Source:
    """To name a file without its list takes nothing away from it."""
    return replace(source, columns=source.columns or old.source.columns)


def is_as_adopted(old: Entry, source: Source) -> bool:
    """Adoption hashes no file, so the stamp counts from when the file is first found."""
    same = old.source.stamp in ("", source.stamp)
    return old.is_adopted and not source.problem and same


def _has_changed(old: Entry, source: Source, filtering: bool) -> bool:
    if source.problem:
        # A converted file that has since been moved away is still converted.
        gone = not source.stamp and (old.is_finished or old.status == "filtered")
        return not gone and (old.status, old.reason) != ("failed", source.problem)
    if old.gone or (old.source.stamp, old.source.offset) != (source.stamp, source.offset):
        return True
    if old.status == "filtered":
        return not filtering
    return old.status == "failed" and not old.lasting


def note_place(store: Store) -> None:
    if store.local and store.read(_PLACE) != (place := os.fsencode(store.url)):
        store.write(_PLACE, place)


def follow_move(run: Run) -> bool:
    """Follows inputs that were moved or copied with their workspace, and gives whether any were.

    An input is known by its absolute path, so each would otherwise be taken for a new one. Most of
    the files must look the same in the new place.
    """
    before = os.fsdecode(run.store.read(_PLACE) or b"") if run.store.local else run.store.url
    if before == run.store.url:
        return False
    found = list(_moved_files(run, before))
    alike = sum(_is_alike(entry.source.outermost, file) for entry, file in found)
    if 2 * alike < len(found) or not found:
        return False
    versions = []
    for entry, file in found:
        source = _moved(entry.source, entry.source.file_location, escape(file.location))
        if run.ledger.entries.get(source.location, entry).number == entry.number:
            versions.append(replace(entry, source=source, run=run.number))
            versions.append(replace(entry, run=run.number, forgotten=True))
    run.ledger.commit(*versions)
    if versions:
        log.info("%s moved along with the workspace.", plural(len(versions) // 2, "input"))
    return bool(versions)


def _moved_files(run: Run, before: str) -> Iterator[tuple[Entry, FileInfo]]:
    """Each entry for which another file lies where its own would, had it come along."""
    disk = Disk()
    for entry in run.ledger.in_order():
        outer = entry.source.outermost
        location = unescape(outer.file_location)
        name = unescape(outer.name.removesuffix(f"::{outer.member}"))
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
