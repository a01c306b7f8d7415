"""What the HTTP service tells Prometheus."""

import time

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_SECONDS = 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 180, 600


class Metrics:
    def __init__(self) -> None:
        self.registry = own = CollectorRegistry()
        self.requests = Counter("pagemill_requests", "Answered.", ["route", "status"], registry=own)
        self.seconds = Histogram(
            "pagemill_request_seconds", "To answer.", ["route"], buckets=_SECONDS, registry=own
        )
        self.open = Gauge("pagemill_requests_open", "In progress.", registry=own)
        self.pages = Counter("pagemill_pages", "Read, outside jobs.", ["status"], registry=own)
        self.jobs = Gauge("pagemill_jobs", "That have not expired.", ["state"], registry=own)

    def around(self, app: ASGIApp) -> ASGIApp:
        async def measured(scope: Scope, receive: Receive, send: Send) -> None:
            async def sending(message: Message) -> None:
                if message["type"] == "http.response.start":
                    route = getattr(scope.get("route"), "path", "")
                    self.requests.labels(route, message["status"]).inc()
                    self.seconds.labels(route).observe(time.monotonic() - began)
                await send(message)

            if scope["type"] != "http":
                await app(scope, receive, send)
                return
            began = time.monotonic()
            with self.open.track_inprogress():
                await app(scope, receive, sending)

        return measured
