"""From what the user names (paths, globs, lists, archives, URLs) to documents' bytes."""

from pagemill.sources.discovery import check_inputs, discover, restat
from pagemill.sources.fetcher import Fetched, Fetcher
from pagemill.sources.source import Source

__all__ = ["Fetched", "Fetcher", "Source", "check_inputs", "discover", "restat"]
