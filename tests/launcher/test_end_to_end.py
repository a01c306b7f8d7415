"""The command, with a managed `vllm` that runs the simulator."""

import os
import sys
from collections import Counter

import pytest

from tests.support import command
from tests.support.corpus import answer_text, write_pdf
from tests.support.fake_gpus import H100, write_site
from tests.support.prefect_server import eventually

pytestmark = pytest.mark.slow


@pytest.fixture
def convert(pagemill_home, tmp_path):
    def convert(vllm, pages, *options):
        pdf = write_pdf(tmp_path / "a.pdf", 1, pages, sparse=True)
        return command.start(
            pagemill_home,
            *(tmp_path / "workspace", "--pdfs", pdf, "--vllm-command", vllm.command),
            *("--target-longest-image-dim", 400, *options),
            environment={"PAGEMILL_VLLM_LINGER": "120"},
        )

    return convert


def read_by_model(tmp_path):
    (record,) = command.records(tmp_path / "workspace")
    pages = command.pages(tmp_path / "workspace")
    return [page for page in pages.page if answer_text(1, page, sparse=True) in record["text"]]


def test_a_server_that_exits_at_the_start_ends_the_run_with_its_log(fake, convert, tmp_path):
    vllm = fake(lives=[{"log": "OSError: You are trying to access a gated repo.", "exit": 1}])
    output = command.finish(convert(vllm, 2), expect=1)
    assert "trying to access a gated repo" in output
    assert "HF_TOKEN" in output
    assert "Traceback" not in output
    assert not command.records(tmp_path / "workspace")


def test_a_server_that_keeps_dying_costs_no_page_an_attempt(fake, convert, tmp_path):
    vllm = fake(lives=[{"die_after": 10}], slots=4, seconds=0.005)
    command.finish(convert(vllm, 65))
    assert len(vllm.starts) > 6
    assert read_by_model(tmp_path) == list(range(1, 66))
    assert set(command.pages(tmp_path / "workspace").attempts) == {1}


@pytest.mark.skipif(sys.platform != "linux", reason="vLLM is for Linux")
def test_a_node_gets_a_copy_and_slots_for_each_gpu(fake, machine, pagemill_home, tmp_path):
    vllm, pdf = fake(), write_pdf(tmp_path / "a.pdf", 1, 1, sparse=True)
    write_site(tmp_path / "site")
    environment = {"PATH": str(machine(*[H100] * 8))}
    environment["PYTHONPATH"] = os.pathsep.join([str(tmp_path / "site"), *sys.path])
    options = ["--pdfs", pdf, "--vllm-command", vllm.command, "--gpu-tag", "node"]
    command.finish(command.start(pagemill_home, tmp_path / "ws", *options, environment=environment))
    assert "--data-parallel-size 8" in " ".join(vllm.starts[0]["arguments"])
    assert pagemill_home.api("GET", "/v2/concurrency_limits/tag:node")["limit"] == 8 * 512


def test_a_hung_engine_is_restarted(fake, convert, tmp_path):
    vllm = fake(lives=[{"hang_after": 3}, {}])
    output = command.finish(convert(vllm, 8, "--request-timeout", 3))
    assert "vLLM hangs" in output
    assert read_by_model(tmp_path) == list(range(1, 9))


def test_a_page_that_kills_the_engine_is_singled_out(fake, convert, tmp_path):
    vllm = fake(lives=[{"poison": [1, 4]}])
    command.finish(convert(vllm, 8), expect=3)
    assert read_by_model(tmp_path) == [1, 2, 3, 5, 6, 7, 8]
    assert Counter(command.pages(tmp_path / "workspace").status) == {"ok": 7, "fallback": 1}


def test_after_an_overload_the_server_is_sent_less(fake, convert, tmp_path):
    vllm = fake(lives=[{"hang_after": 0}, {}], slots=2, seconds=0.2, crash_at=3, metrics=False)
    output = command.finish(convert(vllm, 16))
    assert "under too much load" in output
    assert len(vllm.starts) <= 6
    assert read_by_model(tmp_path) == list(range(1, 17))


def test_a_killed_run_is_continued_on_the_same_server(fake, convert, tmp_path):
    vllm = fake(lives=[{"stall": [1, 9]}], slots=2)
    first = convert(vllm, 16)
    eventually(lambda: (1, 9) in vllm.requests)
    first.kill()
    first.wait()
    assert "Joining the vLLM" in command.finish(convert(vllm, 16))
    assert len(vllm.starts) == 1
    assert read_by_model(tmp_path) == list(range(1, 17))
