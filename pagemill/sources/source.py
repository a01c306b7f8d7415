"""One input: what it is taken for by its name, and the words for what can be wrong with it."""

import errno
import re
from collections import Counter
from enum import Enum, auto

import msgspec

from pagemill import storage
from pagemill.errors import SetupError
from pagemill.settings import InputSettings, Limits
from pagemill.storage.disk import Disk

MISSING = "missing: there is no such file or folder"
NO_MATCH = "missing: no file matches this pattern"
COVER_SHEET = -1  # the `offset` of a portfolio's own pages

_UNPRINTABLE = re.compile(r"[\udc80-\udcff]|\\(?=x(?:5c|[89a-f][0-9a-f]))")
_ESCAPE = re.compile(r"\\x(5c|[89a-f][0-9a-f])")


class Kind(Enum):
    DOCUMENT = auto()
    OFFICE = auto()
    TAR = auto()
    ZIP = auto()
    WARC = auto()
    MAIL = auto()
    LIST = auto()
    OTHER = auto()


_TEXT_LISTS = (".txt", ".csv", ".tsv", ".jsonl", ".ndjson")
_SUFFIXES = {
    Kind.DOCUMENT: (".pdf", ".png", ".jpg", ".jpeg", ".tif", ".tiff", ".webp"),
    Kind.OFFICE: (
        *(".docx", ".docm", ".doc", ".rtf", ".odt"),
        *(".xlsx", ".xlsm", ".xls", ".ods"),
        *(".pptx", ".pptm", ".ppt", ".odp"),
    ),
    Kind.TAR: (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz"),
    Kind.ZIP: (".zip",),
    Kind.WARC: (".warc", ".warc.gz"),
    Kind.MAIL: (".eml",),
    Kind.LIST: (*_TEXT_LISTS, *(f"{suffix}.gz" for suffix in _TEXT_LISTS), ".parquet"),
}
DOCUMENTS = (Kind.DOCUMENT, Kind.OFFICE)
ARCHIVES = (Kind.TAR, Kind.ZIP, Kind.WARC, Kind.MAIL)


class Source(msgspec.Struct, frozen=True, gc=False, omit_defaults=True):
    """An input as the ledger keeps it: these fields are part of the workspace's format."""

    location: str  # its identity: an absolute path or URL, or archive::member
    name: str  # as the user knows it
    stamp: str = ""  # changes when the file does; a member has its archive's
    size: int = 0
    problem: str = ""  # why it cannot be read
    archive: str = ""  # the location of the archive that holds it
    offset: int = 0  # of its data in a tarball, of its header in a zip file, or of a mail's part
    portfolio: "Source | None" = None  # the one that holds it; `offset` is then its place in that
    columns: str = ""  # what its list or its crawl says of it, as a JSON object of plain values
    damage: str = ""  # why pages may be missing from it, if its archive says so
    attachments: tuple[str, ...] = ()  # the files in it that are no inputs, once it has been opened

    @property
    def was_found(self) -> bool:
        """Now or earlier: a file that goes missing loses its stamp, and keeps its size."""
        return bool(self.stamp or self.size)

    @property
    def outermost(self) -> "Source":
        """The file or archive member that holds it, through any portfolios."""
        return self.portfolio.outermost if self.portfolio else self

    @property
    def file_location(self) -> str:
        """Of the file that is it, or holds it."""
        return self.outermost.archive or self.outermost.location

    @property
    def member(self) -> str:
        """Its name inside its archive."""
        return self.location[len(self.archive) + 2 :] if self.archive else ""


def escape(name: str) -> str:
    r"""A file name as valid Unicode, in which a byte that is not UTF-8 reads \xe9."""
    if name.isascii() and "\\" not in name:
        return name
    # Under an ASCII locale, valid UTF-8 arrives as loose bytes too.
    name = name.encode(errors="surrogateescape").decode(errors="surrogateescape")
    return _UNPRINTABLE.sub(lambda match: f"\\x{ord(match[0]) & 0xFF:02x}", name)


def unescape(name: str) -> str:
    return _ESCAPE.sub(lambda m: bytes.fromhex(m[1]).decode(errors="surrogateescape"), name)


def storage_of(name: str, settings: InputSettings, disk: Disk) -> storage.Storage:
    if storage.is_url(name):
        return storage.remote(name, settings.pdf_profile, settings.pdf_endpoint_url)
    return disk


def numbered(name: str, seen: Counter[str]) -> str:
    """An archive or a PDF may hold several files of one name. The second is name#2."""
    seen[name] += 1
    return name if seen[name] == 1 else f"{name}#{seen[name]}"


def is_missing(error: OSError | None) -> bool:
    return error is not None and error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG)


def read_problem(error: OSError) -> str:
    """The reason for an input's row. Raises SetupError for what would fail every input."""
    if isinstance(error, storage.CredentialsExpired):
        raise SetupError(
            f"The inputs cannot be read: {error.strerror}. The same command then continues."
        ) from error
    return MISSING if is_missing(error) else escape(f"cannot be read: {storage.cause(error)}")


def size_problem(size: int, limits: Limits) -> str:
    if size <= limits.max_file_mb << 20:
        return ""
    return f"larger than the limit of {limits.max_file_mb:,} MB; raise --max-file-mb"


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


def is_sidecar(name: str) -> bool:
    """It has a document's extension, and is none."""
    return is_macos_metadata(name) or is_lock_file(name)


def is_lock_file(name: str) -> bool:
    """Microsoft Office keeps one beside each open file, with the same extension."""
    return name.startswith("~$", name.rfind("/") + 1) and kind_of(name) is Kind.OFFICE


def is_macos_metadata(name: str) -> bool:
    """macOS keeps a file's attributes in a second file that has the same extension."""
    return name.startswith("._", name.rfind("/") + 1) or "/__MACOSX/" in f"/{name}"
