"""One OpenAI-compatible server, over HTTP."""

import ipaddress
import re
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
import msgspec

from pagemill.errors import SetupError
from pagemill.serving.metrics import parse_load
from pagemill.serving.replies import Answer, Event, Fault, error_message, failure
from pagemill.serving.window import Load

_EVENTS = msgspec.json.Decoder(Event)
_QUICK = aiohttp.ClientTimeout(total=10)
_PATIENT = aiohttp.ClientTimeout(sock_connect=20)  # silence is for the endpoint to judge
_MOST_BYTES = 16 << 20  # of a reply that is not streamed, or of one event


@dataclass(frozen=True)
class ServedModel:
    name: str
    root: str = ""  # what an alias stands for
    context: int | None = None


class Client:
    def __init__(self, url: str, api_key: str | None) -> None:
        self.url = url
        self._root = url.removesuffix("/v1")
        self._api_key = api_key
        self._has_answered = False
        self._session = aiohttp.ClientSession(
            # vLLM closes an idle connection after 5 s; ours must be dropped first.
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=3),
            headers={"Authorization": f"Bearer {api_key}"} if api_key else {},
            proxy=_proxy_for(url),
        )

    async def close(self) -> None:
        await self._session.close()

    async def models(self) -> list[ServedModel]:
        """Empty if the server does not list its models."""
        status, body = await self._get(f"{self.url}/models")
        if status in (401, 429) or status >= 500:
            raise self._failure(status, body)
        try:
            listed = msgspec.json.decode(body)["data"] if status == 200 else []
            return [
                ServedModel(m["id"], m.get("root") or "", m.get("max_model_len")) for m in listed
            ]
        except (msgspec.DecodeError, KeyError, TypeError, AttributeError):
            return []

    async def vllm_version(self) -> tuple[int, int] | None:
        status, body = await self._get(f"{self._root}/version")
        found = re.search(rb'"version":\s*"(\d+)\.(\d+)', body) if status == 200 else None
        return (int(found[1]), int(found[2])) if found else None

    async def check_health(self) -> None:
        status, _ = await self._get(f"{self._root}/health")
        if status >= 500:
            raise Fault(f"its health check answers HTTP {status}")

    async def load(self) -> Load | None:
        status, body = await self._get(f"{self._root}/metrics")
        return parse_load(body) if status == 200 else None

    async def post(self, body: bytes) -> aiohttp.ClientResponse:
        """Send a chat completion. Leaving the response's context early aborts it on the server."""
        try:
            return await self._session.post(
                f"{self.url}/chat/completions",
                data=aiohttp.BytesPayload(memoryview(body), content_type="application/json"),
                timeout=_PATIENT,
                allow_redirects=False,
            )
        except (aiohttp.ClientError, TimeoutError) as error:
            raise self._gone(error) from None

    async def read(
        self, response: aiohttp.ClientResponse, heard: Callable[[Answer], str | None]
    ) -> Answer:
        """`heard` sees the answer grow, and may end it by giving a finish reason."""
        answer = Answer()
        try:
            if response.status != 200:
                body = await response.content.read(65536)
                raise self._failure(response.status, body, response.headers.get("Retry-After"))
            async for events in _events(response):
                for event in events:
                    self._take(answer, event)
                if (answer.text or answer.finish or answer.thinking) and (cut := heard(answer)):
                    answer.finish = cut
                    break
        except (aiohttp.ClientError, TimeoutError) as error:
            raise self._gone(error) from None
        if answer.finish in (None, "abort", "error"):
            raise Fault(f"the answer broke off (finish reason: {answer.finish})")
        self._has_answered = True
        return answer

    def _take(self, answer: Answer, data: bytes) -> None:
        try:
            event = _EVENTS.decode(data)
        except (msgspec.DecodeError, UnicodeError):
            raise Fault(f"the reply is not a chat completion: {self._quote(data)}") from None
        if event.error:
            code = event.error.get("code") if isinstance(event.error, dict) else None
            raise self._failure(int(str(code)) if str(code).isdigit() else 500, data)
        for choice in (event.choices or [])[:1]:
            if piece := choice.delta or choice.message:
                answer.text += piece.content or ""
                answer.thinking |= bool(piece.reasoning or piece.reasoning_content)
            answer.finish = choice.finish_reason or answer.finish
        if event.usage:
            answer.input_tokens = event.usage.prompt_tokens or 0
            answer.output_tokens = event.usage.completion_tokens or 0

    async def _get(self, url: str) -> tuple[int, bytes]:
        try:
            async with self._session.get(url, timeout=_QUICK, allow_redirects=False) as response:
                return response.status, await response.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise self._gone(error) from None

    def _quote(self, body: bytes) -> str:
        message = error_message(body)  # some servers repeat the key that they refuse
        return (message.replace(self._api_key, "***") if self._api_key else message)[:300]

    def _failure(self, status: int, body: bytes, retry_after: str | None = None) -> Exception:
        if self._has_answered and status in (403, 404):  # a gateway's mood, or one page's filter
            return Fault(f"HTTP {status}: {self._quote(body)}")
        return failure(self.url, status, self._quote(body), retry_after)

    def _gone(self, error: Exception) -> Exception:
        if isinstance(error, aiohttp.ClientSSLError) and not self._has_answered:
            return SetupError(f"No secure connection to {self.url}: {error}. Check --server.")
        if isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
            return Fault("it takes no connection", accepted=False)
        return Fault(f"the connection broke ({type(error).__name__})")


async def _events(response: aiohttp.ClientResponse) -> AsyncIterator[list[bytes]]:
    """The events that each read completes; a reply that is not a stream is one event."""
    streamed = response.content_type == "text/event-stream"
    rest = b""
    async for data in response.content.iter_any():
        rest += data
        if streamed:
            *lines, rest = rest.split(b"\n")
            events = (line[5:].strip() for line in lines if line.startswith(b"data:"))
            yield [event for event in events if event and event != b"[DONE]"]
        if len(rest) > _MOST_BYTES:
            raise Fault(f"the reply is larger than {_MOST_BYTES >> 20} MB")
    if not streamed:
        yield [rest]


def _proxy_for(url: str) -> str | None:
    parts = urlsplit(url)
    host = parts.hostname or ""
    try:
        address = ipaddress.ip_address(host)
        local = address.is_loopback or address.is_unspecified
    except ValueError:
        local = host == "localhost" or host.endswith(".localhost")
    return None if local or proxy_bypass(host) else getproxies().get(parts.scheme)
