"""Names the glyphs of mathematical fonts, which often have no Unicode map.

Most families copy the encodings of TeX's own fonts. The rest name their glyphs in their programs.
"""

import ctypes
import re
from functools import cached_property, lru_cache

import pypdfium2.raw as raw

from pagemill.pdf.glyph_table import font_length, font_name

# The stub of \mapsto, the hook of \hookrightarrow, and the stroke of \not have no characters.
STUB, HOOK, STROKE = "⊦", "˓", "\u0338"

_GREEK = "ΓΔΘΛΞΠΣΥΦΨΩ"
_LETTERS = (
    f"{_GREEK}αβγδϵζηθικλμνξπρστυϕχψωεϑϖϱςφ↼↽⇀⇁{HOOK}˒▹◃0123456789.,</>⋆"
    "∂ABCDEFGHIJKLMNOPQRSTUVWXYZ♭♮♯⌣⌢ℓabcdefghijklmnopqrstuvwxyzıȷ℘\u20d7⁀"
)
_SIGNS = (
    f"−·×∗÷⋄±∓⊕⊖⊗⊘⊙◯∘•≍≡⊆⊇≤≥⪯⪰∼≈⊂⊃≪≫≺≻←→↑↓↔↗↘≃⇐⇒⇑⇓⇔↖↙∝′∞∈∋△▽{STROKE}{STUB}∀∃¬∅ℜℑ⊤⊥"
    "ℵABCDEFGHIJKLMNOPQRSTUVWXYZ∪∩⊎∧∨⊢⊣⌊⌋⌈⌉{}⟨⟩|‖↕⇕\\≀√⨿∇∫⊔⊓⊑⊒§†‡¶♣♢♡♠"
)
_LARGE = (
    "()[]⌊⌋⌈⌉{}⟨⟩|‖/\\()()[]⌊⌋⌈⌉{}⟨⟩/\\()[]⌊⌋⌈⌉{}⟨⟩/\\/\\⎛⎞⎡⎤⎣⎦⎢⎥⎧⎫⎩⎭⎨⎬⎪⏐"
    "⎝⎠⎜⎟⟨⟩⨆⨆∮∮⨀⨀⨁⨁⨂⨂∑∏∫⋃⋂⨄⋀⋁∑∏∫⋃⋂⨄⋀⋁∐∐ˆˆˆ˜˜˜[]⌊⌋⌈⌉{}√√√√⎷⏐⌜‖↑↓╭╮╰╯⇑⇓"
)
_AMS_A = (
    "⊡⊞⊠□■⬝◊⧫↻↺⇌⇋⊟⊩⊪⊨↠↞⇇⇉⇈⇊↾⇂↿⇃↣↢⇆⇄↰↱⇝↭↫↬≗≿≳⪆⊸∴∵≑≜≾≲⪅⪕⪖⋞⋟≼≦⩽≶‵╌≓≒≽≧⩾≷"
    "⊏⊐⊳⊲⊵⊴★≬▼▶◀⇢⇠△▲▽≖⋚⋛⪋⪌¥⇛⇚✓⊻⊼⩞∠∡∢∝⌣⌢⋐⋑⋓⋒⋏⋎⋋⋌⫅⫆≏≎⋘⋙⌜⌝®Ⓢ⋔∔∽⋍⌞⌟✠∁⊺⊚⊛⊝"
)
_AMS_B = (
    "≨≩≰≱≮≯⊀⊁≨≩≰≱⪇⪈⋠⋡⋨⋩⋦⋧≰≱⪵⪶⪹⪺⪉⪊≁≇╱╲⊊⊋⊈⊉⫋⫌⫋⫌⊊⊋⊈⊉∦∤∤∦⊬⊮⊭⊯⋭⋬⋪⋫↚↛⇍⇏⇎↮⋇∅"
    "∄ABCDEFGHIJKLMNOPQRSTUVWXYZˆˆ˜˜ Ⅎ⅁    ℧ð≂ℶℷℸ⋖⋗⋉⋊∣∥∖∼≈≊⪸⪷↶↷ϝϰkℏℏ϶"
)
# Adobe's Symbol, from code 32 on. Word maps it to private code points, 0xF000 above its own.
_SYMBOL = (
    " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾αβχδεϕγηιφκλμνοπθρστυϖωξ"
    "ψζ{|}∼"
    f"{' ' * 34}ϒ′≤⁄∞ƒ♣♢♡♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊⟨®©™∑⎛⎜⎝⎡⎢⎣⎧⎨⎩⎪"
    " ⟩∫⌠⎮⌡⎞⎟⎠⎤⎥⎦⎫⎬⎭"
)
_MT_EXTRA = dict(zip("$%&KLMOaghlmor", "ˆ˜˙…⋯⋮⋱↦⋅ℏℓ∓∘\u20d7", strict=True))  # MathType's
_SYMBOL_FONT = re.compile(r"^(open|standard)?symb?(ol|l)", re.I)
# Running text takes its Greek, its ≤ and its bullets from that font too, but never these.
_OF_FORMULAS = frozenset("=+∀∃∂∇∈∉⊂⊆⊃⊇∩∪⊗⊕∑∏∫√⎛⎜⎝⎞⎟⎠⎡⎢⎣⎤⎥⎦⎧⎨⎩⎪⎫⎬⎭⌠⎮⌡")
_ENCODINGS = [
    (re.compile(fonts, re.I), characters)
    for fonts, characters in (
        (r"cmmi|lmmathitalic|^r?[tp]xb?mi\d*$|^eur[mb]|-MathItalic|Kp--M-\w*Italic", _LETTERS),
        (
            r"cmb?sy|lmmathsymbols|^[tp]xb?sys?$|^mt2?sy[nt]?$|Kp--M-Sy-|MathDesign.*-Symbol-",
            _SIGNS,
        ),
        (r"cmex|mathextension|^[tp]xb?ex[sx]?$|^mtex$|Kp--M-Ex-|Math.*-Extension", _LARGE),
        (r"msam|^[tp]xb?sya$|Kp--M-Sya", _AMS_A),
        (r"msbm|^[tp]xb?syb$|Kp--M-Syb", _AMS_B),
    )
]

_NAMED = """
parenleft ( parenright ) bracketleft [ bracketright ] braceleft { braceright } floorleft ⌊
floorright ⌋ ceilingleft ⌈ ceilingright ⌉ angbracketleft ⟨ angbracketright ⟩ angleleft ⟨
angleright ⟩ dblbracketleft ⟦ dblbracketright ⟧ llbracket ⟦ rrbracket ⟧ bracketdoubleleft ⟦
bracketdoubleright ⟧ slash / backslash \\ radical √ barex | bardblex ‖ bardbl ‖ vextendsingle |
vextenddouble ‖ summation ∑ product ∏ coproduct ∐ integral ∫ contintegral ∮ iinteg ∬ iiinteg ∭
dblcontinteg ∯ hat ˆ tilde ˜ vector \u20d7 epsilon1 ϵ theta1 ϑ pi1 ϖ rho1 ϱ sigma1 ς phi1 φ
kappa1 ϰ lscript ℓ dotlessj ȷ prime ′ nequal ≠ simequal ≅ nelement ∉ nowner ∌ nequivalence ≢
nsimilar ≁ napproxequal ≉ npropersubset ⊄ npropersuperset ⊅ colonequal ≔ equalcolon ≕ doteq ≐
parallel ∥ nparallel ∦ emptysetstress ∅ lessmuch ≪ greatermuch ≫ lessorequalslant ⩽ leqslant ⩽
greaterorequalslant ⩾ geqslant ⩾ lessorsimilar ≲ greaterorsimilar ≳ defines ≜ hslash ℏ owner ∋
square □ squaresolid ■ squaresmallsolid ⬝ satisfies ⊨ forces ⊩ intercal ⊺ complement ∁ notbar ∤
subsetnoteql ⊊ notsubseteql ⊈ notexistential ∄ multicloseleft ⋉ multicloseright ⋊ latticetop ⊤
harpoonleftright ⇌ harpoonrightleft ⇋ harpoonleftup ↼ harpoonleftdown ↽ harpoonrightup ⇀
harpoonrightdown ⇁ vartriangleleft ⊲ vartriangleright ⊳ squiggleright ⇝ dblarrowheadright ↠
dotacc ˙ ddotacc ¨ vec \u20d7 transpose ⊺ nexists ∄ nPerp ∦ union ⋃ intersection ⋂ unionsq ⨆
unionmulti ⨄ logicaland ⋀ logicalor ⋁ circledot ⨀ circleplus ⨁ circlemultiply ⨂ parenlefttp ⎛
parenleftex ⎜ parenleftbt ⎝ parenrighttp ⎞ parenrightex ⎟ parenrightbt ⎠ triangle △ star ⋆
"""
_WORDS = _NAMED.split()
_NAMES = dict(zip(_WORDS[::2], _WORDS[1::2], strict=True))
_NAMES |= {"negationslash": STROKE, "mapsto": STUB, "mapstochar": STUB, "arrowhookleft": HOOK}
_SIZE = re.compile(r"(?i:b+ig+)\d*$|(?:text|display|disp|low|wide[rst]*|A|\d)\d*$")
_LETTER = re.compile(r"([A-Za-z])(?:cal|bbb|\d)|bb([A-Za-z])")
_ENTRY = re.compile(rb"dup (\d{1,3}) ?/([\w.]+) put")
_LONGEST_PROGRAM = 1 << 20  # bytes

# Adobe's private code points for the pieces of tall signs, and signs that have two characters.
_ALIASES = dict(zip(map(chr, range(0xF8EB, 0xF8FF)), "⎛⎜⎝⎡⎢⎣⎧⎨⎩⎪⎮⎞⎟⎠⎤⎥⎦⎫⎬⎭", strict=True))
_ALIASES |= {"\uf8e6": "⏐", "\u2329": "⟨", "\u232a": "⟩", "〈": "⟨", "〉": "⟩", "ħ": "ℏ"}
_ALIASES |= {"ǫ": "ϵ", "\u033a": "ϱ", "\u031f": "ϖ"}  # as Ghostscript maps them


class MathFont:
    """One font of an open document."""

    def __init__(self, address: int) -> None:
        self._address = address
        self.encoding = encoding_of(font_name(address).rpartition("+")[2])

    @property
    def has_large_signs(self) -> bool:
        return self.encoding is _LARGE

    def character(self, code: int, *, is_mapped: bool) -> str:
        """What a glyph stands for, or "" if the font adds nothing to what PDFium says."""
        char = chr(min(code, 0x10FFFF))
        # Some producers map each code to the ASCII character that has it.
        is_false = char.isascii() and char.isalnum() and self.encoding in (_SIGNS, _LARGE)
        if is_mapped and not is_false:
            return _ALIASES.get(char, "")
        return self.encoding[code : code + 1].strip() or _named(self.names.get(code, ""))

    @cached_property
    def names(self) -> dict[int, str]:
        """By code. A Type 1 program lists them in its clear text."""
        length = font_length(self._address)
        if not 0 < length < _LONGEST_PROGRAM:
            return {}
        data, font = (ctypes.c_uint8 * length)(), ctypes.cast(self._address, raw.FPDF_FONT)
        raw.FPDFFont_GetFontData(font, data, length, ctypes.c_size_t())
        clear, found, _ = bytes(data).partition(b"eexec")
        return {int(code): name.decode() for code, name in _ENTRY.findall(clear)} if found else {}


@lru_cache(maxsize=256)
def encoding_of(font: str) -> str:
    """The character at each code, or "" if it is none of TeX's."""
    return next((characters for fonts, characters in _ENCODINGS if fonts.search(font)), "")


def in_symbol_font(char: str, font: str) -> tuple[str, bool]:
    """What the character stands for, and whether an equation editor must have set it."""
    if font.replace(" ", "").replace("-", "") == "MTExtra":
        return _MT_EXTRA.get(chr(ord(char[0]) % 0xF000), char), True
    if not _SYMBOL_FONT.match(font):
        return char, False
    if len(char) == 1 and 0 <= ord(char) - 0xF020 < len(_SYMBOL):
        char = _SYMBOL[ord(char) - 0xF020].strip() or char
    char = _ALIASES.get(char, char)
    return char, char in _OF_FORMULAS or (font == "OpenSymbol" and char in "−<>≤≥≠≈→⋅×()[]{}|")


def _named(name: str) -> str:
    name = name.partition(".")[0]
    if letter := _LETTER.fullmatch(name):
        return letter[1] or letter[2]
    return _NAMES.get(name) or _NAMES.get(_SIZE.sub("", name), "")
