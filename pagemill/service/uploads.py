"""A request's file, from its body or from a form, and work that ends when its client leaves."""

import asyncio
import shutil
from collections.abc import AsyncIterator, Coroutine
from pathlib import Path
from typing import Annotated, Any, NamedTuple, TypeVar
from urllib.parse import unquote_to_bytes

from fastapi import Header, HTTPException, Request
from starlette.datastructures import UploadFile
from starlette.requests import ClientDisconnect

from pagemill.api import background
from pagemill.common.messages import printable
from pagemill.common.scratch import scratch_folder

T = TypeVar("T")
_ENCODED = " In UTF-8, which may be percent-encoded."
_FILE = {"type": "string", "format": "binary"}
_FORM = {"type": "object", "properties": {"file": _FILE}, "required": ["file"]}
# The routes read their bodies themselves, so FastAPI cannot describe them.
BODY = {
    "requestBody": {
        "required": True,
        "content": {
            "multipart/form-data": {"schema": _FORM},
            "application/octet-stream": {"schema": _FILE},
        },
    }
}


class Upload(NamedTuple):
    path: Path
    name: str  # as the client calls it, which is only ever shown
    passwords: tuple[str, ...]


async def receive_upload(
    request: Request,
    x_filename: Annotated[str, Header(description="The file's name." + _ENCODED)] = "",
    x_password: Annotated[str, Header(description="An encrypted PDF's." + _ENCODED)] = "",
) -> AsyncIterator[Upload]:
    name = _decoded(x_filename)
    with scratch_folder() as folder:
        with (path := folder / "upload").open("wb") as file:
            if request.headers.get("content-type", "").startswith("multipart/form-data"):
                async with request.form(max_files=1) as form:
                    if not isinstance(part := form.get("file"), UploadFile):
                        raise HTTPException(422, "The form has no file in a field named `file`.")
                    if len(form) > 1:
                        raise HTTPException(
                            422, "The form takes only `file`. Put the rest in the URL."
                        )
                    await asyncio.to_thread(shutil.copyfileobj, part.file, file)
                    name = part.filename or name
            else:
                async for chunk in request.stream():
                    file.write(chunk)
        passwords = (_decoded(x_password), _decoded(x_password.replace("%", "%25"))) * bool(
            x_password
        )
        yield Upload(path, printable(name[:255]) or "document", passwords)


def _decoded(header: str) -> str:
    return unquote_to_bytes(header.encode("latin-1")).decode(errors="replace")


async def while_connected(request: Request, work: Coroutine[object, object, T]) -> T:
    """Does the work where the readers live. The request's body must have been read."""
    working = asyncio.wrap_future(background.start(work))
    leaving: asyncio.Future[Any] = asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([working, leaving], return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise ClientDisconnect
        return working.result()
    finally:
        working.cancel()
        leaving.cancel()
