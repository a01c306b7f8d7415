"""Scripts that join, stack and reorder their letters, drawn as real producers draw them."""

import pytest

from pagemill.verify.text_layer import garbled
from tests.cpu.drawing import Page, layer_of, remapped, unaudited

ADVANCE = 7.2  # of Courier at 12 points


def read(*glyphs):
    """Glyphs from left to right, each a text object. A tuple is a cluster: its ActualText, and
    how far each of its glyphs advances. A string is what the font's map says of one glyph."""
    codes = {text: 65 + at for at, text in enumerate(sorted(set(map(str, glyphs)) - {" "}))}
    codes[" "], content, x = 32, [], 72
    for glyph in glyphs:
        text, *advances = glyph if isinstance(glyph, tuple) else ("", 1)
        content += [f"/Span <</ActualText <FEFF{utf16(text)}>>> BDC"] * bool(text)
        for at, advance in enumerate(advances):
            code = 32 if text == "\u200c" else codes[str(glyph)] + 32 * at
            content.append(f"1 0 0 1 {x} 500 Tm <{code:02x}> Tj")
            x += ADVANCE * advance
        content += ["EMC"] * bool(text)
    page = Page().text(0, 0, "x", "Courier")
    characters = {chr(codes[glyph]): glyph for glyph in glyphs if isinstance(glyph, str)}
    layer = layer_of(remapped(page, characters, "Courier", f"BT /F2 12 Tf {' '.join(content)} ET"))
    return unaudited(layer).text.strip("`\n")  # Courier passes for code


def utf16(text):
    return text.encode("utf-16-be").hex()


def test_a_cluster_of_several_glyphs_leaves_no_space_in_its_word():
    assert read(("कि", 1, 1), ("सा", 1, 1), "न", " ", ("ने", 0, 1)) == "किसान ने"


def test_a_mark_set_beyond_the_next_letter_does_not_repeat_its_cluster():
    assert read(("สู", 1.02, -0.02), "ง", ("ขึ้", 1.02, -0.02), "น") == "สูงขึ้น"


def test_vowels_in_the_order_of_drawing_are_put_behind_their_consonants():
    assert read("ि", "द", "न", " ", "ि", "स्", "थ", "ि", "त") == "दिन स्थिति"


def test_vowels_in_reading_order_stay():
    assert read(*"दिन किसान") == "दिन किसान"


@pytest.mark.parametrize("lam_alef", ["لا", "\ufefc", ("لا", 1), ("لا", 0, 1)])
def test_lam_alef_however_it_is_mapped(lam_alef):
    assert read("ل", lam_alef, "خ", " ", "ن", "م") == "من خلال"


@pytest.mark.parametrize(
    ("seen", "text"),
    [
        ([*"اموي", " ", *"1,250", " ", *"دعب"], "بعد 1,250 يوما"),
        ([*"موي", " ", *"20-10", " ", *"نم"], "من 10-20 يوم"),
        ([*"םוי", " ", *"10-20", " ", *"דוע"], "עוד 10-20 יום"),
        ([".", "(", *"ديدج", ")", " ", *"باتك"], "كتاب (جديد)."),
        ([".", ")", *"ديدج", "(", " ", *"باتك"], "كتاب (جديد)."),
        ([*"اذه", " ", *"Foo (v2)", " ", *"باتك"], "كتاب Foo (v2) هذا"),
        ([*"He wrote ", *"ديدج", " ", *"باتك", *" on the wall"], "He wrote كتاب جديد on the wall"),
    ],
)
def test_numbers_brackets_and_latin_words_among_right_to_left_text(seen, text):
    assert read(*seen) == text


def test_clusters_with_a_wrong_map_are_not_trusted():
    assert (
        garbled("प्रगɟति ɣजिसे उछलतिे जिो ɟक्रिया ɞदखाने वाले तीर") == "wrong letters in joined clusters"
    )
    assert not garbled("प्रगति जिसे उछलते 2 जो क्रिया PDF दिखाने वाले तीर, கோவையில் நேற்று, น้ำ 20 ปี")


def test_a_non_joiner_on_a_blank_glyph_stays_in_its_word():
    assert read("ا", "ه", ("\u200c", 0), "ه", "م", "ا", "ن") == "نامه\u200cها"
