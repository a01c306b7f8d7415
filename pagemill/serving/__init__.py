"""The model server: its HTTP client, the adaptive window, and the vLLM launcher."""
