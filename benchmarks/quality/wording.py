"""Seeded English-like text, in which no two sentences are alike."""

import random

# A dash marks where a word may break at the end of a line.
_ADJECTIVES = (
    "sea-son-al north-ern tem-po-rary in-de-pen-dent coast-al ef-fi-cient ear-lier mod-est "
    "com-mer-cial ex-per-i-men-tal re-gion-al un-ex-pected lo-cal per-ma-nent dif-fi-cult "
    "ru-ral naïve fi-nan-cial shal-low an-nual pro-vi-sion-al re-li-able quiet for-eign "
)
_NOUNS = (
    "har-bour com-mit-tee mea-sure-ment res-er-voir work-shop li-brary sur-vey or-chard café "
    "in-stru-ment rail-way pop-u-la-tion fac-tory ar-chive sed-i-ment con-tract vil-lage "
    "en-gi-neer lab-o-ra-tory mar-ket bridge cat-a-logue or-ches-tra hos-pi-tal pipe-line "
    "for-est "
)
_VERBS = (
    "de-scribed re-placed sup-ported ex-am-ined de-layed in-flu-enced re-corded pro-tected "
    "sur-rounded fol-lowed im-proved over-looked con-firmed ac-com-pa-nied fi-nanced "
)
_LINKS = "near beside without after before despite beyond within "
_SOFT_HYPHEN = "\xad"


class Wording:
    def __init__(self, luck: random.Random) -> None:
        self._luck = luck

    def _pick(self, words: str) -> str:
        return self._luck.choice(words.split()).replace("-", _SOFT_HYPHEN)

    def phrase(self) -> str:
        return f"{self._pick(_ADJECTIVES)} {self._pick(_NOUNS)}"

    def label(self) -> str:
        return plain(self.phrase()).capitalize()

    def title(self) -> str:
        return plain(f"{self.label()} {self._pick(_LINKS)} the {self.phrase()}")

    def sentence(self) -> str:
        text = f"The {self.phrase()} {self._pick(_VERBS)} the {self.phrase()}"
        if self._luck.random() < 0.6:
            text += f" {self._pick(_LINKS)} the {self.phrase()}"
        if self._luck.random() < 0.4:
            text += f", which {self._pick(_VERBS)} {self._luck.randint(2, 900)}"
            text += f" {self._pick(_NOUNS)} sites"
        return f"{text}."

    def sentences(self, fewest: int, most: int) -> list[str]:
        return [self.sentence() for _ in range(self._luck.randint(fewest, most))]


def plain(text: str) -> str:
    return text.replace(_SOFT_HYPHEN, "")
