"""Reads a picture of a page into placed words."""
