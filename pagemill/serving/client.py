"""One OpenAI-compatible server, over HTTP. Its streams are read in few and large pieces."""

import asyncio
import re
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import dataclass
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
import msgspec

from pagemill.common import clock
from pagemill.common.messages import printable
from pagemill.errors import SetupError
from pagemill.serving.metrics import Load, parse_load
from pagemill.serving.replies import (
    COMPLETE,
    Answer,
    Event,
    Fault,
    QuotaSpent,
    UnknownModel,
    error_message,
    failure,
    finish_reason,
)
from pagemill.storage import is_loopback

_EVENTS = msgspec.json.Decoder(Event)
_GET_SECONDS = 10
_CONNECT_ONLY = aiohttp.ClientTimeout(sock_connect=20)  # the endpoint times a server's silence
_MAX_ERROR_BYTES = 65536

_MAX_BYTES = 16 << 20  # of a reply that is not streamed, or of one event
_DATA = re.compile(rb"\ndata: *(?!\[DONE\])(\S.*)")

_EVENTS_WORTH_A_PAUSE = 3  # pausing costs about as much as waking twice
_MIN_EVENTS = 6  # fewer show no rate: a stream opens with several at once
_PAUSE_SHARE = 0.05  # of a typical answer's time; its end is noticed half as late on average
_MIN_PAUSE, _MAX_PAUSE = 0.02, 2.0
_MIN_INTERVAL, _MAX_INTERVAL = 16, 256  # tokens; a loop is noticed up to so much later
_MAX_CHUNK_SECONDS = 5.0
_TIMEOUT_SHARE = 1 / 30  # of --request-timeout: no gap that we cause may pass for silence
_SMOOTHING = 0.1


class ServedModel(msgspec.Struct, frozen=True):
    name: str = msgspec.field(name="id")
    root: str | None = None  # what an alias stands for
    context: int | None = msgspec.field(name="max_model_len", default=None)
    owned_by: str | None = None


class _ModelList(msgspec.Struct):
    data: list[ServedModel]


@dataclass(frozen=True)
class ServerInfo:
    models: tuple[ServedModel, ...] = ()  # empty if the server does not list them
    vllm_version: tuple[int, int] | None = None

    @property
    def is_vllm(self) -> bool:
        return bool(self.vllm_version) or any(each.owned_by == "vllm" for each in self.models)

    def find(self, name: str) -> ServedModel | None:
        return next((each for each in self.models if each.name == name), None)

    def rules_out(self, name: str) -> bool:
        """Only vLLM lists every name that it takes. Gemini, Ollama and Azure take others too."""
        return self.is_vllm and bool(self.models) and not self.find(name)

    def names(self, most: int = 20) -> str:
        more = f" and {len(self.models) - most} more" if len(self.models) > most else ""
        return printable(", ".join(each.name for each in self.models[:most])) + more


class Client:
    def __init__(self, url: str, api_key: str | None, *, request_timeout: float = 300) -> None:
        self.url = url
        self.server = ServerInfo()  # as of the last `identify`
        self._base, _, query = url.partition("?")
        self._query = f"?{query}" if query else ""
        self._root = self._base.removesuffix("/v1")
        self._api_key = api_key
        self.pacing = Pacing(request_timeout)
        self._has_answered = False
        self._session = aiohttp.ClientSession(
            # vLLM closes an idle connection after 5 s; ours must be dropped first.
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=3),
            # Compression would cost both sides CPU, and can make a proxy hold a stream back.
            headers={"Accept-Encoding": "identity"} | _credentials(api_key, is_azure=bool(query)),
            proxy=_proxy_for(url),
            timeout=_CONNECT_ONLY,
        )

    async def close(self) -> None:
        await self._session.close()

    async def models(self) -> tuple[ServedModel, ...]:
        """Empty if the server does not list its models."""
        status, body = await self._get(f"{self._base}/models{self._query}")
        if status in (401, 429) or status >= 500:
            raise self._failure(status, body)
        try:
            listed = msgspec.json.decode(body, type=_ModelList, strict=False)
        except (msgspec.DecodeError, UnicodeError):
            return ()
        return tuple(listed.data)

    async def identify(self) -> ServerInfo:
        models = await self.models()
        status, body = await self._get(f"{self._root}/version")
        found = re.search(rb'"version":\s*"(\d+)\.(\d+)', body) if status == 200 else None
        self.server = ServerInfo(models, (int(found[1]), int(found[2])) if found else None)
        return self.server

    async def check_health(self) -> None:
        """Only vLLM is asked: LiteLLM's /health sends every model a request, and bills it."""
        if self.server.is_vllm:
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
                f"{self._base}/chat/completions{self._query}",
                data=aiohttp.BytesPayload(memoryview(body), content_type="application/json"),
                allow_redirects=False,
            )
        except (aiohttp.ClientError, TimeoutError) as error:
            raise self._connection_failure(error) from None

    async def read(
        self, response: aiohttp.ClientResponse, on_text: Callable[[Answer], str | None]
    ) -> Answer:
        """`on_text` sees the answer grow, and may end it by returning a finish reason."""
        answer = Answer()
        try:
            if response.status != 200:
                body = await _error_body(response)
                raise self._failure(response.status, body, response.headers.get("Retry-After"))
            async with aclosing(read_events(response, self.pacing)) as reads:
                async for events in reads:
                    self._append(answer, events)
                    has_begun = answer.text or answer.finish or answer.thinking
                    if has_begun and (cut := on_text(answer)):
                        answer.finish = cut
                        break
        except (aiohttp.ClientError, TimeoutError) as error:
            raise self._connection_failure(error) from None
        if answer.finish in (None, "abort", "error"):
            raise Fault(f"the answer broke off (finish reason: {answer.finish})")
        self._has_answered = True
        return answer

    def _append(self, answer: Answer, events: list[bytes]) -> None:
        pieces = []
        for data in events:
            try:
                event = _EVENTS.decode(data)
            except (msgspec.DecodeError, UnicodeError):
                raise Fault(f"the reply is not a chat completion: {self._quote(data)}") from None
            if event.error:
                code = event.error.get("code") if isinstance(event.error, dict) else None
                raise self._failure(int(str(code)) if str(code).isdigit() else 500, data)
            if event.choices:
                choice = event.choices[0]
                if piece := choice.delta or choice.message:
                    if piece.content:
                        pieces.append(piece.content)
                    elif piece.reasoning or piece.reasoning_content:
                        answer.thinking = True
                # A gateway may follow the real reason with a "stop" of its own.
                if choice.finish_reason and answer.finish in (None, COMPLETE):
                    answer.finish = finish_reason(choice.finish_reason)
            if event.usage:
                answer.input_tokens = event.usage.prompt_tokens or 0
                answer.output_tokens = event.usage.completion_tokens or 0
        answer.text += "".join(pieces)

    async def _get(self, url: str) -> tuple[int, bytes]:
        try:
            async with (
                clock.timeout(_GET_SECONDS),
                self._session.get(url, allow_redirects=False) as response,
            ):
                return response.status, await response.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise self._connection_failure(error) from None

    def _quote(self, body: bytes) -> str:
        message = error_message(body)
        if self._api_key:  # some servers repeat the key that they refuse
            message = message.replace(self._api_key, "***")
        return printable(message[:300])

    def _failure(self, status: int, body: bytes, retry_after: str | None = None) -> Exception:
        error = failure(self.url, status, self._quote(body), retry_after, body)
        # The key and the model have worked, so this is a gateway's error, or a content filter.
        if self._has_answered and status in (403, 404) and not isinstance(error, QuotaSpent):
            return Fault(f"HTTP {status}: {self._quote(body)}")
        if isinstance(error, UnknownModel):
            listed = f" It lists: {self.server.names()}." if self.server.models else ""
            return SetupError(f"{error}{listed} Check --model and --server.")
        return error

    def _connection_failure(self, error: Exception) -> Exception:
        if isinstance(error, aiohttp.ClientSSLError) and not self._has_answered:
            return SetupError(f"No secure connection to {self.url}: {error}. Check --server.")
        if isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
            return Fault("it takes no connection", accepted=False)
        return Fault(f"the connection broke ({type(error).__name__})")


async def _error_body(response: aiohttp.ClientResponse) -> bytes:
    body = b""
    while len(body) < _MAX_ERROR_BYTES and (data := await response.content.readany()):
        body += data
    return body


def _credentials(api_key: str | None, *, is_azure: bool) -> dict[str, str]:
    if not api_key:
        return {}
    is_entra_token = api_key.startswith("eyJ")  # a JWT
    if is_azure and not is_entra_token:  # its dated API wants a key in a header of its own
        return {"api-key": api_key, "Authorization": f"Bearer {api_key}"}
    return {"Authorization": f"Bearer {api_key}"}


def _proxy_for(url: str) -> str | None:
    parts = urlsplit(url)
    is_direct = is_loopback(url) or proxy_bypass(parts.hostname or "")
    return None if is_direct else getproxies().get(parts.scheme)


class Pacing:
    """How coarsely one server's streams can be read, learnt from its answers. No I/O."""

    def __init__(self, request_timeout: float) -> None:
        self._longest_gap = _TIMEOUT_SHARE * request_timeout
        self._seconds = 0.0  # from a typical answer's first token to its last
        self._tokens = 0.0

    def answered(self, tokens: int, seconds: float) -> None:
        weight = _SMOOTHING if self._seconds else 1
        self._seconds += weight * (seconds - self._seconds)
        self._tokens += weight * (tokens - self._tokens)

    @property
    def stream_interval(self) -> int:
        """The tokens to ask for in each chunk."""
        tokens_per_second = self._tokens / self._seconds if self._seconds else 0
        tokens = int(tokens_per_second * min(_MAX_CHUNK_SECONDS, self._longest_gap))
        return min(max(tokens, _MIN_INTERVAL), _MAX_INTERVAL)

    def pause_after(self, events: int, seconds: float) -> float:
        """How long to leave unread a stream that has brought so many events in so many seconds."""
        pause = max(_PAUSE_SHARE * max(seconds, self._seconds), _MIN_PAUSE)
        pause = min(pause, _MAX_PAUSE, self._longest_gap)
        is_worthwhile = events >= _MIN_EVENTS and events * pause >= _EVENTS_WORTH_A_PAUSE * seconds
        return pause if is_worthwhile else 0


async def read_events(
    response: aiohttp.ClientResponse, pacing: Pacing
) -> AsyncGenerator[list[bytes], None]:
    """The events that each read completes. A reply that is not a stream is one event.

    Waking for a chunk costs ten times more than parsing it, and most servers send one for each
    token. So vLLM is asked for longer chunks, and a socket that still delivers often is left unread
    for a while, during which the kernel collects its chunks.
    """
    is_stream = response.content_type == "text/event-stream"
    rest, count, began = b"", 0, None
    while data := await response.content.readany():
        rest += data
        if len(rest) > _MAX_BYTES:
            raise Fault(f"the reply is larger than {_MAX_BYTES >> 20} MB")
        if not is_stream:
            continue
        lines, _, rest = rest.rpartition(b"\n")
        if not (events := _DATA.findall(b"\n" + lines)):
            continue
        yield events
        count += len(events)
        now = clock.now()
        began = began or now
        if pause := pacing.pause_after(count, now - began):
            await _leave_unread(response, pause)
    if not is_stream:
        yield [rest]


async def _leave_unread(response: aiohttp.ClientResponse, seconds: float) -> None:
    transport = response.connection and response.connection.transport
    if not transport:  # the reply is complete, and its connection is back in the pool
        return
    transport.pause_reading()
    try:
        await asyncio.sleep(seconds)
    finally:
        if not transport.is_closing():
            transport.resume_reading()
