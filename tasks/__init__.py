"""Prefect tasks: retries, tags, leases and artifacts around calls into the library."""
