"""A run without its orchestration: planning it, converting its documents, and ending it."""
