"""What tests and benchmarks share: generated PDFs and a simulated vLLM."""
