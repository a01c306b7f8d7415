"""Disk, S3 and fsspec's other stores behind one small interface, for inputs and workspaces.

Nothing remote is imported until a URL asks for it.
"""

import ipaddress
import os
import re
from functools import lru_cache
from urllib.parse import unquote, urlsplit

from pagemill.errors import UsageError
from pagemill.storage.base import (
    CredentialsExpired,
    FileInfo,
    Remote,
    RemoteError,
    Storage,
    is_pattern,
    lies_in,
)
from pagemill.storage.disk import Disk, native
from pagemill.storage.retries import OutageRetrier

__all__ = [
    "CredentialsExpired",
    "Disk",
    "FileInfo",
    "OutageRetrier",
    "Remote",
    "RemoteError",
    "Storage",
    "cause",
    "is_loopback",
    "is_pattern",
    "is_url",
    "lies_in",
    "native",
    "normalise",
    "refuse_credentials",
    "remote",
    "without_credentials",
]

_SCHEME = re.compile(r"([a-z][a-z0-9+.-]+)://", re.IGNORECASE)
_LOGIN = re.compile(r"(?<=://)[^/@:]*:(?!\d+/)[^@]*@(?:[^/]*@)?")
_WEB_LOGIN = re.compile(r"(?<=://)[^/]*@")
_SIGNED = re.compile(
    r"\?(?:.*&)?[\w-]*(?:sig|signature|token|key|keyid|secret|password|credential|auth)=.*",
    re.IGNORECASE,
)


def is_url(name: str) -> bool:
    return "://" in name and _SCHEME.match(name) is not None


def is_loopback(url: str) -> bool:
    """Whether it names this machine, which no proxy can reach for us."""
    host = urlsplit(url).hostname or ""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified


def normalise(name: str) -> str:
    """One spelling for each scheme, and a plain path for a file:// URL or a ~."""
    if not (match := _SCHEME.match(name)):
        return os.path.expanduser(name) if name[:1] == "~" and not os.path.lexists(name) else name
    scheme, rest = match[1].lower(), name[match.end() :]
    if scheme in ("file", "local"):
        path = rest.removeprefix("localhost") if rest.startswith("localhost/") else rest
        return path if os.path.lexists(path) else unquote(path, errors="surrogateescape")
    return f"{'s3' if scheme in ('s3a', 's3n') else scheme}://{rest}"


def without_credentials(name: str) -> str:
    """The name with any password, token or signature of a URL replaced by ***."""
    if "://" not in name:
        return name
    # Outside the web, a bare user@ is no secret: sftp://me@host, abfs://container@account.
    login = _WEB_LOGIN if name.lower().startswith(("http://", "https://")) else _LOGIN
    return _SIGNED.sub("?***", login.sub("***@", _LOGIN.sub("***@", name, 1), 1))


def refuse_credentials(name: str) -> None:
    if (safe := without_credentials(name)) != name:
        raise UsageError(
            f"{safe} carries credentials, which would be saved in the workspace and in Prefect. "
            "Give them through a profile or the environment instead."
        )


def remote(url: str, profile: str | None, endpoint: str | None) -> Remote:
    """The store behind a URL, shared by all its users. It connects at its first call."""
    account = tuple((key, os.environ[key]) for key in os.environ if key.startswith("AWS_"))
    scheme, _, rest = url.partition("://")
    host = "" if scheme == "s3" else rest.partition("/")[0]
    return _remote(f"{scheme}://{host}", profile, endpoint, (os.getpid(), account))


@lru_cache(maxsize=32)
def _remote(root: str, profile: str | None, endpoint: str | None, _context: object) -> Remote:
    if root == "s3://":
        from pagemill.storage.s3 import S3

        return S3(profile, endpoint)
    if root.startswith(("http://", "https://")):
        from pagemill.storage.web import Web

        return Web(root)
    from pagemill.storage.other import Memory, OtherStore

    return Memory(root) if root.startswith("memory://") else OtherStore(root)


def cause(error: BaseException) -> str:
    """An error's cause in words, without its number and file name."""
    text = getattr(error, "strerror", None) or str(error) or type(error).__name__
    return text[0].lower() + text[1:] if text[1:2].islower() else text
