"""Engines turn a page into blocks. A recipe tries several in order: see cascade.py."""
