"""The local Prefect server, which a command starts if the user has named no other."""
