"""Pagemill as a server: over HTTP, and over MCP."""
