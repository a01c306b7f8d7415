"""What a file is taken for, by its name."""

from enum import Enum, auto


class Kind(Enum):
    DOCUMENT = auto()
    TAR = auto()
    ZIP = auto()
    LIST = auto()
    OTHER = auto()


_SUFFIXES = {
    Kind.DOCUMENT: (".pdf", ".png", ".jpg", ".jpeg", ".tif", ".tiff", ".webp"),
    Kind.TAR: (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz"),
    Kind.ZIP: (".zip",),
    Kind.LIST: (".txt", ".csv", ".tsv"),
}
ARCHIVES = (Kind.TAR, Kind.ZIP)


def kind_of(name: str) -> Kind:
    name = name.lower()
    if name.startswith(("http://", "https://")):
        name = name.partition("?")[0]
    for kind, suffixes in _SUFFIXES.items():
        if name.endswith(suffixes):
            return kind
    return Kind.OTHER


def is_macos_metadata(name: str) -> bool:
    """macOS keeps a file's attributes in a second file that has the same extension."""
    return name.startswith("._", name.rfind("/") + 1) or "/__MACOSX/" in f"/{name}"
