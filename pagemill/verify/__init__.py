"""The checks of a page. Each returns what it cannot put right as doubts.

- `text_layer.distrust`: whether a text layer can be trusted at all.
- `audit.page.read_layer`: reads a page from its layer, checked against its pixels.
- `answer.check_answer`: checks a model's answer, mends it (`repair`) and places it (`locating`).
"""
