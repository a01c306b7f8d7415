"""Tells an Office file by its bytes."""

import mmap
import re
import zipfile
from pathlib import Path

_OPEN_DOCUMENT = re.compile(
    rb"(?s).{30}mimetype.{0,64}application/vnd\.oasis\.opendocument\.(text|spreadsheet|presentation)"
)
_MAIN_PART = re.compile(rb"word/document\d*\.xml|xl/workbook\.xml|ppt/presentation\.xml")
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"  # the formats before 2007, and any that is encrypted
_OUTLOOK_STREAM = "__properties_version1.0".encode("utf-16-le")


def is_office_file(path: Path, head: bytes) -> bool:
    """`head` is its start. One that is damaged counts too, as far as it can be told."""
    if head.startswith(b"PK\x03\x04"):
        return bool(_OPEN_DOCUMENT.match(head)) or _is_office_zip(path, head)
    if head.startswith(_COMPOUND_FILE):
        return not _is_outlook_message(path)
    return head.startswith(b"{\\rtf")


def _is_office_zip(path: Path, head: bytes) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
    except (zipfile.BadZipFile, ValueError, NotImplementedError, OSError):
        return any(part in head for part in (b"[Content_Types].xml", b"_rels/"))
    is_open_document = {"mimetype", "content.xml"} <= set(names)
    return is_open_document or any(_MAIN_PART.fullmatch(name.encode()) for name in names)


def _is_outlook_message(path: Path) -> bool:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return data.find(_OUTLOOK_STREAM) >= 0
