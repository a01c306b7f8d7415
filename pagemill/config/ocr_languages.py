"""The languages that --ocr-languages takes, and the Tesseract pack that each one needs."""

from collections.abc import Iterable

# The built-in models know most Latin letters, Chinese and Japanese. Their Greek has no accents.
_BUILT_IN = """
    af ca cs cy da de en es et eu fi fr ga gl hr hu id is it ja la lt lv ms mt nb nl nn no pl pt
    ro sk sl sq sv sw tl tr zh
"""
_PACKS = """
    am:amh ar:ara be:bel bg:bul bn:ben el:ell fa:fas gu:guj he:heb hi:hin hy:hye ka:kat kk:kaz
    kn:kan ko:kor ky:kir mk:mkd ml:mal mn:mon mr:mar ne:nep pa:pan ps:pus ru:rus sa:san si:sin
    sr:srp ta:tam te:tel tg:tgk th:tha uk:ukr ur:urd vi:vie yi:yid
"""
PACKS = {pair[:2]: pair[3:] for pair in _PACKS.split()}
LANGUAGES = frozenset(_BUILT_IN.split()) | PACKS.keys()


def packs_for(languages: Iterable[str]) -> tuple[str, ...]:
    """The packs for those of the languages that the built-in models cannot read."""
    return tuple(PACKS[language] for language in languages if language in PACKS)
