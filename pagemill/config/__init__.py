"""Where settings come from, secrets, and the recipe by which pages are read."""
