"""Checks a model's answer against its page's text layer, and mends it from there.

`mend` is the way through. `tokens` and `alignment` find what differs; `words`, `tables`,
`omissions` and `additions` decide what to do, asking `tiebreak` for OCR of the spot; and `edits`
does it. All that is read from the page comes through `reference`. It runs in a page process.
"""
