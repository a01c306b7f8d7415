"""Checks a text layer against the page's pixels, and the output against that layer.

`page.read_layer` is the entry point. Each check is one file: `hidden`, `fonts`, `writing` and
`output`. They run in a page process.
"""
