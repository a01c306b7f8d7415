"""Checkpoints, the ledger and the outputs. docs/workspace.md gives the format."""
