"""What Gemini, OpenAI, Azure, Ollama and LiteLLM do differently from vLLM."""

import json
from contextlib import nullcontext

import pytest
from pydantic import ValidationError

from pagemill.engines.vlm.answers import require_whole
from pagemill.errors import PageError, SetupError
from pagemill.serving.replies import Busy, QuotaSpent, error_message, failure
from pagemill.settings import Settings
from tests.serving.fleets import ask
from tests.support.simulator import Reply, Simulator

QUOTA = "You exceeded your current quota, please check your plan and billing details."


@pytest.mark.parametrize(
    ("reason", "problem"),
    [
        ("eos", None),
        ("STOP", None),
        ("content_filter: RECITATION", "RECITATION"),
        ("MAX_TOKENS", "token limit"),
        ("other\x1b[2J", r"other\\x1b"),
    ],
)
async def test_only_a_known_finish_reason_counts_as_whole(reason, problem):
    with Simulator(model="reader", script=lambda *_: Reply(finish=reason)) as server:
        answer = await ask(server)
    with pytest.raises(PageError, match=problem) if problem else nullcontext():
        assert require_whole(answer)


async def test_gpt_5_gets_no_temperature_and_keeps_its_token_limit():
    def script(page, attempt, body):
        if "max_tokens" in body:
            message = (
                "Unsupported parameter: 'max_tokens' is not supported with this model. "
                "Use 'max_completion_tokens' instead."
            )
        elif "temperature" in body:
            message = "Unsupported value: 'temperature' does not support 0.0 with this model."
        else:
            return None
        return Reply(status=400, message=message)

    with Simulator(model="gpt-5-mini", listed=(), strict_fields=True, script=script) as server:
        assert (await ask(server)).text
    assert server.bodies[-1]["max_completion_tokens"] == 8000


async def test_a_name_that_is_not_listed_is_sent_anyway():
    with Simulator(model="reader", listed=("models/reader", "reader:latest", "gpt-4o")) as server:
        assert (await ask(server)).text
    assert not server.gets["/health"], "LiteLLM would bill it"


@pytest.mark.parametrize("status", [404, 400])
async def test_a_name_that_is_refused_stops_the_run_with_the_list(status):
    refusal = Reply(status=status, message="Invalid model name passed in model=typo.")
    server = Simulator(model="typo", listed=("reader:7b",), script=lambda *_: refusal)
    with server, pytest.raises(SetupError, match="It lists: reader:7b"):
        await ask(server)
    assert len(server.bodies) == 1


async def test_azures_dated_url():
    with Simulator(model="reader", api_key="hush", listed=()) as server:
        base = server.url.removesuffix("/v1")
        url = f"{base}/openai/deployments/reader/chat/completions?api-version=2024-10-21"
        assert (await ask(server, api_key="hush", server=url)).text


@pytest.mark.parametrize("query", ["key=hush", "api-version=1&key=hush"])
def test_no_other_query_is_taken(query):
    with pytest.raises(ValidationError, match="cannot carry a key"):
        Settings(server=f"https://models.invalid/v1?{query}")


def gemini(quota):
    details = [{"violations": [{"quotaId": f"GenerateRequests{quota}PerProjectPerModel"}]}]
    return [{"error": {"code": 429, "message": QUOTA, "details": details}}]


@pytest.mark.parametrize(
    ("status", "body", "kind"),
    [
        (429, {"error": {"message": QUOTA, "code": "insufficient_quota"}}, QuotaSpent),
        (429, gemini("PerDay"), QuotaSpent),
        (429, gemini("PerMinute"), Busy),
        (400, {"error": {"message": QUOTA, "type": "budget_exceeded"}}, QuotaSpent),
        (402, {"detail": QUOTA}, QuotaSpent),
    ],
)
def test_a_spent_quota_is_told_from_a_rate_limit(status, body, kind):
    body = json.dumps(body).encode()
    error = failure("url", status, error_message(body), body=body)
    assert type(error) is kind
    assert QUOTA in str(error)


async def test_a_rate_limit_is_reported_once(caplog):
    limited = Reply(status=429, message="Rate limit reached", retry_after=0)
    with Simulator(script=lambda _, attempt, body: limited if attempt < 3 else None) as server:
        await ask(server)
    assert caplog.text.count("Rate limit reached") == 1


async def test_a_servers_words_cannot_drive_the_terminal():
    refusal = Reply(status=404, message="no \x1b]0;title\x07 \x9b2J")
    server = Simulator(listed=("a\x1b[2J",), script=lambda *_: refusal)
    with server, pytest.raises(SetupError, match="title") as caught:
        await ask(server)
    assert str(caught.value).isprintable()
