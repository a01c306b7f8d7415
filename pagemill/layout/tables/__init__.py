"""Finds tables, ruled or not, and writes them as HTML."""
