"""Finds tables, ruled or not, and gives each cell its lines."""
