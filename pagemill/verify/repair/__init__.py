"""Checks a model's answer against its page, and mends it from the text layer.

`mend` is the way through. `tokens`, `alignment` and `differences` find what differs; `words`,
`tables`, `omissions` and `additions` decide what to do, asking `tiebreak` for OCR of the spot; and
`edits` does it. `amount` is all that can be checked without a layer. It runs in a page process.
"""
