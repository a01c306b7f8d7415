"""One document through the core, which needs no Prefect server. Ask for the `read` fixture."""

import os
from functools import partial

import pandas as pd
import pytest

import pagemill
from tests.support.shared_pools import run_on_shared_pool


@pytest.fixture
def read(monkeypatch):
    """`pagemill.aread`. No test finds the reader of another, whose server had the same port."""
    monkeypatch.setattr("pagemill.api.background.IDLE_SECONDS", 0)
    monkeypatch.setattr("pagemill.pdf.pool.Pool.run", run_on_shared_pool)
    for name in [name for name in os.environ if name.startswith("PAGEMILL_")]:
        monkeypatch.delenv(name)
    return partial(pagemill.aread, processes=1)


def rows(document):
    """A row for each page, with some of the columns of pages.parquet."""
    return pd.DataFrame(
        {
            "status": page.status,
            "engine": page.reading.engine,
            "reason": page.reason,
            "attempts": page.attempts,
            "rotation": page.reading.rotation,
        }
        for page in document.pages
    )
