"""Starts the HTTP service, and keeps its reader ready."""

import asyncio
import ipaddress
import logging
import socket
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import uvicorn

from pagemill.api import background
from pagemill.api.reading import for_one_document
from pagemill.common.concurrency import in_background
from pagemill.config.credentials import SERVICE_KEY_VARIABLE, Credentials
from pagemill.document.chunking import ChunkSize
from pagemill.engines.choice import wants_model
from pagemill.errors import PagemillError, SetupError, UsageError
from pagemill.flows.service import open_slots
from pagemill.service.app import Service, build_app
from pagemill.service.jobs import Jobs
from pagemill.service.metrics import Metrics
from pagemill.settings import Settings

log = logging.getLogger(__name__)

_STOP_SECONDS = 10  # for the requests in progress


@dataclass(frozen=True)
class ServiceOptions:
    address: tuple[str, int]
    key: str | None
    jobs: Path
    job_hours: float
    max_upload_mb: int
    max_uploads: int


async def serve(options: ServiceOptions, settings: Settings, secrets: Credentials) -> None:
    ChunkSize.of(settings.chunk_size, settings.chunk_tokenizer)
    listener = _listen(options)
    settings = settings.model_copy(update={"engine": for_one_document(settings).engine})
    jobs = Jobs(options.jobs, settings, secrets, timedelta(hours=options.job_hours))
    service = Service(
        settings, secrets, open_slots if wants_model(settings) else None, jobs, Metrics()
    )
    app = build_app(service, options.key, options.max_upload_mb << 20, options.max_uploads)
    config = uvicorn.Config(
        app, log_config=None, access_log=False, timeout_graceful_shutdown=_STOP_SECONDS
    )
    async with jobs.running(), in_background(_keep_ready(service)):
        host, port = listener.getsockname()[:2]
        log.info(
            "Listening on http://%s:%d. Its page is /docs.",
            f"[{host}]" if ":" in host else host,
            port,
        )
        await uvicorn.Server(config).serve([listener])


def _listen(options: ServiceOptions) -> socket.socket:
    host, port = options.address
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        if not (options.key or ipaddress.ip_address(address[0]).is_loopback):
            raise UsageError(
                f"Other machines could reach {host}. Set {SERVICE_KEY_VARIABLE} to a long secret, "
                "which clients then send as a bearer token."
            )
        return socket.create_server(address, family=family, backlog=2048)
    except OSError as error:
        raise SetupError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Check --listen."
        ) from None


async def _keep_ready(service: Service) -> None:
    """An idle reader would close, and the next upload would wait for a new one."""
    settings, problem = for_one_document(service.settings), ""
    while True:
        using = background.with_reader(
            settings, service.secrets, lambda _: asyncio.sleep(0), service.open_slots
        )
        try:
            await asyncio.wrap_future(background.start(using))
            problem = ""
        except PagemillError as error:
            if problem != (problem := str(error)):
                log.warning("%s", problem)
        await asyncio.sleep(background.IDLE_SECONDS / 4)
