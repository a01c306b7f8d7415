from functools import partial

import httpx
import pytest
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

from pagemill.orchestration.server.app import PAUSES, retry_when_busy, upkeep_transport


@pytest.mark.parametrize(
    ("error", "failures", "status", "attempts"),
    [
        (TimeoutError, 0, 200, 1),
        (TimeoutError, 2, 200, 3),
        (TimeoutError, 99, 503, len(PAUSES) + 1),
        (ValueError, 1, 500, 1),
    ],
)
async def test_only_a_busy_answer_is_tried_again(error, failures, status, attempts):
    bodies = []

    async def endpoint(request):
        bodies.append(await request.body())
        if len(bodies) <= failures:
            raise error
        return Response()

    async def on_error(request, cause):
        return Response(status_code=503 if isinstance(cause, TimeoutError) else 500)

    async def body():
        yield b"in two "
        yield b"parts"

    routes = [Route("/", endpoint, methods=["POST"])]
    app = partial(
        retry_when_busy, Starlette(routes=routes, exception_handlers={Exception: on_error})
    )
    transport = httpx.ASGITransport(app, raise_app_exceptions=False)
    async with httpx.AsyncClient(transport=transport) as client:
        assert (await client.post("http://127.0.0.1/", content=body())).status_code == status
    assert bodies == [b"in two parts"] * attempts


async def test_upkeep_outlasts_a_database_that_is_nearly_always_busy():
    statuses = iter([503] * 20 + [204])

    async def delete(request):
        return Response(status_code=next(statuses))

    app = Starlette(routes=[Route("/", delete, methods=["DELETE"])])
    async with httpx.AsyncClient(transport=upkeep_transport(app)) as client:
        assert (await client.delete("http://127.0.0.1/")).status_code == 204
