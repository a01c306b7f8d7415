"""Decides which pages with a sound text layer still need the model."""

import re

from pagemill.layout.analysis import lay_out
from pagemill.layout.tables.certainty import doubt_about
from pagemill.layout.tables.table import Table
from pagemill.verify.audit import PageAudit

# What only typeset mathematics has, and what prose also has now and then.
_OPERATORS = re.compile("[∑∏∫∮∂∇√∈∉⊂⊆∪∩∀∃⊗⊕∞⌊⌈⟨‖⎛-⎳\uf8e5-\uf8fe\U0001d400-\U0001d7ff]")
_RELATIONS = re.compile("[=≤≥≈≠∝≡]")


def needs_model(audit: PageAudit) -> str:
    """Why the CPU engine would fall short on this page, or "" if the page is plain."""
    layer = audit.layer
    if layer.is_scan:
        return "a scan"
    if layer.image_share > 0.3 and len(layer.text) < 2500 * layer.image_share:
        return "much of the content is in images"
    if len(_OPERATORS.findall(layer.text)) >= 4:
        return "formulas"
    if layer.path_count > 5000:
        return "a complex drawing"
    sheet = audit.audited.sheet
    mathematical = sum(len(word.text) for word in sheet.words if word.math)
    if mathematical >= 40 or (mathematical >= 12 and len(_RELATIONS.findall(layer.text)) >= 2):
        return "formulas"
    if len(sheet.drawings) > 150 and len(layer.text) < 1500:
        return "a complex drawing"
    if doubts := audit.audited.doubts:
        return doubts[0].reason
    if any(isinstance(block, Table) and doubt_about(block) for block in lay_out(sheet).blocks):
        return "a hard table"
    return "writing that the text layer lacks" if audit.has_unexplained_writing else ""
