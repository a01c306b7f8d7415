"""An interrupt ends a run, even one that Prefect loses at that very moment."""

import asyncio

import httpx
import pytest

from pagemill.api.guest import as_guest
from pagemill.config.credentials import Credentials
from pagemill.orchestration.runner import Job
from pagemill.settings import Settings
from tests.support.corpus import write_pdf


def test_no_new_flow_run_follows_an_interrupt(in_process, tmp_path, monkeypatch):
    starts = []

    async def flow(**_):
        starts.append(1)
        try:
            await asyncio.sleep(600 if len(starts) == 1 else 0)
        except asyncio.CancelledError:
            raise httpx.ConnectError("the final state cannot be reported") from None

    def interrupt():
        if starts:
            raise KeyboardInterrupt

    pdf = write_pdf(tmp_path / "1.pdf", 1, 1)
    job = Job.convert(str(tmp_path / "out"), [str(pdf)], Settings(engine="cpu"), Credentials())
    with as_guest():
        monkeypatch.setattr("pagemill.flows.convert.convert", flow)
        with pytest.raises(KeyboardInterrupt):
            job.wait(interrupt)
    assert job.has_ended(300)
    assert len(starts) == 1
