"""What each character is in a formula, and how LaTeX spells it."""


def _pairs(text: str) -> dict[str, str]:
    words = text.split()
    return {char: f"\\{name}" for char, name in zip(words[::2], words[1::2], strict=True)}


GREEK = _pairs("""
α alpha β beta γ gamma δ delta ϵ epsilon ε varepsilon ζ zeta η eta θ theta ϑ vartheta ι iota
κ kappa ϰ varkappa λ lambda μ mu ν nu ξ xi π pi ϖ varpi ρ rho ϱ varrho σ sigma ς varsigma τ tau
υ upsilon ϕ phi φ varphi χ chi ψ psi ω omega ϝ digamma Γ Gamma Δ Delta Θ Theta Λ Lambda Ξ Xi Π Pi
Σ Sigma Υ Upsilon Φ Phi Ψ Psi Ω Omega
""")
# These stand for a quantity, as a letter does.
QUANTITIES = GREEK | _pairs("""
∂ partial ∇ nabla ∞ infty ℓ ell ℏ hbar ℜ Re ℑ Im ℵ aleph ℶ beth ℘ wp ∅ emptyset ı imath ȷ jmath
⌀ varnothing ð eth ℧ mho
""")
RELATIONS = {char: char for char in "=<>"} | _pairs("""
≤ leq ≥ geq ≠ neq ≈ approx ≡ equiv ∼ sim ≃ simeq ≅ cong ∝ propto ≪ ll ≫ gg ≺ prec ≻ succ ⪯ preceq
⋘ lll ⋙ ggg ≾ precsim ≿ succsim ⪅ lessapprox ⪆ gtrapprox ⊀ nprec ⊁ nsucc ⪇ lneq ⪈ gneq ≊ approxeq
⫅ subseteqq ⫆ supseteqq ⫋ subsetneqq ⫌ supsetneqq ⋑ Supset ⋖ lessdot ⋗ gtrdot ≂ eqsim ∽ backsim
≒ fallingdotseq ≗ circeq ⋔ pitchfork ⊮ nVdash ⋚ lesseqgtr ⋛ gtreqless ↚ nleftarrow ⇍ nLeftarrow
⇎ nLeftrightarrow ↮ nleftrightarrow ↞ twoheadleftarrow ⇇ leftleftarrows ⇢ dashrightarrow
⪰ succeq ≍ asymp ≐ doteq ≜ triangleq ≔ coloneqq ≕ eqqcolon ⩽ leqslant ⩾ geqslant ≲ lesssim
≳ gtrsim ≦ leqq ≧ geqq ≼ preccurlyeq ≽ succcurlyeq ≰ nleq ≱ ngeq ≮ nless ≯ ngtr ≁ nsim ≇ ncong
∈ in ∉ notin ∋ ni ⊂ subset ⊃ supset ⊆ subseteq ⊇ supseteq ⊊ subsetneq ⊋ supsetneq ⊈ nsubseteq
⊉ nsupseteq ⊏ sqsubset ⊐ sqsupset ⊑ sqsubseteq ⊒ sqsupseteq ⋐ Subset ⊢ vdash ⊣ dashv ⊨ models
⊩ Vdash ⊬ nvdash ⊭ nvDash ⊥ perp ∤ nmid ∦ nparallel ⋈ bowtie ⌣ smile ⌢ frown ⊲ vartriangleleft
⊳ vartriangleright ⊴ trianglelefteq ⊵ trianglerighteq ∴ therefore ∵ because ≶ lessgtr ≷ gtrless
→ to ← leftarrow ↔ leftrightarrow ⇒ Rightarrow ⇐ Leftarrow ⇔ Leftrightarrow ↦ mapsto
⟶ longrightarrow ⟵ longleftarrow ⟷ longleftrightarrow ⟹ Longrightarrow ⟸ Longleftarrow ⟺ iff
⟼ longmapsto ↪ hookrightarrow ↩ hookleftarrow ↠ twoheadrightarrow ↣ rightarrowtail ↑ uparrow
↓ downarrow ↕ updownarrow ⇑ Uparrow ⇓ Downarrow ⇕ Updownarrow ↗ nearrow ↘ searrow ↖ nwarrow
↙ swarrow ⇀ rightharpoonup ⇁ rightharpoondown ↼ leftharpoonup ↽ leftharpoondown
⇌ rightleftharpoons ⇋ leftrightharpoons ⇄ rightleftarrows ⇆ leftrightarrows ⇉ rightrightarrows
⇝ rightsquigarrow ↛ nrightarrow ⇏ nRightarrow ↾ upharpoonright ⊸ multimap ↷ curvearrowright
""")
BINARY = {"+": "+", "−": "-"} | _pairs("""
± pm ∓ mp × times ÷ div · cdot ∗ ast ⋆ star ∘ circ • bullet ⊕ oplus ⊖ ominus ⊗ otimes ⊘ oslash
⊙ odot ∪ cup ∩ cap ⊎ uplus ⊔ sqcup ⊓ sqcap ∧ wedge ∨ vee ∖ setminus ⋄ diamond ≀ wr ⨿ amalg
⋉ ltimes ⋊ rtimes ⊞ boxplus ⊠ boxtimes ◃ triangleleft ▹ triangleright ◯ bigcirc
⊛ circledast ⊻ veebar ∔ dotplus ⊟ boxminus ⊡ boxdot ⊚ circledcirc ⊼ barwedge ⋓ Cup ⋒ Cap
""")
INTEGRALS = _pairs("∫ int ∬ iint ∭ iiint ∮ oint ∯ oiint")
LARGE = INTEGRALS | _pairs("""
∑ sum ∏ prod ∐ coprod ⋃ bigcup ⋂ bigcap ⨆ bigsqcup ⨄ biguplus ⋀ bigwedge ⋁ bigvee ⨀ bigodot
⨁ bigoplus ⨂ bigotimes
""")
OPENING = {"(": "(", "[": "["} | _pairs("{ { ⟨ langle ⌊ lfloor ⌈ lceil ⟦ llbracket")
CLOSING = {")": ")", "]": "]"} | _pairs("} } ⟩ rangle ⌋ rfloor ⌉ rceil ⟧ rrbracket")
UPRIGHTS = {"|": "|", "‖": "\\|"}
DELIMITERS = OPENING | CLOSING | UPRIGHTS
DOTS = _pairs("… ldots ⋯ cdots ⋮ vdots ⋱ ddots")
_OTHERS = _pairs("""
∀ forall ∃ exists ∄ nexists ¬ neg ⊤ top ⊺ intercal ′ prime † dagger ‡ ddagger ∠ angle △ triangle
▽ bigtriangledown □ square ■ blacksquare ◊ lozenge ★ bigstar ✓ checkmark ∁ complement √ surd
♭ flat ♮ natural ♯ sharp ♣ clubsuit ♢ diamondsuit ♡ heartsuit ♠ spadesuit \\ backslash § S ¶ P
# # $ $ % % & & _ _
""") | {"°": "^\\circ", "~": "\\sim", "^": "\\wedge", "-": "\\text{-}"}
COMMANDS = QUANTITIES | RELATIONS | BINARY | LARGE | DELIMITERS | DOTS | _OTHERS

ACCENTS = _pairs("""
\u0302 hat \u0303 tilde \u0304 bar \u0307 dot \u0308 ddot \u20d7 vec \u030c check \u0306 breve
\u0301 acute \u0300 grave \u030a mathring
""")
WIDE_ACCENTS = _pairs("""
\u0302 widehat \u0303 widetilde \u0304 overline \u20d7 overrightarrow \u030c widecheck ⏞ overbrace
⏟ underbrace
""")
TYPED_ACCENTS = {"^": "\u0302", "~": "\u0303"}

# Characters that fonts and producers use for one and the same sign.
SYNONYMS = dict(
    zip(
        "⬝⋅∙◦∆µΩϴ∣∥∶⧵⁄∕*⟂⊧⃒ʹˆ˜¯ˉ‾\u0305\u0332˙¨ˇ˘´`˚\ue020",
        "··•∘ΔμΩΘ|‖:∖//∗⊥⊨\u0338′\u0302\u0303\u0304\u0304\u0304\u0304\u0304\u0307\u0308\u030c\u0306"
        "\u0301\u0300\u030a\u0338",
        strict=True,
    )
) | {"\u2126": "Ω", "″": "′′", "‴": "′′′", "ℎ": "𝑕"}

_WITH_LIMITS = "lim liminf limsup max min sup inf det gcd Pr"
_WITHOUT_LIMITS = """sin cos tan cot sec csc arcsin arccos arctan sinh cosh tanh coth exp log ln lg
arg deg dim hom ker"""
FUNCTIONS = frozenset(f"{_WITH_LIMITS} {_WITHOUT_LIMITS}".split())
# Words of running text, which no formula takes in for their closeness alone.
_SMALL_WORDS = """a an and any are as at be but by for from has have if in is it its let of on or
so such than that the then to was we when where which while with all some each not set gives
und der die das ist mit für et le la les de des est où y el en"""
SMALL_WORDS = frozenset(_SMALL_WORDS.split())
