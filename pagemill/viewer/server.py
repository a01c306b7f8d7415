"""The viewer's web server, on loopback: who may ask, and what a browser may do with the answers.

The secret travels in an address's fragment, which no request carries. The page at / trades it for
a cookie, and everything else but the static files needs that cookie.

A browser sends a cookie to every port of its host, but only under the cookie's path. So all that it
guards lies under a random root, which no other server can ask the browser for.
"""

import logging
import secrets
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from functools import partial
from pathlib import Path

from aiohttp import web

from pagemill.common.concurrency import in_daemon_thread, task_group
from pagemill.common.scratch import scratch_folder
from pagemill.config.credentials import Credentials
from pagemill.errors import PagemillError, UsageError
from pagemill.pdf.pool import Pool
from pagemill.report.jobs import RENDERER
from pagemill.report.templating import THEME
from pagemill.settings import Settings
from pagemill.storage import cause
from pagemill.viewer import VIEWER_PORT
from pagemill.viewer.catalog import LiveCatalog
from pagemill.viewer.pictures import Pictures
from pagemill.viewer.rendering import Renderer
from pagemill.viewer.routes import Routes
from pagemill.workspace.store import Store

log = logging.getLogger(__name__)

_PROCESSES = 2  # so that a page that hangs leaves one for the others
_STATIC = {path.name: path for path in (THEME, *(Path(__file__).parent / "static").iterdir())}
_TYPES = {".css": "text/css", ".js": "text/javascript"}
HOST = "127.0.0.1"
_HOST_NAMES = (HOST, "localhost")  # with any port, which a tunnel may change
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src blob: data:; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",  # the pages of a protected file stay off the browser's disk
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_SIGN_IN = (
    "This browser is not signed in. Open the address that pagemill view printed, and then come "
    "back to this page. That address changes each time the command starts."
)
Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


class Access:
    def __init__(self, port: int) -> None:
        self._secret = secrets.token_urlsafe(24)
        self._cookie = f"pagemill-{port}"  # a host's ports share their cookies
        self.root = f"/{secrets.token_hex(16)}"
        self.address = f"http://{HOST}:{port}/"

    @property
    def address_with_secret(self) -> str:
        return f"{self.address}#{self._secret}"

    @web.middleware
    async def guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        # Another name means a site that has pointed its own domain at this address.
        if request.headers.get("Host", "").partition(":")[0].lower() not in _HOST_NAMES:
            raise web.HTTPMisdirectedRequest(text=f"The viewer answers only at {self.address}")
        is_public = request.path == "/" or request.path.startswith("/static/")
        cookie = request.cookies.get(self._cookie, "")
        if not is_public and not self._is_secret(cookie.encode(errors="replace")):
            raise web.HTTPForbidden(text=_SIGN_IN)
        return await handler(request)

    async def sign_in(self, request: web.Request) -> web.Response:
        if not self._is_secret(await request.read()):
            raise web.HTTPForbidden(text=_SIGN_IN)
        response = web.Response(text=self.root)
        response.set_cookie(
            self._cookie, self._secret, path=self.root, httponly=True, samesite="Lax"
        )
        return response

    def _is_secret(self, given: bytes) -> bool:
        return secrets.compare_digest(given, self._secret.encode())


@asynccontextmanager
async def serving(
    store: Store, settings: Settings, credentials: Credentials, port: int | None = None
) -> AsyncIterator[Access]:
    """In this block the viewer answers, and its first page process is ready."""
    async with AsyncExitStack() as stack:
        listener = stack.enter_context(_listen(port))
        pool = await stack.enter_async_context(Pool(RENDERER, _PROCESSES, settings))
        async with task_group() as group:
            group.create_task(pool.warm())
            catalog = await in_daemon_thread(lambda: LiveCatalog(store))
        pictures = Pictures(pool, settings, credentials, stack.enter_context(scratch_folder()))
        stack.enter_context(closing(pictures))
        access = Access(listener.getsockname()[1])
        renderer = Renderer(store.url, access.root)
        application = _application(access, renderer)
        application.add_routes(Routes(store, catalog, pictures, renderer, _PROCESSES).table())
        # aiohttp's own log quotes the headers of a request that it cannot parse, cookie and all.
        silent = logging.Logger("aiohttp", logging.CRITICAL)
        runner = web.AppRunner(application, access_log=None, logger=silent, shutdown_timeout=0.5)
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        await web.SockSite(runner, listener).start()
        yield access


def _application(access: Access, renderer: Renderer) -> web.Application:
    @web.middleware
    async def explain(request: web.Request, handler: Handler) -> web.StreamResponse:
        knows_root = request.path.startswith(f"{access.root}/")  # no one else may learn it
        error_page = partial(renderer.respond, "error", leads_back=knows_root)
        try:
            return await handler(request)
        except web.HTTPError as error:
            return error_page(code=error.status, message=error.text)
        except web.HTTPRedirection:
            raise
        except PagemillError as error:
            return error_page(code=503, message=str(error))
        except Exception:
            log.exception(
                "The viewer failed at %s", request.rel_url.raw_path.removeprefix(access.root)
            )
            return error_page(code=500, message="The terminal has the cause.")

    async def front(_: web.Request) -> web.Response:
        return renderer.respond("sign_in")

    application = web.Application(middlewares=[explain, access.guard])
    application.on_response_prepare.append(_add_headers)
    application.add_routes(
        [web.get("/", front), web.post("/", access.sign_in), web.get("/static/{name}", _static)]
    )
    return application


async def _static(request: web.Request) -> web.Response:
    if not (path := _STATIC.get(request.match_info["name"])):
        raise web.HTTPNotFound
    return web.Response(body=path.read_bytes(), content_type=_TYPES[path.suffix], charset="utf-8")


def _listen(port: int | None) -> socket.socket:
    if port is None:
        with suppress(OSError):
            return socket.create_server((HOST, VIEWER_PORT))
    try:
        return socket.create_server((HOST, port or 0))
    except OSError as error:
        reason = cause(error).partition(" (while")[0]
        raise UsageError(f"Cannot listen on port {port}: {reason}. Change --port.") from None


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
