"""From the names that the user gave to one Source for each input."""

import posixpath
import re
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, lru_cache
from itertools import islice

from msgspec.structs import replace

from pagemill import storage
from pagemill.settings import Settings
from pagemill.sources.archives import archive_sources
from pagemill.sources.columns import merge_columns
from pagemill.sources.lists import Row, listed_paths
from pagemill.sources.skipped import OnSkip, skipped_file
from pagemill.sources.source import (
    ARCHIVES,
    DOCUMENTS,
    MISSING,
    NO_MATCH,
    Kind,
    Source,
    escape,
    is_missing,
    is_sidecar,
    kind_of,
    read_problem,
    size_problem,
    storage_of,
    unescape,
)
from pagemill.storage import FileInfo, is_pattern, is_url, lies_in
from pagemill.storage.disk import Disk
from pagemill.workspace.exports import exported_paths
from pagemill.workspace.store import Store

LOOK_AHEAD = 128
DEEPEST_LIST = 8

_OUTPUTS = (
    "markdown",
    "markdown-edited",
    "results",
    "state",
    "report.html",
    "documents.parquet",
    "pages.parquet",
    "skipped.parquet",
    "workspace.json",
)
_REPEAT = re.compile(r"#\d+$")
_RELISTING = threading.Lock()


def check_inputs(inputs: Iterable[str]) -> None:
    """Raise UsageError for a URL that carries credentials."""
    for name in inputs:
        storage.refuse_credentials(name)


def discover(
    inputs: Iterable[str],
    settings: Settings,
    *,
    workspace: Store,
    skipped: OnSkip,
    begun: Callable[[str], None] = lambda _: None,
) -> Iterator[Source]:
    """Every input, in a fixed order. A bad one is a Source with a problem, never an exception.

    `skipped` is told of what is no input: a file or a record of another kind, or a list's heading.
    `begun` is told each of the `inputs` before anything that is found in it.
    """
    return _Discovery(settings, workspace, skipped).named(map(Row, inputs), begun)


def restat(source: Source, settings: Settings, workspace: Store | None = None) -> Source:
    """A known source as it is now."""
    if source.portfolio:
        portfolio = restat(source.portfolio, settings, workspace)
        if portfolio.stamp == source.portfolio.stamp:
            return replace(source, stamp=portfolio.stamp, problem=portfolio.problem)
        changed = "its portfolio has changed; name that again with --pdfs"
        return replace(source, stamp="", problem=portfolio.problem or changed)
    location = unescape(source.archive or source.location)
    entry = _storage_of(location, settings, workspace).stat(location)
    if entry.error:
        if source.problem and not source.stamp and is_missing(entry.error):
            return source  # the reason that it has is more specific
        return replace(source, stamp="", problem=read_problem(entry.error))
    if source.archive:
        if entry.stamp == source.stamp and not source.problem:
            return replace(source, problem=size_problem(source.size, settings))
        members = relist(source.archive, entry.stamp, settings, workspace)
        if now := members.get(source.location):
            columns = merge_columns(source.columns, now.columns)
            return replace(now, name=source.name, columns=columns)
        damaged = members.get(source.archive)
        return replace(source, stamp="", problem=damaged.problem if damaged else MISSING)
    if entry.folder or kind_of(location) in (*ARCHIVES, Kind.LIST):
        if entry.stamp == source.stamp and not entry.folder:
            return source
        return replace(source, problem="may hold inputs now; name it again with --pdfs")
    problem = size_problem(entry.size, settings)
    return replace(source, stamp=entry.stamp, size=entry.size, problem=problem)


def relist(
    location: str, stamp: str, settings: Settings, workspace: Store | None = None
) -> dict[str, Source]:
    """An archive's members by their locations, and the archive itself if it has a problem."""
    with _RELISTING:
        return _relisted(location, stamp, settings.model_dump_json(), workspace)


def _storage_of(location: str, settings: Settings, workspace: Store | None) -> storage.Storage:
    store = storage_of(location, settings, Disk())
    return workspace.shared(store) if workspace else store


@lru_cache(maxsize=2)
def _relisted(
    location: str, stamp: str, settings_json: str, workspace: Store | None
) -> dict[str, Source]:
    """Cached, or a changed archive would be read once for each of its members."""
    settings = Settings.model_validate_json(settings_json)
    store = _storage_of(location, settings, workspace)
    members = archive_sources(Source(location, location, stamp), store, settings, None)
    return {member.location: member for member in members}


def _is_one_of(name: str, *kinds: Kind) -> bool:
    return kind_of(name) in kinds and not is_sidecar(name)


class _Discovery:
    def __init__(self, settings: Settings, workspace: Store, skipped: OnSkip) -> None:
        self._settings, self._workspace, self._skipped = settings, workspace, skipped
        self._disk = Disk()
        self._open_lists: list[str] = []
        self._members_of = lru_cache(maxsize=2)(self._index)

    def named(
        self, rows: Iterable[Row], begun: Callable[[str], None] = lambda _: None
    ) -> Iterator[Source]:
        # A list may name a million objects, and each costs a round trip.
        rows = iter(rows)
        with ThreadPoolExecutor(16, "discover") as pool:
            while group := list(islice(rows, LOOK_AHEAD)):
                names = [row.name for row in group]
                remote = len(names) > 1 and any(map(is_url, names))
                entries = pool.map(self._stat, names) if remote else map(self._stat, names)
                for row, entry in zip(group, entries, strict=True):
                    begun(row.name)
                    for source in self._resolve(entry):
                        yield replace(source, columns=merge_columns(row.columns, source.columns))

    def _storage(self, name: str) -> storage.Storage:
        return self._workspace.shared(storage_of(name, self._settings, self._disk))

    def _stat(self, name: str) -> FileInfo:
        if (safe := storage.without_credentials(name)) != name:
            advice = "give them through a profile or the environment"
            return FileInfo(safe, safe, error=OSError(f"its URL carries credentials; {advice}"))
        if not name:  # an unset shell variable must not mean the current folder
            return FileInfo('""', '""', error=OSError("its name is empty"))
        name = storage.normalise(name)
        return self._storage(name).stat(name)

    def _resolve(self, entry: FileInfo) -> Iterator[Source]:
        if is_missing(entry.error) and "::" in entry.name and (member := self._member(entry.name)):
            yield member
        elif is_missing(entry.error) and is_pattern(entry.name):
            yield from self._glob(entry)
        elif entry.folder:
            yield from self._folder(entry, self._avoided(entry.location))
        else:
            yield from self._file(entry)

    def _avoided(self, start: str) -> set[str]:
        """The workspace or, for a user who keeps inputs inside it, just its own files."""
        return self._outputs if lies_in(start, {self._workspace.url}) else {self._workspace.url}

    @cached_property
    def _outputs(self) -> set[str]:
        """An export's folder may hold the user's files too."""
        return set(map(self._workspace.locate, [*_OUTPUTS, *exported_paths(self._workspace)]))

    def _glob(self, pattern: FileInfo) -> Iterator[Source]:
        avoid = self._avoided(re.split(r"[*?[]", pattern.location)[0].rpartition("/")[0])
        suffix = posixpath.splitext(pattern.name)[1]
        kind_is_named = bool(suffix) and not is_pattern(suffix)
        matched = False
        for entry in self._storage(pattern.name).glob(pattern.name):
            if lies_in(entry.location, avoid):
                continue
            matched = True
            if entry.folder:
                yield from self._folder(entry, avoid)
            elif entry.error or (kind_is_named and not is_sidecar(entry.name)):
                yield from self._file(entry)
            else:
                yield from self._found(entry)
        if not matched:
            problem = NO_MATCH if "*" in pattern.name else MISSING
            yield Source(escape(pattern.location), escape(pattern.name), problem=problem)

    def _folder(self, folder: FileInfo, avoid: set[str]) -> Iterator[Source]:
        for entry in self._storage(folder.location).walk(folder, avoid):
            yield from self._found(entry)

    def _found(self, entry: FileInfo) -> Iterator[Source]:
        """A file that was found, not named; or a folder that could not be listed."""
        if _is_one_of(entry.name, *DOCUMENTS, *ARCHIVES) or entry.name.endswith("/"):
            return self._file(entry)
        self._skipped(skipped_file(escape(entry.name), escape(entry.location)))
        return iter(())

    def _file(self, entry: FileInfo) -> Iterator[Source]:
        kind = kind_of(entry.name)
        problem = read_problem(entry.error) if entry.error else ""
        if kind not in ARCHIVES:
            problem = problem or size_problem(entry.size, self._settings)
        source = Source(
            escape(entry.location), escape(entry.name), entry.stamp, entry.size, problem
        )
        if problem or kind in (*DOCUMENTS, Kind.OTHER):
            yield source
        elif kind is Kind.LIST:
            yield from self._list(entry, source)
        elif kind is Kind.WARC:  # its members are PDFs by their bytes, whatever their URLs say
            yield from self._archive(source, self._skipped)
        else:
            for member in self._archive(source):
                if not member.archive or _is_one_of(_REPEAT.sub("", member.member), *DOCUMENTS):
                    yield member
                else:
                    self._skipped(skipped_file(_REPEAT.sub("", member.name), member.location))

    def _archive(self, archive: Source, skipped: OnSkip | None = None) -> Iterator[Source]:
        store = self._storage(archive.location)
        return archive_sources(archive, store, self._settings, self._workspace, skipped)

    def _member(self, name: str) -> Source | None:
        """One member, named as the outputs name it."""
        archive, _, member = name.partition("::")
        return self._members_of(archive).get(escape(member))

    def _index(self, name: str) -> dict[str, Source]:
        if kind_of(name) not in ARCHIVES or not (entry := self._stat(name)).stamp:
            return {}
        archive = Source(escape(entry.location), escape(name), entry.stamp)
        return {member.member: member for member in self._archive(archive) if member.archive}

    def _list(self, entry: FileInfo, source: Source) -> Iterator[Source]:
        if entry.location in self._open_lists:
            return  # it names itself, and is being read already
        if len(self._open_lists) == DEEPEST_LIST:
            yield replace(source, problem=f"lists are nested more than {DEEPEST_LIST} deep")
            return
        failures: list[str] = []
        self._open_lists.append(entry.location)
        store = self._storage(entry.location)
        yield from self.named(
            listed_paths(entry, store, self._stat, self._skipped, failures.append)
        )
        self._open_lists.pop()
        yield from (replace(source, problem=escape(failure)) for failure in failures)
