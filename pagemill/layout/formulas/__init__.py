"""Formulas as LaTeX, from the glyphs and bars that a page states. `finder.py` is the way in."""
