"""A run that is stopped, by its server or by Ctrl-Z, loses nothing and says what is true."""

import logging
import os
import signal
import subprocess
import sys
import time

import pytest

from pagemill.cli.display import Display
from pagemill.errors import SetupError
from pagemill.pipeline.run import Progress
from tests.support.command import pages
from tests.support.corpus import write_pdf
from tests.support.runs import convert
from tests.support.simulator import Reply, Simulator

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("status", "advice"), [(402, "out of credit"), (400, "done are kept")])
async def test_answers_in_progress_outlive_a_refusal(tmp_path, in_process, status, advice):
    def script(page, attempt, body):
        if len(server.bodies) > 6:
            return Reply(status=status, message="pay up")
        return Reply(seconds=0.01 if len(server.bodies) == 1 else 2)

    workspace, pdf = tmp_path / "workspace", write_pdf(tmp_path / "a.pdf", 1, 20, sparse=True)
    with Simulator(script=script) as server:
        settings = {"server": server.url, "target_longest_image_dim": 400}
        with pytest.raises(SetupError, match="pay up") as caught:
            await convert(workspace, pdf, **settings)
        assert (server.answered.total(), server.aborted) == (6, 0)
        server.script = None
        await convert(workspace, **settings)
    assert advice in str(caught.value)
    assert "--server" not in str(caught.value)
    assert list(server.answered.values()) == [1] * 20
    assert set(pages(workspace).status) == {"ok"}


STOPPED_IN_MID_PAGE = """
import asyncio, os, signal
from pagemill.pdf.pool import Pool
from pagemill.settings import Limits
from tests.serving.fleets import ask
from tests.support.simulator import Reply, Simulator

async def main(server):
    async with Pool("tests.pdf.misbehaving", 1, Limits(max_page_seconds=3.5)) as pool:
        await pool.run("pid")
        answer = asyncio.create_task(ask(server, request_timeout=3.5))
        while not server.running:
            await asyncio.sleep(0.01)
        job = asyncio.create_task(pool.run("work"))
        await asyncio.sleep(0.05)
        os.killpg(0, signal.SIGSTOP)
        await asyncio.gather(answer, job)
    assert len(server.bodies) == 1

with Simulator(script=lambda *_: Reply(delay=4.4)) as server:
    asyncio.run(main(server))
"""


def test_ctrl_z_times_out_neither_a_page_nor_a_request():
    command = [sys.executable, "-c", STOPPED_IN_MID_PAGE]
    with subprocess.Popen(command, start_new_session=True) as run:
        os.waitpid(run.pid, os.WUNTRACED)
        time.sleep(4)
        os.killpg(run.pid, signal.SIGCONT)
    assert run.returncode == 0


def test_a_name_can_drive_neither_the_terminal_nor_the_log_file(tmp_path, capsys, monkeypatch):
    logger, name = logging.getLogger("pagemill"), "a\x1b[2J\r\nINFO forged.pdf"
    monkeypatch.setattr(logger, "propagate", logger.propagate)
    monkeypatch.setattr(os, "environ", dict(os.environ))
    with pytest.raises(SetupError), Display(Progress(), str(tmp_path / "log")):
        logger.warning("%s failed", name)
        raise SetupError(f"{name} again")
    logged = (tmp_path / "log").read_bytes().decode()
    assert logged.count("a\\x1b[2J\\r\n  INFO") == 2
    assert (logged + capsys.readouterr().err).replace("\n", "").isprintable()
