"""vLLM's replies as they look on the wire."""

import json
import time
import uuid

from aiohttp import web

from tests.support.answers import tokens

BUSY = (
    "The engine is currently busy and cannot accept new requests. "
    "Please try again later or on a different instance."
)
ENGINE_DEAD = "EngineCore encountered an issue. See stack trace (above) for the root cause."
ERROR_TYPES = {
    400: "BadRequestError",
    404: "NotFoundError",
    429: "RateLimitError",
    503: "Service Unavailable",
}
OPENAI_FIELDS = {
    *("model", "messages", "stream", "stream_options", "max_tokens", "max_completion_tokens"),
    *("temperature", "top_p", "stop", "seed", "n", "frequency_penalty", "presence_penalty"),
    *("logprobs", "top_logprobs", "logit_bias", "response_format", "user"),
}


def unauthorized():
    return web.json_response({"error": "Unauthorized"}, status=401)


def models(model, max_model_len):
    card = {"id": model, "object": "model", "owned_by": "vllm", "root": model}
    return web.json_response({"object": "list", "data": [card | {"max_model_len": max_model_len}]})


def metrics(model, running, waiting, slots, copies=1):
    usage = 0.8 * min(1, running / max(1, slots))
    ranks = [((running + at) // copies, (waiting + at) // copies, usage, 0) for at in range(copies)]
    return metrics_of_ranks(model, ranks)


def metrics_of_ranks(model, ranks):
    """Each rank is its running and waiting requests, its cache's usage, and its preemptions."""
    series = [
        ("num_requests_running", "gauge", "", 0),
        ("num_requests_waiting", "gauge", "", 1),
        ("num_requests_waiting_by_reason", "gauge", ',reason="capacity"', 1),
        ("kv_cache_usage_perc", "gauge", "", 2),
        ("num_preemptions_total", "counter", "", 3),
    ]
    text = "".join(
        f"# HELP vllm:{name} Simulated.\n# TYPE vllm:{name} {kind}\n"
        * (rank == 0)
        + f'vllm:{name}{{engine="{rank}",model_name={json.dumps(model)}{labels}}} '
        f"{float(values[at])}\n"
        for name, kind, labels, at in series
        for rank, values in enumerate(ranks)
    )
    return web.Response(text=text)


def take_images(body):
    """Cut the images' data out of a request, and return it."""
    images = []
    for message in body.get("messages", []):
        for part in message["content"] if isinstance(message["content"], list) else []:
            if part["type"] == "image_url":
                part["image_url"]["url"], _, data = part["image_url"]["url"].partition(",")
                images.append(data)
    return images


def refusal(body, images, server):
    """The status and message with which a request is refused before it is queued, if it is."""
    if body.get("model") != server.model:
        name = body.get("model")
        return 404, f"The model `{name}` does not exist. Valid aliases: {server.model}."
    if server.strict_fields and (unknown := sorted(body.keys() - OPENAI_FIELDS)):
        return 400, f"Unrecognized request argument supplied: {', '.join(unknown)}"
    if body.get("stream_options") and not body.get("stream"):
        return 400, "Stream options can only be defined when `stream=True`."
    if len(images) > 1:
        return 400, "At most 1 image(s) may be provided in one prompt. (parameter=image)"
    if (asked := body.get("max_tokens") or 0) > server.max_model_len:
        return 400, (
            f"max_tokens={asked} cannot be greater than max_model_len={server.max_model_len}. "
            f"Please request fewer output tokens. (parameter=max_tokens, value={asked})"
        )
    return None


class Answer:
    """The reply to one chat completion, streamed or whole as the request asks."""

    def __init__(self, request, body, prompt_tokens, completion_tokens=None):
        self.completion_tokens = completion_tokens
        self.request, self.body, self.prompt_tokens = request, body, prompt_tokens
        self.streams = bool(body.get("stream"))
        self.options = body.get("stream_options") or {}
        self.stream = None
        self.sent = ""
        self.head = {
            "id": f"chatcmpl-{uuid.uuid4().hex[:16]}",
            "object": "chat.completion.chunk" if self.streams else "chat.completion",
            "created": int(time.time()),
            "model": body.get("model"),
        }

    async def open(self):
        if self.streams and self.stream is None:
            self.stream = web.StreamResponse(
                headers={"Content-Type": "text/event-stream; charset=utf-8"}
            )
            await self.stream.prepare(self.request)

    async def write(self, text, first=False):
        role = self._delta({"role": "assistant", "content": ""}) if first else b""
        self.sent += text
        await self.stream.write(role + self._delta({"content": text}))

    async def finish(self, text, reason):
        stop_reason = "repetition_detected" if reason == "repetition" else None
        ending = {"finish_reason": reason, "stop_reason": stop_reason}
        if not self.streams:
            choice = {"index": 0, "message": {"role": "assistant", "content": text}} | ending
            return web.json_response(self.head | {"choices": [choice], "usage": self._usage(text)})
        events = self._delta({"content": ""}, ending)
        if self.options.get("include_usage"):
            events += _event(self.head | {"choices": [], "usage": self._usage(text)})
        return await self._end(events)

    async def fail(self, status, message, retry_after=None, in_stream=False):
        kind = ERROR_TYPES.get(status, "InternalServerError")
        error = {"error": {"message": message, "type": kind, "param": None, "code": status}}
        if in_stream:
            await self.open()
        if self.stream is not None:
            return await self._end(_event(error))
        headers = {} if retry_after is None else {"Retry-After": f"{retry_after:g}"}
        return web.json_response(error, status=status, headers=headers)

    async def _end(self, events):
        await self.stream.write_eof(events + b"data: [DONE]\n\n")
        return self.stream

    def _delta(self, delta, ending=None):
        choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": None}
        chunk = self.head | {"choices": [choice | (ending or {})]}
        if self.options.get("continuous_usage_stats"):
            chunk["usage"] = self._usage(self.sent)
        return _event(chunk)

    def _usage(self, text):
        count = self.completion_tokens or tokens(text)
        return {
            "prompt_tokens": self.prompt_tokens,
            "total_tokens": self.prompt_tokens + count,
            "completion_tokens": count,
        }


def _event(data):
    return b"data: %s\n\n" % json.dumps(data).encode()
