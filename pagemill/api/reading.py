"""`pagemill.read`: one document through the core, with no Prefect and no workspace."""

import asyncio
import io
import os
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import BinaryIO, TypeVar
from urllib.parse import urlsplit

from msgspec.structs import replace

from pagemill.api import background
from pagemill.api.background import SlotsOpener
from pagemill.common.concurrency import Permit, PrioritySemaphore, in_daemon_thread, task_group
from pagemill.common.messages import printable
from pagemill.common.scratch import scratch_folder
from pagemill.config.credentials import Credentials
from pagemill.config.loading import load_settings
from pagemill.config.selection import select
from pagemill.document import Document, Page
from pagemill.engines.protocol import PageContext
from pagemill.engines.reader import Reader, open_file
from pagemill.errors import DocumentError, SetupError, UsageError
from pagemill.pdf.handle import Inspection
from pagemill.settings import READ_SERVER_WAIT_SECONDS, READ_SETTINGS, Settings
from pagemill.sources import Fetched, Fetcher, Source
from pagemill.sources.source import ARCHIVES, escape, kind_of
from pagemill.storage import is_url

T = TypeVar("T")
Location = str | os.PathLike[str]
Readable = Location | bytes | bytearray | memoryview | BinaryIO
Pages = str | int | Iterable[int] | None

_CHUNK = 1 << 20


def read(
    source: Readable,
    pages: Pages = None,
    *,
    api_key: str | None = None,
    password: str | Iterable[str] = (),
    config: Location | None = None,
    **settings: object,
) -> Document:
    """Read one PDF, image or Office file, as a run would. Many threads may call it at once.

    Args:
        source: A path, a URL, bytes, or a file that is open in binary mode.
        pages: Only these, counting from 1: `"3-5,9"`, a number, or several.
        api_key: The model server's key.
        password: One or several, for an encrypted PDF.
        config: A TOML file of settings.
        settings: The flags of `pagemill read`, such as `server="http://gpu:8000/v1"`.

    Raises:
        PagemillError: The file cannot be read, or the model server fails. A single page that
            fails is among the document's `doubts` instead.
    """
    return background.wait(_reading(source, pages, api_key, password, config, settings))


async def aread(
    source: Readable,
    pages: Pages = None,
    *,
    api_key: str | None = None,
    password: str | Iterable[str] = (),
    config: Location | None = None,
    **settings: object,
) -> Document:
    """`read`, leaving the event loop free. Cancelling it stops the work on its pages."""
    reading = _reading(source, pages, api_key, password, config, settings)
    return await asyncio.wrap_future(background.start(reading))


def _reading(
    source: Readable,
    pages: Pages,
    api_key: str | None,
    password: str | Iterable[str],
    config: Location | None,
    given: Mapping[str, object],
) -> Coroutine[object, object, Document]:
    settings = load_settings(given if pages is None else {**given, "pages": pages}, config)
    if given.keys() & {"chunk_size", "chunk_tokenizer"}:
        raise UsageError(
            "Give the size and the tokenizer to the document's `chunks(size)`, or to a loader as "
            "`size` and `tokenizer`."
        )
    if of_a_run := sorted(given.keys() - READ_SETTINGS):
        raise UsageError(f"`{of_a_run[0]}` is a setting of a run. Use `pagemill.convert` for it.")
    return read_document(source, settings, Credentials.given(api_key, password))


async def read_document(
    source: Readable,
    settings: Settings,
    secrets: Credentials,
    name: str = "",
    open_slots: SlotsOpener | None = None,
) -> Document:
    """It must run on the background loop, where the readers live. So must the next two."""
    name, work = name or _name_of(source), partial(_read_pages, settings)
    pages = await _with_file(work, source, settings, secrets, name, open_slots)
    keep_margins = settings.keep_margins
    return await in_daemon_thread(lambda: Document.assemble(name, pages, keep_margins=keep_margins))


async def count_pages(
    source: Readable,
    settings: Settings,
    secrets: Credentials,
    name: str,
    open_slots: SlotsOpener | None,
) -> int:
    async def count(_: Reader, file: Inspection) -> int:
        return file.pages

    return await _with_file(count, source, settings, secrets, name, open_slots)


async def render_page(
    source: Readable, number: int, side: int, settings: Settings, secrets: Credentials
) -> bytes:
    """A PNG, with so many pixels on its longer side."""

    async def render(reader: Reader, file: Inspection) -> bytes:
        _selected(str(number), file)
        return await PageContext(reader.pool, file, number, Permit(PrioritySemaphore(1))).render(
            side
        )

    return await _with_file(render, source, settings, secrets, _name_of(source), None)


async def _with_file(
    work: Callable[[Reader, Inspection], Awaitable[T]],
    source: Readable,
    settings: Settings,
    secrets: Credentials,
    name: str,
    open_slots: SlotsOpener | None,
) -> T:
    async def opened(reader: Reader) -> T:
        spare = folder / "repaired.pdf"
        try:
            file = await open_file(
                reader.pool, fetched.path, fetched.stamp, spare, settings, secrets
            )
        except DocumentError:
            if kind_of(name) not in ARCHIVES:
                raise
            raise DocumentError(
                "it is an archive or an e-mail, whose documents `pagemill convert` reads"
            ) from None
        if file.contents:
            raise DocumentError(
                "the PDF is a portfolio of documents, which `pagemill convert` reads"
            )
        return await work(reader, file)

    secrets |= Credentials.from_environment()
    try:
        with scratch_folder() as folder, closing(Fetcher(settings, folder)) as fetcher:
            fetched = await in_daemon_thread(lambda: _fetch(source, fetcher, folder, settings))
            shared = for_one_document(settings)
            return await background.with_reader(shared, secrets, opened, open_slots)
    except DocumentError as error:
        raise DocumentError(f"{printable(name)}: {error}.") from None


def for_one_document(settings: Settings) -> Settings:
    """vLLM takes minutes to start, so it is started only on request."""
    changes: dict[str, object] = {"pages": None}
    if settings.engine == "auto" and not (settings.server or settings.vllm_command):
        if settings.model or settings.has_second_stage:
            raise UsageError("A model needs --server, or --engine vlm to start one here.")
        changes["engine"] = "cpu"
    if settings.server and "max_server_ready_timeout" not in settings.model_fields_set:
        changes["max_server_ready_timeout"] = READ_SERVER_WAIT_SECONDS
    return settings.model_copy(update=changes)


def _name_of(source: Readable) -> str:
    if isinstance(source, str) and is_url(source):
        scheme, _, rest = source.partition("://")
        if scheme.lower() in ("http", "https"):  # its user part and its query may be secrets
            parts = urlsplit(source)
            rest = parts.netloc.rpartition("@")[2] + parts.path
        return escape(f"{scheme}://{rest}")
    named = source if isinstance(source, str | os.PathLike) else getattr(source, "name", None)
    return escape(os.fsdecode(named)) if isinstance(named, str | os.PathLike) else "document"


def _fetch(source: Readable, fetcher: Fetcher, folder: Path, settings: Settings) -> Fetched:
    """PDFium reads from a file, so whatever is not one is copied into `folder`."""
    if isinstance(source, str) and is_url(source):
        return fetcher.fetch(Source(escape(source), ""))
    if isinstance(source, bytes | bytearray | memoryview):
        source = io.BytesIO(source)
    if not isinstance(source, str | os.PathLike):
        path = _copied(source, folder, settings)
    elif "\0" in (location := os.path.expanduser(os.fsdecode(source))) or not location:
        raise UsageError("The source is no path. Give a file's content as bytes.")
    elif os.path.exists(location) and Path(location).is_fifo():
        with open(location, "rb") as pipe:
            path = _copied(pipe, folder, settings)
    else:
        path = Path(location).absolute()
    return fetcher.fetch(Source(escape(str(path)), ""))


def _copied(file: BinaryIO, folder: Path, settings: Settings) -> Path:
    """From where it stands. It stops once past the limit on size, which the fetcher reports."""
    if isinstance(file, io.TextIOBase) or not hasattr(file, "read"):
        raise UsageError(
            f"Give a path, a URL, bytes or a file that is open in binary mode, not a "
            f"{type(file).__name__}."
        )
    path = folder / "input"
    try:
        with path.open("wb") as copy:
            while copy.tell() <= settings.max_file_mb << 20 and (chunk := _chunk_of(file)):
                copy.write(chunk)
    except OSError as error:
        raise SetupError(f"The input cannot be copied to {folder}: {error.strerror}.") from None
    return path


def _chunk_of(file: BinaryIO) -> bytes:
    try:
        return file.read(_CHUNK)
    except (OSError, ValueError) as error:  # the latter if it is closed
        raise DocumentError(f"cannot be read: {error}") from None


def _selected(pages: str | None, file: Inspection) -> list[int]:
    if not (numbers := select(pages or "", file.pages)):
        raise DocumentError(f"it ends at page {file.pages:,}, before those asked for")
    return numbers


async def _read_pages(settings: Settings, reader: Reader, file: Inspection) -> list[Page]:
    numbers = _selected(settings.pages, file)
    tasks = []
    async with task_group() as group:
        for number in numbers:
            permit = await reader.pages_ahead.acquire()
            page = PageContext(
                reader.pool, file, number, permit, keep_margins=settings.keep_margins
            )
            tasks.append(group.create_task(reader.read_page(page)))
            tasks[-1].add_done_callback(partial(_release, page))
    return _accounted_for([task.result() for task in tasks], file)


def _release(page: PageContext, _: object) -> None:
    """A task that is cancelled before it starts would else keep its permit from later calls."""
    page.permit.release()


def _accounted_for(pages: list[Page], file: Inspection) -> list[Page]:
    """What a run says in a document's row must be said here by an error or a doubt."""
    if all(page.status == "failed" for page in pages):
        raise DocumentError(file.damage or f"page {pages[0].number}: {pages[0].reason}")
    if not file.damage:
        return pages
    *others, last = pages
    status = "suspect" if last.status in ("ok", "blank") else last.status
    reading = last.reading.doubted("damage", file.damage)
    return [*others, replace(last, status=status, reading=reading, reason=reading.reason)]
