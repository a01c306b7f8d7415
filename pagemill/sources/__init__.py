"""Paths, globs, lists, archives and object stores, turned into sources."""
