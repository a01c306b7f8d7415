"""What a line's wording says about it: a page number, a publisher's notice, or content."""

import re

# Dashes, brackets and ornaments may surround a page number. Signs of an amount may not.
_ORNAMENT = r"[^\w$€£¥₹%#§+−°]*"
_PAGE_WORD = r"page|pg\.?|p\.|sheet|seite|página|pagina|pág\.|стр\.|第"
_ROMAN = r"(?=[ivxl])l?x{0,3}(ix|iv|v?i{0,3})"
PAGE_NUMBER = re.compile(
    rf"{_ORNAMENT}(({_PAGE_WORD}):? ?)?"
    rf"(\d{{1,4}}|[A-Z]{{1,2}}[-–]?\d{{1,3}}|[A-Z]?\d{{1,2}}( ?[-–] ?\d{{1,3}}|\.\d)|{_ROMAN})"
    rf"( ?(of|/|von|de|sur|di) ?\d{{1,4}})? ?[页頁]?{_ORNAMENT}",
    re.I,
)
AFTER_PAGE_WORD = re.compile(rf"\b({_PAGE_WORD}):? ?(\d{{1,4}})\b", re.I)
# What publishers and archives print, and an author's text seldom has at the edge of a page.
NOTICE = re.compile(
    r"©|\bcopyright\b|all rights reserved|\bdoi\b|\bis[sb]n\b|downloaded (from|by|on)"
    r"|\bvol(\.|ume) ?\d|\bpage ?\d+ ?(of|/) ?\d|\barxiv:|\bpreprint\b|creative ?commons",
    re.I,
)

_AMOUNT = re.compile(
    r"[$€£¥₹] ?\d|\d ?[€£%](?!\w)|\b(USD|EUR|GBP|CHF) ?\d|\d ?(USD|EUR|GBP|CHF)\b"
    r"|(?<![\w.,/:-])\d{1,3}([,.']\d{3})+[.,]\d\d(?![\w.,/-])"
    r"|(?<![\w.,/:-])\d{1,3}(,\d{3})+(?![\w.,/-])"
)
_DECIMAL_AT_END = re.compile(r"(?<![\w.,/:-])\d+[.,]\d\d\)?$")
_VERSION = re.compile(r"\b(v|ver|version|rev|revision|release|edition|section)\W+[\d.]+$", re.I)
TOTAL = re.compile(
    r"\b((sub|grand )?total|balance|amount|sum|summe|gesamt|(carried|brought) forward)\b", re.I
)
_IDENTIFIER = re.compile(
    r"\b(invoice|order|receipt|account|customer|client|policy|claim|ticket|voucher|cheque|patient"
    r"|employee|member|serial|batch|lot|quote|booking|shipment|rechnung|facture|factura)"
    r"\W{0,2}((no|nr|n°|number|nummer|id|ref)\W{0,3}|[#:] ?)?[A-Z]{0,4}[-/]?\d{2}",
    re.I,
)
_UNITS = re.compile(r"[(\[].*\bin (thousands|millions|billions|percent)\b.*[)\]]", re.I)
_TABLE_TITLE = re.compile(r"(table|tabelle|tableau|tabla|figure|fig\.) ?[A-Z]?[-.]?\d", re.I)


def is_content(text: str) -> bool:
    """Whether the text is an amount, a total, a named identifier, or a table's title or units.

    Those stay in the body wherever they stand, and however many pages repeat them.
    """
    if NOTICE.search(text):  # which may state a price
        return False
    return bool(
        _AMOUNT.search(text)
        or (_DECIMAL_AT_END.search(text) and not _VERSION.search(text))
        or (TOTAL.match(text) and text[-1].isdigit())
        or _IDENTIFIER.search(text)
        or _UNITS.fullmatch(text)
        or _TABLE_TITLE.match(text)
    )
