"""Any text as LaTeX that pdflatex sets without further packages."""

import re
import unicodedata
from itertools import groupby

_MATHS = {
    "−": "-", "±": r"\pm", "×": r"\times", "·": r"\cdot", "÷": r"\div", "≤": r"\leq",
    "≥": r"\geq", "≠": r"\neq", "≈": r"\approx", "∼": r"\sim", "∞": r"\infty", "√": r"\surd",
    "→": r"\rightarrow", "←": r"\leftarrow", "↔": r"\leftrightarrow", "∑": r"\Sigma",
    "∏": r"\Pi", "∫": r"\int", "∂": r"\partial", "∈": r"\in", "∝": r"\propto", "′": "'",
    "″": "''", "ℓ": r"\ell", "µ": r"\mu", "∆": r"\Delta", "ς": r"\varsigma", "ϕ": r"\phi",
    "ϵ": r"\epsilon", "ᵀ": "^T", "∘": r"\circ", "°": r"^\circ", "~": r"\sim",
}  # fmt: skip
_GREEK = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi "
    "pi rho sigma tau upsilon varphi chi psi omega "
    "Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
_MATHS |= {
    letter: f"\\{name}"
    for letter, name in zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ", _GREEK.split(), strict=True)
}
_SYMBOLS = {
    **{char: f"\\{char}" for char in "#$%&_{}"},
    # After the `\\` that ends a row, a bare bracket or star would be read as its argument.
    **{char: f"{{{char}}}" for char in "[]*"},
    **{char: f"${{{maths}}}$" for char, maths in _MATHS.items()},
    **dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True)),
    **{char: char for char in "ßæÆœŒøØłŁı¡¿£€¥¢§¶©®™†‡•…–—‘’“”½¼¾‰"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "|": r"\textbar{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
}
_ASCII = str.maketrans({char: tex for char, tex in _SYMBOLS.items() if char.isascii()})
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327",
        "`'^~=u.\"rHvdc", strict=True)
)  # fmt: skip
_MATHS_ACCENTS = {"\u0302": r"\hat", "\u0303": r"\tilde", "\u0304": r"\bar"}
_WITH_ITS_ACCENTS = re.compile(r".[\u0300-\u036f]*")
_SCRIPTS = {"<super>": r"\textsuperscript", "<sub>": r"\textsubscript"}


def escape(text: str) -> str:
    """`text` in LaTeX. Scripts that pdflatex lacks show as code points there, and as themselves
    under XeLaTeX and LuaLaTeX."""
    return re.sub("-(?=-)", "-{}", text.translate(_ASCII) if text.isascii() else _spelled(text))


def _spelled(text: str) -> str:
    parts: list[str] = []
    chars = _WITH_ITS_ACCENTS.findall(unicodedata.normalize("NFC", text))
    for known, group in groupby(chars, key=lambda char: bool(_character(char))):
        if known:
            parts += map(_character, group)
        else:
            run = "".join(group)
            points = " ".join(f"U+{ord(char):04X}" for char in run)
            parts.append(rf"{{\ifdefined\Umathcode {run}\else[{points}]\fi}}")
    return "".join(parts)


def _character(char: str) -> str:
    """The LaTeX for one character, or nothing if there is none."""
    if char in _SYMBOLS or char.isascii():
        return _SYMBOLS.get(char, char)
    if char.isspace():
        return "~"
    decomposed = unicodedata.normalize("NFD", char)
    base, mark = decomposed[0], decomposed[1:]
    if base.isascii() and base.isalpha() and mark in _ACCENTS:
        return f"\\{_ACCENTS[mark]}{{{base}}}"
    if base in _MATHS and mark in _MATHS_ACCENTS:
        return f"${_MATHS_ACCENTS[mark]}{{{_MATHS[base]}}}$"
    if not mark and (script := _SCRIPTS.get(unicodedata.decomposition(base).partition(" ")[0])):
        return f"{script}{{{escape(unicodedata.normalize('NFKC', char))}}}"
    return ""
