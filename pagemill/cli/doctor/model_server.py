"""Whether a `--server` answers, and what it serves."""

from collections.abc import AsyncIterator

from pagemill.cli.doctor.findings import MOST_NAMES, Finding
from pagemill.serving.client import Client
from pagemill.serving.replies import Busy, Fault


async def check(url: str, api_key: str | None, model: str | None) -> AsyncIterator[Finding]:
    client = Client(url, api_key)
    try:
        server = await client.identify()
        await client.check_health()
        load = await client.load()
    except (Busy, Fault) as error:
        yield Finding(f"{url}: {error}. Start the server, or check --server.", problem=True)
        return
    finally:
        await client.close()
    release = server.vllm_version
    kind = f" (vLLM {release[0]}.{release[1]})" if release else ""
    if server.models:
        yield Finding(f"{url}{kind} serves {server.names(MOST_NAMES)}")
    else:
        yield Finding(f"{url}{kind} lists no models. Check the URL, or give --model.", not model)
    if model and server.rules_out(model):
        yield Finding(f"It does not serve {model}. Name one of its models with --model.", True)
    elif model and server.models and not server.find(model):
        yield Finding(f"It does not list {model}, but may take that name: --read finds out.")
    if load:
        yield Finding(f"It has {load.running} requests running and {load.waiting} waiting.")
    else:
        yield Finding("It has no vLLM gauges, so the window follows its refusals and latency.")
