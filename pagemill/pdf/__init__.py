"""PDFium, which runs only in child processes."""
