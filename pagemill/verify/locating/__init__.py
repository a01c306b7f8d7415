"""Gives the blocks of a model's answer their places on the page, from its text layer.

`locate` is the way through. `spans` says which of the layer's words each block stands for, `boxes`
where those are, `kinds` what their type and place show, and `figures` adds the page's figures. The
answer's text never changes. It runs in a page process.
"""
