"""The vLLM server that Pagemill installs, starts, shares, restarts and stops."""
