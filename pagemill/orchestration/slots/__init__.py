"""The hard, global ceiling on requests in flight: Prefect's concurrency limit on a tag."""
