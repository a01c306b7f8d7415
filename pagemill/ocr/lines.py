"""Reads lines of text, each by the recognizer that knows its script."""

import re
from collections.abc import Sequence

from pagemill.config.ocr_languages import packs_for
from pagemill.ocr import tesseract
from pagemill.ocr.recognizer import Grey, Letter, Span, Strip, cut_out, knows, recognize
from pagemill.ocr.words import SURE, ReadLine

_AFFORDABLE = 1300  # the length of all lines, in line heights, past which they are narrowed
_NARROWEST = 0.75
_TESSERACT_SURE, _TESSERACT_LEGIBLE = 0.8, 0.5
_STRAY = 2  # foreign letters, that Tesseract may see in a Latin line
_SPACE, _KOREAN_SPACE = 0.2, 0.3  # line heights
_ACCENTED = re.compile("[\u0100-\u03ff\u1e00-\u1fff]")  # Latin and Greek
_HANGUL = re.compile("[가-힣]")


def usable_packs(languages: Sequence[str]) -> tuple[str, ...]:
    return tuple(pack for pack in packs_for(languages) if not tesseract.to_install([pack]))


def advice(languages: Sequence[str]) -> str:
    """What may help where writing could not be read, to go after the reason."""
    if missing := tesseract.to_install(packs_for(languages)):
        return f"; install {missing}"
    if packs_for(languages):
        return ""
    return (
        "; if it is Vietnamese, Greek, Cyrillic, Arabic, Korean or Devanagari, install Tesseract "
        "with that language's data and give --ocr-languages"
    )


def read_lines(page: Grey, strips: list[Strip], packs: Sequence[str]) -> list[ReadLine]:
    """From the top down."""
    strips = sorted(strips, key=lambda strip: strip.y)
    images = [cut_out(page, strip) for strip in strips]
    total = sum(strip.length / strip.height for strip in strips)
    squeeze = min(max(_AFFORDABLE / (total or 1), _NARROWEST), 1)
    foreign = tesseract.read_lines(images, packs)
    lines = []
    for strip, image, words in zip(strips, images, foreign, strict=True):
        other = _from_tesseract(strip, image, words)
        if other and other.confidence > _TESSERACT_SURE and _is_foreign(other.text):
            lines.append(other)
            continue
        own = _read(strip, image, squeeze)
        is_sound = own.confidence > SURE and not own.has_unread_ink
        is_better = other and other.confidence > _TESSERACT_LEGIBLE and not is_sound
        lines.append(other if other and is_better else own)
    return lines


def legibility(images: list[Grey], packs: Sequence[str]) -> list[float]:
    """A score for each line, which is higher when the line is the right way up."""
    scores = [sum(letter.confidence**4 for letter in recognize(image)) for image in images]
    for at, words in enumerate(tesseract.read_lines(images, packs)):
        scores[at] += 2 * sum(len(word.text) * word.confidence**4 for word in words)
    return scores


def _read(strip: Strip, image: Grey, squeeze: float) -> ReadLine:
    """Most print reads as well when narrowed, which is cheaper; the rest gets a second look."""
    if abs(strip.angle) > 45:
        ways = (1, image), (3, image[::-1, ::-1])
        tries = [ReadLine(strip, way, recognize(way), quarters) for quarters, way in ways]
        return max(tries, key=lambda line: line.confidence)
    narrowed = squeeze < 1 and strip.length > 5 * strip.height
    line = ReadLine(strip, image, recognize(image, squeeze if narrowed else 1))
    if narrowed and (line.confidence < SURE or line.has_unread_ink):
        return max(line, ReadLine(strip, image, recognize(image)), key=lambda x: x.confidence)
    return line


def _from_tesseract(strip: Strip, image: Grey, words: list[Span]) -> ReadLine | None:
    """None if the built-in model knows every letter of it, since that model reads them better."""
    if not _foreign_letters("".join(word.text for word in words)):
        return None
    words = sorted(words, key=lambda word: word.start)
    letters = [Letter(char, word.start, word.confidence) for word in words for char in word.text]
    height = strip.height / strip.length
    spans: list[Span] = []
    for word, limit in zip(words, [*(word.start for word in words[1:]), 2], strict=True):
        text, start = word.text, word.start
        # Tesseract often cuts a Korean word into its syllables.
        if spans and _HANGUL.match(text) and start - spans[-1].end < _KOREAN_SPACE * height:
            before, start, _, _ = spans.pop()
            text = before + text
        # It also lets a word's box run on over the words beside it.
        end = word.end if word.end <= limit else limit - _SPACE * height
        spans.append(Span(text, start, max(end, start + _SPACE * height), word.confidence))
    return ReadLine(strip, image, letters, int(abs(strip.angle) > 45), spans)


def _is_foreign(text: str) -> bool:
    """Latin letters may be taken for another script's, but hardly for ones with more accents."""
    accented = "".join(_ACCENTED.findall(text))
    return _foreign_letters(text) > _STRAY or _foreign_letters(accented) > 0


def _foreign_letters(text: str) -> int:
    return sum(char.isalnum() and not knows(char) for char in text)
