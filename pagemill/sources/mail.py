"""The parts of an e-mail, as an archive's members. A part's place among them is its offset."""

import email
import email.policy
import mimetypes
from codecs import BOM_UTF8
from collections.abc import Iterator
from email.errors import CloseBoundaryNotFoundDefect, StartBoundaryNotFoundDefect
from email.message import Message
from typing import IO, cast

from pagemill.settings import Limits
from pagemill.sources.archives import CHUNK, LimitError, Member, check_limits
from pagemill.sources.source import Kind, escape, kind_of, size_problem

_CUT = (CloseBoundaryNotFoundDefect, StartBoundaryNotFoundDefect)


def mail_members(file: IO[bytes], limits: Limits) -> Iterator[Member]:
    """The text and its pictures too, under names that are no input's, so that they are listed."""
    data = bytearray()
    while chunk := file.read(CHUNK):
        data += chunk
        if problem := size_problem(len(data), limits):
            raise LimitError(problem)
    message = parse(bytes(data))
    if not message.keys():
        raise ValueError("it has no e-mail's headers")
    parts = parts_of(message)
    check_limits(len(parts), len(data), limits)
    html = b"".join(content_of(part) for part in parts if part.get_content_type() == "text/html")
    for index, part in enumerate(parts):
        name = _name_of(part) + (" (inline)" if _is_shown_in(html, part) else "")
        yield Member(escape(name), index, len(content_of(part)))
    if any(isinstance(defect, _CUT) for part in message.walk() for defect in part.defects):
        raise EOFError("the e-mail is cut off")


def parse(data: bytes) -> Message:
    try:
        return email.message_from_bytes(data.removeprefix(BOM_UTF8), policy=email.policy.default)
    except (LookupError, AttributeError, TypeError) as error:  # as some malformed headers give
        raise ValueError("a header of the e-mail is malformed") from error


def parts_of(message: Message) -> list[Message]:
    """With those of the messages that it forwards."""
    return [part for part in message.walk() if not part.is_multipart()]


def content_of(part: Message) -> bytes:
    return cast(bytes | None, part.get_payload(decode=True)) or b""


def _name_of(part: Message) -> str:
    extension = mimetypes.guess_extension(part.get_content_type()) or ""
    if not (name := part.get_filename()):
        return ("body" if part.get_content_maintype() == "text" else "attachment") + extension
    is_unlabelled = kind_of(name) is Kind.OTHER and kind_of(extension) is Kind.DOCUMENT
    return name + extension if is_unlabelled else name


def _is_shown_in(html: bytes, part: Message) -> bool:
    identifier = next((v for k, v in part.raw_items() if k.lower() == "content-id"), "")
    link = f"cid:{identifier.strip().strip('<>')}".encode(errors="replace")
    return part.get_content_maintype() == "image" and bool(identifier) and link in html
