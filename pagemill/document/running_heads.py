"""Finds the headers that repeat their section's title, and so change too often to repeat."""

from pagemill.document.drafts import Draft

_TOP = 0.12  # of the page's height
_COMPARED = 12  # letters; a header may go on with another title, or be cut short
_SMALLER = 0.9


def find_running_heads(pages: list[list[Draft]]) -> set[Draft]:
    """Lines that open a page, and give an earlier heading again in smaller type."""
    sizes: dict[str, float] = {}
    found = set()
    for drafts in pages:
        if len(drafts) > 1 and _repeats_heading(drafts[0], sizes):
            found.add(drafts[0])
        for draft in drafts:
            if draft.is_heading and draft.block.style and draft not in found:
                sizes[_key(draft)] = max(draft.block.style.size, sizes.get(_key(draft), 0))
    return found


def _key(draft: Draft) -> str:
    return f"{draft.number and draft.number.path} {draft.letters[:_COMPARED]}"


def _repeats_heading(line: Draft, sizes: dict[str, float]) -> bool:
    block = line.block
    if not (line.is_line and block.style and block.edge_y is not None and block.edge_y < _TOP):
        return False
    is_smaller = block.style.size < _SMALLER * sizes.get(_key(line), 0)
    # Without a number, a sentence or a subheading may well begin with its section's words.
    return is_smaller and block.style.lines == 1 and line.number is not None
