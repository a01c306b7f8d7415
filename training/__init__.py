"""Rebuilds the table network from pages that it generates: see docs/table-model.md."""
