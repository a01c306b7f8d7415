"""Measurements of Pagemill. Run each with `python -m benchmarks.NAME`."""
