"""What Pagemill registers on a Prefect server, and the worker that runs it."""
