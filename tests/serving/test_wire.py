import json

import pytest

from pagemill.errors import SetupError
from pagemill.serving.endpoint import Flight, FlightLog
from pagemill.serving.metrics import Load, parse_load
from pagemill.serving.replies import Busy, Fault, Refused, error_message, failure
from pagemill.serving.request import IMAGE_URL, Dialect, Request


def test_gauges_are_summed_over_ranks_and_told_from_their_namesakes():
    page = b"""vllm:num_requests_running{engine="0",model_name="a} 9"} 3.0
# HELP vllm:num_requests_waiting Requests waiting
vllm:num_requests_running{engine="1"} 4.0
vllm:num_requests_waiting{engine="0"} 1.0
vllm:num_requests_waiting_by_reason{engine="0",reason="capacity"} 50.0
vllm:gpu_cache_usage_perc{engine="0"} 9.9e-01
"""
    assert parse_load(page) == Load(running=7, waiting=1, cache=0.99, copies=2)
    assert parse_load(b"<html>Welcome</html>") is None


@pytest.mark.parametrize(
    ("status", "whose"),
    [(429, Busy), (503, Busy), (500, Fault), (504, Fault), (400, Refused), (401, SetupError)],
)
def test_each_status_is_somebodys_failure(status, whose):
    assert type(failure("http://gpu/v1", status, "")) is whose


@pytest.mark.parametrize(
    ("header", "seconds"), [("7", 7), ("Wed, 21 Oct 2015 07:28:00 GMT", 0), ("soon", None)]
)
def test_retry_after(header, seconds):
    assert failure("", 429, "", header).retry_after == seconds


@pytest.mark.parametrize(
    "body", [b'{"error": {"message": "no room"}}', b'{"error": "no room"}', b"no\n room"]
)
def test_error_messages_of_any_shape(body):
    assert error_message(body) == "no room"


def test_a_small_context_decides_the_answers_length_itself():
    request = Request({"url": IMAGE_URL, "max_tokens": 8000}, render=None, image=b"ABC")
    dialect = Dialect("model")
    dialect.context = 16384
    body = json.loads(dialect.encode(request)[0])
    assert (body["url"], body["max_tokens"]) == ("data:image/png;base64,QUJD", 8000)
    dialect.context = 8192
    assert "max_tokens" not in json.loads(dialect.encode(request)[0])


def test_a_queued_request_is_lost_only_once_it_is_overtaken_or_all_is_silent():
    flights = FlightLog(timeout=300)
    first, queued, later = (Flight(at, 1, abandon=None) for at in (0, 1, 1000))
    flights.open |= {first, queued}
    flights.got_token(first, 0.5)
    flights.got_token(first, 999)
    assert not list(flights.lost(1000))
    assert set(flights.lost(1300)) == {first, queued}
    flights.got_token(later, 1000.1)
    flights.answered(later, 1001)
    assert list(flights.lost(1001)) == [queued]


@pytest.mark.parametrize(("first_token", "lost"), [(1.5, True), (4, False)])
def test_a_long_page_is_not_hurried_where_answers_come_in_one_piece(first_token, lost):
    flights = FlightLog(timeout=300)
    long, short = Flight(0, 1, abandon=None), Flight(1, 1, abandon=None)
    flights.open.add(long)
    flights.got_token(short, first_token)
    flights.answered(short, 4)
    assert any(flights.lost(100)) == lost
