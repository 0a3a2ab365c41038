"""What counts as clean text, the same text and the same label."""

import re
import unicodedata
from functools import lru_cache

import regex

# Windows-1252 punctuation read as Latin-1 lands on these control characters: U+0092 for an
# apostrophe, U+0085 for an ellipsis.
_WINDOWS_PUNCTUATION = {
    code: bytes([code]).decode("cp1252", errors="ignore") for code in range(0x80, 0xA0)
}
_INVISIBLE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0e-\x1f\x7f\u200b\ufeff\ud800-\udfff]")
_APOSTROPHES = re.compile("['’‘`]")
_PUNCTUATION = regex.compile(r"\p{P}+")
_WORD_JOINERS = re.compile(r"\s+|(?<=[^\W\d])[-_](?=[^\W\d])")


def clean_text(text: str) -> str:
    """One line of composed Unicode, with single spaces and no control characters."""
    if not (text.isascii() and text.isprintable()):
        text = _INVISIBLE.sub("", text.translate(_WINDOWS_PUNCTUATION))
        text = unicodedata.normalize("NFC", text)
    return " ".join(text.split())


def text_key(text: str) -> str:
    """Equal for texts that differ only in letter case, punctuation or spacing."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    words = _PUNCTUATION.sub(" ", _APOSTROPHES.sub("", folded)).split()
    return " ".join(words) or folded


@lru_cache(maxsize=4096)
def name_key(name: str) -> str:
    """Equal for spellings of one label or column: `Ask for help`, ` ask-for-help.`."""
    folded = unicodedata.normalize("NFKC", clean_text(name)).casefold()
    return _WORD_JOINERS.sub("", folded).removesuffix(".")


def without_all_caps(text: str) -> str:
    """MOSI and some transcribers write only capitals, which a cased encoder cuts into fragments."""
    return text.lower() if text.isupper() else text
