"""The engine that reads a page from its text layer."""
