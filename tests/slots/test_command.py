"""--gpu-limit, as the model server sees it."""

import pytest

from tests.support import command
from tests.support.corpus import write_pdf
from tests.support.prefect_server import eventually
from tests.support.simulator import Simulator

pytestmark = pytest.mark.slow


def test_commands_in_both_modes_stay_under_one_limit(pagemill_home, tag, tmp_path):
    """All three start at once, so they also race to create the limit."""
    modes, pages = ["leased", "leased", "per-task"], 10
    # With no slots the server answers nothing, so requests pile up to the limit.
    with Simulator(slots=0, seconds=0.5, metrics=False) as server:
        options = ["--server", server.url, "--gpu-tag", tag, "--gpu-limit", 6, "--processes", 1]
        runs = []
        for number, mode in enumerate(modes):
            pdf = write_pdf(tmp_path / f"{number}.pdf", number, pages, sparse=True)
            arguments = [tmp_path / str(number), "--pdfs", pdf, "--slots", mode, *options]
            runs.append(command.start(pagemill_home, *arguments))
        try:
            eventually(lambda: server.in_flight >= 6)
        finally:
            server.set_slots(64)
            for run in runs:
                command.finish(run)
    assert server.peak_in_flight == 6
    assert list(server.answered.values()) == [1] * (len(modes) * pages)
    assert pagemill_home.api("GET", f"/v2/concurrency_limits/tag:{tag}")["active_slots"] == 0
