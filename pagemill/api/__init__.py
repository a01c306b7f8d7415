"""Pagemill from Python. Use its names as `pagemill.read`, `pagemill.convert` and so on."""
