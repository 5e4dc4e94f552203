"""Words and numbers on a plot. A user's text is drawn as typed, in a font that has its letters."""

import functools
import re
from typing import Any

import matplotlib
import numpy as np
from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def number(value: float, digits: int = 6) -> str:
    """A number to so many significant digits, with no exponent at everyday sizes."""
    if value and not 1e-4 <= abs(value) < 1e15:
        return f"{value:.{digits}g}".replace("-", "\N{MINUS SIGN}")
    text = np.format_float_positional(abs(value), digits, fractional=False, trim="-")
    whole, point, fraction = text.partition(".")
    grouped = f"{int(whole):,}" if len(whole) > 4 else whole
    return "\N{MINUS SIGN}" * bool(value < 0) + grouped + point + fraction


def shortened(text: str, width: int = 48) -> str:
    """One line of at most `width` characters. Long names often differ only at their ends."""
    text = _CONTROL.sub(" ", text)
    tail = width // 3
    return text if len(text) <= width else f"{text[: width - tail - 1]}…{text[-tail:]}"


def literal(text: str) -> dict[str, Any]:
    """The properties with which Matplotlib draws `text` as typed: `set_title(t, **literal(t))`."""
    families = list(matplotlib.rcParams["font.family"])
    if not text.isascii():
        default = font_manager.findfont(font_manager.FontProperties())
        lacking = frozenset(text) - _letters(str(default)) - {"\n"}
        families += _families_with(lacking) if lacking else []
    return {"parse_math": False, "usetex": False, "fontfamily": families}


@functools.cache
def _letters(path: str) -> frozenset[str]:
    return frozenset(map(chr, FT2Font(path).get_charmap()))


@functools.lru_cache(256)
def _families_with(letters: frozenset[str]) -> tuple[str, ...]:
    families = []
    fonts = [
        font
        for font in font_manager.fontManager.ttflist
        if (font.style, font.weight) == ("normal", 400) and "Last Resort" not in font.name
    ]
    for font in sorted(fonts, key=lambda font: ("Sans" not in font.name, font.name)):
        try:
            face = FT2Font(font.fname)
        except OSError:  # removed since Matplotlib listed it
            continue
        if found := {letter for letter in letters if face.get_char_index(ord(letter))}:
            families.append(font.name)
            letters -= found
        if not letters:
            break
    return tuple(families)
