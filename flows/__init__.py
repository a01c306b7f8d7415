"""Prefect flows: the product's jobs, each short enough to read on one screen."""
