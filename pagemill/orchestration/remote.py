"""See work_pool.py."""

from pagemill.orchestration.work_pool import map_on_work_pool

__all__ = ["map_on_work_pool"]
