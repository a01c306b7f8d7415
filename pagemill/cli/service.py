"""`pagemill api` and `pagemill mcp`."""

import asyncio
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from pagemill.api import background
from pagemill.cli.arguments import Invocation
from pagemill.cli.display import Display
from pagemill.common.home import home_path
from pagemill.config.credentials import SERVICE_KEY_VARIABLE, Credentials
from pagemill.errors import ExitCode, SetupError, UsageError
from pagemill.pipeline.run import Progress


def api(call: Invocation) -> ExitCode:
    with _needing("api"):
        from pagemill.service.server import ServiceOptions, serve

    given = call.options
    options = ServiceOptions(
        address=given.listen,
        key=os.environ.get(SERVICE_KEY_VARIABLE, "").strip() or None,
        jobs=Path(given.jobs or home_path() / "jobs").expanduser().absolute(),
        job_hours=given.job_hours,
        max_upload_mb=given.max_upload_mb,
        max_uploads=given.max_uploads,
    )
    with Display(Progress(), None), closing(background):
        asyncio.run(
            serve(options, call.settings, call.credentials | Credentials.from_environment())
        )
    return ExitCode.INTERRUPTED


def mcp(call: Invocation) -> ExitCode:
    with _needing("mcp"):
        from pagemill.service.mcp import Library, build_server

    folders = [Path(name).expanduser() for name in call.options.folders]
    for name, folder in zip(call.options.folders, folders, strict=True):
        if not (name and folder.is_dir()):
            raise UsageError(f"{name!r} is no folder. Name those whose documents may be read.")
    build_server(Library(folders, call.settings, call.credentials)).run()
    return ExitCode.OK


@contextmanager
def _needing(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise SetupError(
            f"`pagemill {extra}` needs {error.name}. Run `pip install '.[{extra}]'` in a clone of "
            "Pagemill."
        ) from None
