import pytest

from pagemill.document import Document, Page, Reading, parse_blocks
from pagemill.workspace.language import languages_of
from tests.corpus.texts import ENGLISH, GERMAN, NUMBERS


def languages(*texts, reported=None):
    readings = [Reading(blocks=parse_blocks(text), language=reported) for text in texts]
    pages = [Page(number=n, recipe="", status="ok", reading=r) for n, r in enumerate(readings, 1)]
    return languages_of(Document("a.pdf", pages))


def test_a_document_has_the_language_of_most_of_its_text():
    assert languages(ENGLISH, GERMAN * 3, ENGLISH, "") == ("de", ["en", "de", "en", "und"])


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("这个港口用了三个夏天才建成，第一批船在围墙完工之前就到了。", "zh"),
        ("Гавань строили три лета, и первые корабли пришли раньше срока.", "ru"),
        ("बंदरगाह तीन गर्मियों में बनाया गया था और पहले जहाज़ जल्दी आ गए थे।", "hi"),
        (f"{NUMBERS}\n\n{GERMAN}\n\n{NUMBERS}", "de"),
        (NUMBERS, "und"),
        ("# Figure 3", "und"),
        (r"$$\sum_{i=1}^{n} \alpha_i x_i = \frac{a}{b} + \int f(x) dx$$", "und"),
        ("XK-42 QZ-17 PLM-9 TTR-3 BVC-8 WQX-1 ZZK-5 MNB-2", "und"),
    ],
    ids=range(8),
)
def test_only_words_tell_a_language(text, language):
    assert languages(text) == (language, [language])


def test_slides_that_say_little_each_say_enough_together():
    words = GERMAN.split()
    assert languages(*(" ".join(words[n : n + 2]) for n in range(0, 40, 2))).document == "de"


@pytest.mark.parametrize(
    ("text", "reported", "language"),
    [
        ("Figure 3", "fr", "fr"),
        (ENGLISH, "EN-us", "en"),
        (GERMAN, "en", "de"),
        (GERMAN, "gsw", "gsw"),
        (GERMAN, "German", "de"),
    ],
    ids=range(5),
)
def test_a_model_s_report_stands_unless_the_text_rules_it_out(text, reported, language):
    assert languages(text, reported=reported).pages == [language]
