"""The very file that a document was converted from, for pictures of its pages."""

from pathlib import Path

from pagemill import sources
from pagemill.errors import DocumentError
from pagemill.pdf.handle import stamp_of
from pagemill.settings import Settings
from pagemill.sources.fetcher import Fetched
from pagemill.sources.source import unescape
from pagemill.storage import is_url, native
from pagemill.workspace.ledger import Entry, Result

SOURCE_CHANGED = "its source has changed since it was converted"


def untouched_on_disk(entry: Entry, result: Result) -> Fetched | None:
    """A file on disk that is as it was converted need not be hashed, however large it is."""
    source = entry.source
    is_inside = source.archive or source.portfolio
    if is_inside or is_url(source.location) or not _describes_its_result(entry):
        return None
    path = Path(native(unescape(source.location)))
    stamp = stamp_of(path)  # first, so that the renderer notices any change after the check
    now = sources.restat(source, Settings())
    if not now.stamp:
        raise DocumentError(now.problem)
    return Fetched(path, result.content, stamp, source) if now.stamp == source.stamp else None


def fetch_original(
    fetcher: sources.Fetcher, settings: Settings, entry: Entry, result: Result
) -> Fetched:
    """Raises DocumentError if it is gone, or is another file by now."""
    fetched = fetcher.fetch(entry.source)
    if result.is_adopted:  # olmOCR kept no hash of the file
        stamp = sources.restat(entry.source, settings).stamp
        is_same = stamp == entry.source.stamp and _describes_its_result(entry)
    else:
        is_same = fetched.sha256 == result.content
    if not is_same:
        fetched.release()
        raise DocumentError(SOURCE_CHANGED)
    return fetched


def _describes_its_result(entry: Entry) -> bool:
    """Otherwise its source's stamp may be that of a newer file."""
    return entry.status not in ("pending", "failed")
