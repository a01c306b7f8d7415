"""Who may ask, and what a browser may do with the answers.

The secret travels in an address's fragment, which no request carries. The page at / trades it for
a cookie, and everything else but the static files needs that cookie.

A browser sends a cookie to every port of its host, but only under the cookie's path. So all that it
guards lies under a random root, which no other server can ask the browser for.
"""

import secrets
from collections.abc import Awaitable, Callable

from aiohttp import web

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


async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
