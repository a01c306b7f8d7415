"""What the passes and the layout know of written language."""

import html
import re
import unicodedata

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

_MARKUP = re.compile(r"<sup>[^<]*</sup>|</?\w[^<>]*>|\]\([^()\s]*\)|\\\(\^[^()]*\\\)|[*`\\]")
_NOT_A_LETTER = re.compile(r"[\W_]+")
_SENTENCE_END = re.compile(r"[.!?:…。！？：؟।][\"”’'»)\]⁰¹²³⁴-⁹⁻,\d]{0,8}$")
_NO_SENTENCE_END = re.compile(r"(\d\.\d+\W*|\.\W*,|\b(e\.g|i\.e|cf|vs|Figs?|Eqs?|Mrs?|Dr)\.)$")


def unmarked(markdown: str) -> str:
    """Roughly what a reader sees, for comparing. It costs a hundredth of `plain_text`."""
    return html.unescape(_MARKUP.sub("", markdown)).strip()


def letters_of(text: str) -> str:
    """Its letters and digits, in one case and form."""
    return _NOT_A_LETTER.sub("", unicodedata.normalize("NFKC", text).casefold())


def ends_sentence(text: str) -> bool:
    """Quotation marks and a footnote's number may follow the stop."""
    ending = text[-12:]
    return bool(_SENTENCE_END.search(ending)) and not _NO_SENTENCE_END.search(ending)
