"""What a request must pass before any of its body is read: its key, its size, and room for it."""

import hmac
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pagemill.storage import is_loopback

_OPEN = "/health", "/docs", "/openapi.json", "/static-offline-docs/"  # they show no document
RETRY_AFTER = {"Retry-After": "5"}


@dataclass
class Guard:
    app: ASGIApp
    key: str | None
    most_bytes: int
    most_uploads: int  # at once
    uploads: int = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        is_upload = scope["method"] in ("POST", "PUT")
        if refusal := self._refusal(scope["path"], Headers(scope=scope), is_upload):
            response = JSONResponse(
                {"detail": refusal.detail}, refusal.status_code, refusal.headers
            )
            return await response(scope, receive, send)
        received = 0

        async def counting() -> Message:
            """A body that is sent in chunks states no length."""
            nonlocal received
            message = await receive()
            if (received := received + len(message.get("body", b""))) > self.most_bytes:
                raise self._too_large()
            return message

        self.uploads += is_upload
        try:
            await self.app(scope, counting, send)
        finally:
            self.uploads -= is_upload

    def _refusal(self, path: str, headers: Headers, is_upload: bool) -> HTTPException | None:
        if not self.key and _is_from_a_web_page(headers):
            return HTTPException(403, "Without a key, only programs on this machine are served.")
        if self.key and not path.startswith(_OPEN):
            scheme, _, given = headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not hmac.compare_digest(
                given.encode("latin-1"), self.key.encode()
            ):
                detail = "Send the service's key: `Authorization: Bearer KEY`."
                return HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})
        if int(headers.get("content-length", 0)) > self.most_bytes:
            return self._too_large()
        if is_upload and self.uploads >= self.most_uploads:
            detail = f"{self.uploads} uploads are in progress (--max-uploads). Try again soon."
            return HTTPException(429, detail, RETRY_AFTER)
        return None

    def _too_large(self) -> HTTPException:
        return HTTPException(
            413, f"The upload is over {self.most_bytes >> 20} MB (--max-upload-mb)."
        )


def _is_from_a_web_page(headers: Headers) -> bool:
    """Any site can have a browser post to loopback, or point its own name there and read too."""
    host = headers.get("host", "")
    try:
        origin = urlsplit(headers.get("origin", f"//{host}")).netloc
        return origin != host or not is_loopback(f"//{host}")
    except ValueError:
        return True
