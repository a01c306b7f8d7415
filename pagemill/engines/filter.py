"""--apply-filter: why a document is not worth converting. In doubt, it is kept."""

import re
import unicodedata
from collections import Counter
from contextlib import closing, suppress

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from pagemill.errors import PageError
from pagemill.pdf.pdf_file import PdfFile
from pagemill.pdf.textlayer import TextLayer
from pagemill.verify import text_layer as judge

_TEXT_PAGES = 5
_FORM_PAGES = 30
_PAGE_CHARACTERS = 10_000
_LEAST_LETTERS = 150
_WORD = re.compile(r"[^\W\d_]+")
_FILLABLE = (
    raw.FPDF_FORMFIELD_TEXTFIELD,
    raw.FPDF_FORMFIELD_CHECKBOX,
    raw.FPDF_FORMFIELD_RADIOBUTTON,
    raw.FPDF_FORMFIELD_COMBOBOX,
    raw.FPDF_FORMFIELD_LISTBOX,
)

# Small words give a language away, and a list of them costs nothing to load in each process.
# Words that English shares with its neighbours (in, is, a, to, was) are on neither side.
_ENGLISH_WORDS = """
    the and of that with this from are which have has not it be by or you your they their its
    were been will would can should there these those than when what who into about
"""
_FOREIGN_WORDS = """
    der das und ist nicht mit von für auf dem den ein eine sich auch werden wird oder zu im sie
    le la les des du et est une pour dans que qui pas sur avec sont au ce il ne de en un
    el los las del por para una es se como su lo al os da não uma em ao dos ou
    di che della non è sono gli nel alla delle amb els és și cu să pentru care nu
    het een van niet voor zijn dat te worden wordt geen nie ek vir
    och att är för som inte av på det ett og ikke til af er ved kan að sem við ekki
    się jest na że od po przez dla lub je ve jsou nebo není pro za sa sú ili ni ki
    az egy hogy nem vagy ja ei että ovat tai kun ole või kui ir yra nav ar
    bir bu için ile olarak veya yang dan dengan untuk tidak dari ini ke pada dalam
    ang ng mga ay ya wa kwa katika eta ez bat të në për yn yr mae agus ut sed cum quod
"""
_ENGLISH, _FOREIGN = frozenset(_ENGLISH_WORDS.split()), frozenset(_FOREIGN_WORDS.split())

# Pages made to rank in searches for a book repeat an offer, and the formats that it comes in.
_OFFERS = re.compile(r"\b(?:download(?:s|ing)?|read online|free|torrent|crack|keygen)\b")
_WARES = re.compile(r"\b(?:e-?books?|epub|mobi|kindle|audiobooks?|pdf|torrent|keygen)\b")


def screen(file: PdfFile) -> str:
    """Why to leave the document out, or "" to keep it."""
    texts = []
    read = _spread(file.pages, _TEXT_PAGES)
    for number in sorted(read | _spread(file.pages, _FORM_PAGES)):
        with suppress(PageError), file.page(number) as page:
            if _has_fields(page):
                return f"a form: page {number} has fields to fill in"
            if number in read:
                with closing(TextLayer(page)) as layer:
                    if not judge.distrust(layer):
                        texts.append(layer.text[:_PAGE_CHARACTERS])
    return objection("\n".join(texts))


def objection(text: str) -> str:
    """What speaks against a document with this text, or ""."""
    text = unicodedata.normalize("NFKC", text).lower()
    words = _WORD.findall(text)
    if sum(map(len, words)) < _LEAST_LETTERS:
        return ""
    if sign := _foreign(words):
        return f"not in English: {sign}"
    offers, wares = len(_OFFERS.findall(text)), len(_WARES.findall(text))
    if min(offers, wares) >= max(4, 0.008 * len(words)) and text.count("download") >= 3:
        return f"download spam: {offers + wares} of {len(words):,} words advertise downloads"
    return ""


def _foreign(words: list[str]) -> str:
    scripts: Counter[str] = Counter()
    for letter, count in Counter("".join(words)).items():
        scripts[unicodedata.name(letter, "UNKNOWN").split()[0]] += count
    if 2 * scripts["LATIN"] < scripts.total():
        del scripts["LATIN"]
        script = scripts.most_common(1)[0][0]
        return f"it is mostly in {'Han' if script == 'CJK' else script.title()} script"
    english = sum(word in _ENGLISH for word in words)
    foreign = [word for word in words if word in _FOREIGN]
    accented = sum(not word.isascii() for word in words)
    # A table in English has few small words of any language, but may repeat one abbreviation.
    if len(set(foreign)) >= 3 and len(foreign) > max(2 * english, 0.04 * len(words)):
        return f"it has {len(foreign):,} small words of other languages to {english:,} English ones"
    if accented > max(4 * english, 0.15 * len(words)):
        return f"{accented / len(words):.0%} of its words have letters that English lacks"
    return ""


def _spread(pages: int, count: int) -> set[int]:
    """Pages from all over, so that an English cover or abstract does not decide."""
    return {1 + index * pages // count for index in range(count)}


def _has_fields(page: pdfium.PdfPage) -> bool:
    """Buttons and signatures do not make a form."""
    for index in range(raw.FPDFPage_GetAnnotCount(page) if page.formenv else 0):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        kind = raw.FPDFAnnot_GetFormFieldType(page.formenv, annotation)
        raw.FPDFPage_CloseAnnot(annotation)
        if kind in _FILLABLE:
            return True
    return False
