"""The local Prefect server, and what Pagemill registers on a server."""
