"""Makes vLLM ask for its key at every address but /health.

By itself it asks only under /v1 and a few other prefixes, while /invocations serves chat too. This
runs in vLLM's environment, so it uses nothing of Pagemill's, and no syntax past Python 3.9.
"""

import os
import secrets
from typing import Any


class RequireKey:
    """ASGI middleware, for `vllm serve --middleware pagemill_guard.RequireKey`."""

    def __init__(self, app: Any) -> None:
        self._app = app
        self._key = os.fsencode(os.environ["VLLM_API_KEY"])

    async def __call__(self, scope: dict[str, Any], receive: Any, send: Any) -> None:
        if scope["type"] == "lifespan" or scope["path"] == "/health" or self._has_key(scope):
            await self._app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            headers = [(b"content-type", b"application/json")]
            await send({"type": "http.response.start", "status": 401, "headers": headers})
            await send({"type": "http.response.body", "body": b'{"error":"Unauthorized"}'})

    def _has_key(self, scope: dict[str, Any]) -> bool:
        scheme, _, key = dict(scope["headers"]).get(b"authorization", b"").partition(b" ")
        return bool(key) and scheme.lower() == b"bearer" and secrets.compare_digest(key, self._key)
