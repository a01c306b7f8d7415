"""What a file is taken for, by its name."""

from enum import Enum, auto


class Kind(Enum):
    DOCUMENT = auto()
    TAR = auto()
    ZIP = auto()
    WARC = auto()
    LIST = auto()
    OTHER = auto()


_TEXT_LISTS = (".txt", ".csv", ".tsv", ".jsonl", ".ndjson")
_SUFFIXES = {
    Kind.DOCUMENT: (".pdf", ".png", ".jpg", ".jpeg", ".tif", ".tiff", ".webp"),
    Kind.TAR: (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz"),
    Kind.ZIP: (".zip",),
    Kind.WARC: (".warc", ".warc.gz"),
    Kind.LIST: (*_TEXT_LISTS, *(f"{suffix}.gz" for suffix in _TEXT_LISTS), ".parquet"),
}
ARCHIVES = (Kind.TAR, Kind.ZIP, Kind.WARC)


def is_on_the_web(name: str) -> bool:
    return name.lower().startswith(("http://", "https://"))


def bare_name(name: str) -> str:
    """In lower case, and without a URL's query."""
    return name.lower().partition("?")[0] if is_on_the_web(name) else name.lower()


def kind_of(name: str) -> Kind:
    name = bare_name(name)
    for kind, suffixes in _SUFFIXES.items():
        if name.endswith(suffixes):
            return kind
    return Kind.OTHER


def is_macos_metadata(name: str) -> bool:
    """macOS keeps a file's attributes in a second file that has the same extension."""
    return name.startswith("._", name.rfind("/") + 1) or "/__MACOSX/" in f"/{name}"
