"""Checks a model's answer against its page's text layer, and mends it from there.

`mend` is the entry point. `tokens`, `alignment` and `round` find what differs; `substitutions`,
`tables`, `omissions` and `additions` decide what to do, asking `tiebreak` for OCR of the spot; and
`edits` does it. All that is read from the page comes through `reference`, in a page process.
"""
