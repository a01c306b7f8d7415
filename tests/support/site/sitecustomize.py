"""The tests start hundreds of processes, and collecting garbage is a third of Prefect's import."""

import atexit
import gc

gc.set_threshold(100_000)
atexit.register(gc.freeze)
