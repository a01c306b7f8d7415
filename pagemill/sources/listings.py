"""An archive's members as sources, remembered in the workspace while the archive is unchanged."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

import msgspec

from pagemill.settings import Limits
from pagemill.sources.archives import (
    READ_ERRORS,
    LimitError,
    Member,
    is_damage,
    tar_members,
    zip_members,
)
from pagemill.sources.kinds import Kind, kind_of
from pagemill.sources.skipped import CRAWL_RECORD, OnSkip, Skipped
from pagemill.sources.source import Source, escape, read_problem, size_problem, unescape
from pagemill.storage import Storage, cause, is_url
from pagemill.workspace.store import Store

_WARC_READER = 2  # change it to have every WARC file listed again


class _Listing(msgspec.Struct):
    basis: str  # the archive's stamp, and the limits under which it was read
    members: list[Member] = []
    problem: str = ""
    skipped: dict[str, int] = {}  # a crawl's other records, by their kind


def archive_sources(
    archive: Source,
    storage: Storage,
    limits: Limits,
    workspace: Store | None,
    skipped: OnSkip | None = None,
) -> Iterator[Source]:
    """Every file in an archive; then the archive itself, with its problem, if it has one."""
    listing = _Listing(f"{archive.stamp} {limits.max_archive_members} {limits.max_archive_gb:g}")
    if kind_of(archive.location) is Kind.WARC:  # its members are measured only up to this limit
        listing.basis += f" {limits.max_file_mb} {_WARC_READER}"
    seen = Counter[str]()
    for member in _members(archive, listing, storage, limits, workspace):
        # An archive may hold several files of one name, and each is an input.
        seen[member.name] += 1
        name = member.name if seen[member.name] == 1 else f"{member.name}#{seen[member.name]}"
        yield Source(
            f"{archive.location}::{name}",
            f"{archive.name}::{name}",
            archive.stamp,
            member.size,
            member.problem or size_problem(member.size, limits),
            archive.location,
            member.offset,
            columns=member.columns,
            damage=member.damage,
        )
    if skipped:
        for kind, times in listing.skipped.items():
            skipped(Skipped(archive.name, archive.location, kind, CRAWL_RECORD, times))
    if listing.problem:
        yield msgspec.structs.replace(archive, problem=listing.problem)


def _members(
    archive: Source, listing: _Listing, storage: Storage, limits: Limits, workspace: Store | None
) -> Iterator[Member]:
    """Fills in `listing` as it goes."""
    cache = f"state/archives/{hashlib.sha256(archive.location.encode()).hexdigest()[:32]}.json"
    if workspace and (known := _cached(workspace, cache)) and known.basis == listing.basis:
        listing.problem, listing.skipped = known.problem, known.skipped
        yield from known.members
        return
    kind = kind_of(archive.location)
    location = unescape(archive.location)
    try:
        with storage.open(location, seekable=kind is Kind.ZIP or not is_url(location)) as file:
            for member in _read(file, kind, limits, listing.skipped):
                listing.members.append(member)
                yield member
    except LimitError as error:
        listing.problem = str(error)
    except READ_ERRORS as error:
        if isinstance(error, OSError) and not is_damage(error):
            listing.problem = read_problem(error)
            return  # not cached, so the next run tries again
        read = f" after {len(listing.members):,} files" if listing.members else ""
        listing.problem = escape(f"the archive is damaged{read}: {cause(error)}")
    if workspace:
        workspace.write(cache, msgspec.json.encode(listing))


def _read(file: IO[bytes], kind: Kind, limits: Limits, skipped: dict[str, int]) -> Iterator[Member]:
    if kind is Kind.WARC:
        from pagemill.sources.warc import warc_members

        return warc_members(file, limits, skipped)
    return (zip_members if kind is Kind.ZIP else tar_members)(file, limits)


def _cached(workspace: Store, name: str) -> _Listing | None:
    with suppress(ValueError):
        return msgspec.json.decode(workspace.read(name) or b"", type=_Listing)
    return None
