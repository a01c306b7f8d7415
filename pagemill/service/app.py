"""The HTTP service's routes."""

import asyncio
from collections import Counter
from dataclasses import dataclass, replace
from typing import Annotated, Any, get_args

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp

from pagemill import __version__
from pagemill.api.background import SlotsOpener
from pagemill.api.reading import count_pages, read_document
from pagemill.config.credentials import Credentials
from pagemill.config.selection import normalise
from pagemill.document import Document
from pagemill.document.chunking import LEAST_CHUNK_SIZE, ChunkSize
from pagemill.document.frames import as_json, chunk_records
from pagemill.errors import DocumentError, PagemillError, UsageError
from pagemill.service.guard import RETRY_AFTER, Guard
from pagemill.service.jobs import MOST_WAITING, Jobs
from pagemill.service.metrics import Metrics
from pagemill.service.schemas import Format, Job, JobState, LoadedPage, Problem, Result
from pagemill.service.uploads import BODY, Upload, receive_upload, while_connected
from pagemill.settings import Settings

_CLIENT_LEFT = 499
_PROBLEMS = {
    400: "The form is malformed.",
    401: "The key is missing or wrong.",
    404: "There is no such job, or it has expired.",
    409: "The job is not done.",
    413: "The upload is too large.",
    422: "The file cannot be read, or a parameter is wrong.",
    429: "The service is busy. Try again after Retry-After.",
    503: "The model's server fails.",
}


@dataclass(frozen=True)
class Service:
    settings: Settings
    secrets: Credentials
    open_slots: SlotsOpener | None  # for a model, whose requests count against the gpu limit
    jobs: Jobs
    metrics: Metrics

    async def read(self, request: Request, upload: Upload, pages: str | None = None) -> Document:
        settings = self.settings.model_copy(update={"pages": pages})
        secrets = replace(self.secrets, passwords=upload.passwords + self.secrets.passwords)
        reading = read_document(upload.path, settings, secrets, upload.name, self.open_slots)
        document = await while_connected(request, reading)
        for page in document.pages:
            self.metrics.pages.labels(page.status).inc()
        return document


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


Own = Annotated[Service, Depends(_service)]
Uploaded = Annotated[Upload, Depends(receive_upload)]


@dataclass
class Shape:
    """What a result is to hold."""

    service: Own
    format: Format = "markdown"
    chunk_size: Annotated[int | None, Query(ge=LEAST_CHUNK_SIZE, le=10**9)] = None

    def of(self, document: Document) -> Result:
        whole, settings = as_json(document), self.service.settings
        if self.format == "chunks":
            size = ChunkSize.of(self.chunk_size or settings.chunk_size, settings.chunk_tokenizer)
            whole["chunks"] = list(chunk_records(document, size))
        wanted = "source", "pages", "doubts", "text" if self.format == "markdown" else self.format
        return Result.model_validate({key: whole[key] for key in wanted})


async def _job(service: Own, id: str) -> Job:
    if job := service.jobs.all.get(id):
        return job
    raise HTTPException(404, _PROBLEMS[404])


async def _refuse_unknown_parameters(request: Request) -> None:
    """A misspelt `pages` would otherwise read them all."""
    route = request.app.openapi()["paths"][request.scope["route"].path][request.method.lower()]
    known = [each["name"] for each in route.get("parameters", ()) if each["in"] == "query"]
    if unknown := request.query_params.keys() - known:
        takes = ", ".join(known) or "none"
        raise UsageError(f"{min(unknown)}: there is no such parameter. This request takes {takes}.")


def _problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": Problem, "description": _PROBLEMS[status]} for status in statuses}


Shaped = Annotated[Shape, Depends()]
Found = Annotated[Job, Depends(_job)]
_UPLOADING: dict[str, Any] = {"openapi_extra": BODY, "responses": _problems(400, 413, 429, 503)}
routes = APIRouter(
    dependencies=[Depends(_refuse_unknown_parameters)], responses=_problems(401, 422)
)


@routes.post("/read", response_model_exclude_unset=True, **_UPLOADING)
async def read(
    request: Request,
    upload: Uploaded,
    shape: Shaped,
    pages: Annotated[str | None, Query(max_length=1000, description="Such as 3-5,9.")] = None,
) -> Result:
    """Read one document, and wait for it."""
    try:
        selection = None if pages is None else normalise(pages)
    except ValueError as error:
        raise UsageError(f"pages: {error}.") from None
    return await asyncio.to_thread(shape.of, await shape.service.read(request, upload, selection))


@routes.put("/process", **_UPLOADING)
async def process(request: Request, upload: Uploaded, service: Own) -> list[LoadedPage]:
    """Read one document, as Open WebUI's external document loader expects."""
    document = await service.read(request, upload)
    return [
        # Open WebUI counts pages from 0, as its own loader does.
        LoadedPage(
            page_content=text,
            metadata={"source": upload.name, "page": page.number - 1, "doubt": page.reason}
            | {"page_label": page.label or str(page.number)},
        )
        for page, text in zip(document.pages, document.page_texts, strict=True)
    ]


@routes.post("/jobs", status_code=202, **_UPLOADING)
async def submit_job(request: Request, upload: Uploaded, service: Own, response: Response) -> Job:
    """Begin to read a long document. It goes on if the service is restarted."""
    if service.jobs.is_full:
        raise HTTPException(429, f"{MOST_WAITING} jobs are waiting. Try again later.", RETRY_AFTER)
    secrets = replace(service.secrets, passwords=upload.passwords + service.secrets.passwords)
    counting = count_pages(upload.path, service.settings, secrets, upload.name, service.open_slots)
    pages = await while_connected(request, counting)
    job = await service.jobs.submit(upload.path, upload.name, pages, upload.passwords)
    response.headers["Location"] = f"/jobs/{job.id}"
    return job


@routes.get("/jobs/{id}", responses=_problems(404))
async def job_progress(job: Found) -> Job:
    return job


@routes.get("/jobs/{id}/result", response_model_exclude_unset=True, responses=_problems(404, 409))
async def job_result(job: Found, shape: Shaped) -> Result:
    if job.state != "done":
        raise HTTPException(409, f"The job is {job.state}. {job.reason}".strip())
    return await asyncio.to_thread(lambda: shape.of(shape.service.jobs.document(job)))


@routes.delete("/jobs/{id}", status_code=204, responses=_problems(404))
async def delete_job(job: Found, service: Own) -> None:
    """Cancel the job if it has not ended, and delete its file and its result."""
    await service.jobs.delete(job)


@routes.get("/metrics", responses={200: {"content": {"text/plain": {}}}})
async def metrics(service: Own) -> Response:
    """For Prometheus."""
    states = Counter(job.state for job in service.jobs.all.values())
    for state in get_args(JobState):
        service.metrics.jobs.labels(state).set(states[state])
    return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)


async def health() -> dict[str, str]:
    return {"status": "ok"}


async def _explain(_: Request, error: Exception) -> Response:
    if isinstance(error, ClientDisconnect):
        return Response(status_code=_CLIENT_LEFT)
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        error = UsageError(f"{first['loc'][-1]}: {first['msg']}.")
    if isinstance(error, DocumentError | UsageError):
        return JSONResponse({"detail": str(error).replace("--password", "X-Password")}, 422)
    return JSONResponse({"detail": str(error)}, 503, RETRY_AFTER)


async def _wrong_method(request: Request, error: Exception) -> Response:
    """Starlette's own answer names the methods of only one route with that path."""
    path = request.url.path
    own = (x for x in routes.routes if isinstance(x, APIRoute) and x.path_regex.match(path))
    allowed = sorted({method for route in own for method in route.methods or ()}) or ["GET"]
    return JSONResponse({"detail": "Method Not Allowed"}, 405, {"Allow": ", ".join(allowed)})


def build_app(service: Service, key: str | None, most_bytes: int, most_uploads: int) -> ASGIApp:
    app: FastAPI = FastAPIOffline(title="Pagemill", version=__version__, redoc_url=None)
    app.state.service = service
    # The guard checks the key. This only tells the OpenAPI page to ask for it.
    app.include_router(routes, dependencies=[Depends(HTTPBearer(auto_error=False))] * bool(key))
    app.get("/health")(health)
    for kind in (PagemillError, RequestValidationError, ClientDisconnect):
        app.add_exception_handler(kind, _explain)
    app.add_exception_handler(405, _wrong_method)
    return service.metrics.around(Guard(app, key, most_bytes, most_uploads))
