"""How much a report may cost, whatever the size of its workspace."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReportLimits:
    flagged: int  # pages shown
    sample: int
    listed: int  # documents
    runs: int  # runs charted
    documents_read: int  # to find why pages were flagged
    pages_read: int
    reading_seconds: float
    fetched_mb: int  # of sources, for their pictures
    render_seconds: float
    processes: int


# For the report at the end of a run, which delays the run's exit.
BRIEF = ReportLimits(
    flagged=8,
    sample=4,
    listed=200,
    runs=4,
    documents_read=300,
    pages_read=20_000,
    reading_seconds=0.7,
    fetched_mb=64,
    render_seconds=2.5,
    processes=1,
)
FULL = ReportLimits(
    flagged=60,
    sample=20,
    listed=2000,
    runs=12,
    documents_read=50_000,
    pages_read=2_000_000,
    reading_seconds=20,
    fetched_mb=2048,
    render_seconds=40,
    processes=4,
)
