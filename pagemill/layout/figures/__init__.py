"""Figures: their artwork, their captions and their labels."""
