"""What the passes and the layout know of written language, and of what stands in margins."""

import re
import unicodedata
from typing import Literal

REDACTED = "[Redacted]"  # stands for a bar that covers text
LEADER = re.compile(r"(?:[.·…] ?){4,}| \.\.\. \S{1,6}$")
# Scripts that put no spaces between words.
UNSPACED = re.compile("[\u0e00-\u0eff\u3000-\u30ff\u3400-\u9fff\uf900-\ufaff\uff00-\uffef]")
CONJUNCTIONS = "and", "or", "und", "oder"
# These keep their hyphen before or after any word.
COMPOUND_HEADS = frozenset(["self", "well", "non", "cross", "half", "ill"])
COMPOUND_ENDS = frozenset(["based", "specific", "related", "dependent", "induced", "driven"])
# No sentence ends in one of these.
LEADS_ON = re.compile(
    r"(,| (the|an?|of|and|or|to|in|for|by|with|from|that|as|at|on|is|are|its|their|between"
    r"|de[rnms]?|die|das|und|von|für|mit|l[ae]s?|du|et|el|los|del|y|di|il|do|da|van|het|и|в))$"
)
_BULLETS = "•◦▪▫■□●○◆◇❖►▶▸‣⁃∙·➢➤➔✓✔✗✘❏❑❒☑\ue000-\uf8ff"
BULLET = re.compile(f"[{_BULLETS}]")
MARKER = re.compile(
    rf"[{_BULLETS}☐☒*o−–—-]|\(?([A-Z]?\d{{1,3}}(\.\d\d?)*|[a-zA-Z]|[ivx]{{1,5}}|[IVX]{{1,5}})[.)]|\[\d{{1,3}}\]"
)
CAPTION = re.compile(
    r"(tab(le|la|elle|ela|leau)?|fig(ure|ura)?|abb(ildung)?|exhibit|chart|scheme|таблица|рис|[表图図])"
    r"\.? ?((?-i:[A-Z]{2,3}|[A-Z][-.]|[A-Za-z])?\d+[A-Z]?|[A-Z]?[IVX]+)\b",
    re.I,
)
_OF_TABLE = re.compile(r"tab|табл|表", re.I)
_VERB_FOLLOWS = re.compile(r"[.\d-]*[a-z]?[,)]? [a-z]{2}")  # "Figure 3 shows"
TABLE_NAME = re.compile(
    r"\W*(tab(le|la|elle|ela|leau)?|таблица|表)\.? ?(?P<number>[A-Z]?[-.]?\d+([-.]\d+)*|[IVX]+\b)",
    re.I,
)
_CONTINUED = (
    r"(continued|cont(inue|'|’)?d\.?|cont\.|concluded|fortsetzung|forts\.|suite|continuación"
    r"|continuação|continua|segue|vervolg|продолжение|续|続き)"
    r"( (on|from) (the )?(next|previous|following|preceding|last) page| overleaf)?"
)
# As a line of its own, or at the end of a title from which a sign or a number parts it.
CONTINUED = re.compile(rf"(^|[(\[（:—–-]|[\d,]\.? )\s*{_CONTINUED}\W*$|\({_CONTINUED}\)", re.I)

_NOT_A_LETTER = re.compile(r"[\W_]+")
_SENTENCE_END = re.compile(r"[.!?:…。！？：؟।][\"”’'»)\]⁰¹²³⁴-⁹⁻,\d]{0,8}$")
_NO_SENTENCE_END = re.compile(r"(\d\.\d+\W*|\.\W*,|\b(e\.g|i\.e|cf|vs|Figs?|Eqs?|Mrs?|Dr)\.)$")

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
# What publishers and archives print at the edge of a page, by how surely it is no author's text.
_SURE = r"©|all rights reserved|downloaded (from|by)|\bissn\b"
_LIKELY = (
    rf"{_SURE}|\bcopyright\b|\bdoi\b|\bisbn\b|downloaded on|\bvol(\.|ume) ?\d"
    r"|\bpage ?\d+ ?(of|/) ?\d|\barxiv:|\bpreprint\b|creative ?commons"
)
_POSSIBLE = (
    rf"{_LIKELY}|https?://|www\.|\bpage \d+|\b(tel|fax|phone)\b[.:]"
    r"|\b(journal|proceedings|confidential)\b"
)
_NOTICE = {"sure": _SURE, "likely": _LIKELY, "possible": _POSSIBLE}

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


def letters_of(text: str) -> str:
    """Its letters and digits, in one case and form."""
    return _NOT_A_LETTER.sub("", unicodedata.normalize("NFKC", text).casefold())


def ends_sentence(text: str) -> bool:
    """Quotation marks and a footnote's number may follow the stop."""
    ending = text[-12:]
    return bool(_SENTENCE_END.search(ending)) and not _NO_SENTENCE_END.search(ending)


def is_notice(text: str, at_least: Literal["sure", "likely", "possible"] = "likely") -> bool:
    """Whether it has a publisher's or an archive's wording."""
    return bool(re.search(_NOTICE[at_least], text, re.I))


def is_content(text: str) -> bool:
    """Whether the text is an amount, a total, a named identifier, or a table's title or units.

    Those stay in the body wherever they stand, and however many pages repeat them.
    """
    if is_notice(text):  # which may state a price
        return False
    return bool(
        _AMOUNT.search(text)
        or (_DECIMAL_AT_END.search(text) and not _VERSION.search(text))
        or (TOTAL.match(text) and text[-1].isdigit())
        or _IDENTIFIER.search(text)
        or _UNITS.fullmatch(text)
        or _TABLE_TITLE.match(text)
    )


def opens_caption(text: str) -> bool:
    """Whether the text begins as a figure's or a table's caption does."""
    found = CAPTION.match(text)
    return bool(found and not _VERB_FOLLOWS.match(text, found.end()))


def opens_figure_caption(text: str) -> bool:
    return opens_caption(text) and not _OF_TABLE.match(text)
