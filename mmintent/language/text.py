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
# Marks that say something, where others only shape a sentence.
_SIGNS = (
    r"[#%‰&@]",  # C#, 5%
    r"(?<!\w)[-–.](?=\d)|^[-–](?= \d)",  # -5, .5
    r"(?<=\d)[.,:](?=\d)|(?<=\d ?)[-*/](?= ?\d)",  # 1.5, 10:30, 5 - 3
    r"(?<=(?<!\S)\w)-(?![\w-])",  # A-
    r"(?<!\S)[:;]-?[()]",  # :)
)
_PUNCTUATION_BUT_SIGNS = regex.compile(rf"(?=\p{{P}})(?:(?:{'|'.join(_SIGNS)})(*SKIP)(*FAIL)|.)")
_MAY_HAVE_SIGNS = re.compile(r"[-–#%‰&@()]|[.,:*/] ?\d")
_QUESTION_MARKS = re.compile("[?？؟¿]")
# Thai, Japanese and Chinese put no spaces between words.
UNSPACED = r"\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{UNSPACED}]|[^\s{UNSPACED}\u3000-\u303f\uff00-\uff20]+")
_WORD_JOINERS = re.compile(r"\s+|(?<=[^\W\d])[-_](?=[^\W\d])")


def clean_text(text: str) -> str:
    """One line of composed Unicode, with single spaces and no control characters."""
    if not (text.isascii() and text.isprintable()):
        text = _INVISIBLE.sub("", text.translate(_WINDOWS_PUNCTUATION))
        text = unicodedata.normalize("NFC", text)
    return " ".join(text.split())


def text_key(text: str) -> str:
    """Equal for texts that differ only in letter case, spacing or a sentence's punctuation."""
    return _key(text, keep_signs=True)


def words_key(text: str) -> str:
    """As `text_key`, but `-5` equals `5` too: for keeping texts together, where more is safer."""
    return _key(text, keep_signs=False)


def count_words(text: str) -> int:
    """In a script without spaces, each character counts as one."""
    return len(text.split() if text.isascii() else _WORD.findall(text))


def is_question(text: str) -> bool:
    return _QUESTION_MARKS.search(text) is not None


def _key(text: str, keep_signs: bool) -> str:
    folded = unicodedata.normalize("NFKC", text).casefold()
    has_signs = keep_signs and _MAY_HAVE_SIGNS.search(folded)
    punctuation = _PUNCTUATION_BUT_SIGNS if has_signs else _PUNCTUATION
    return " ".join(punctuation.sub(" ", _APOSTROPHES.sub("", folded)).split()) or folded


@lru_cache(maxsize=4096)
def name_key(name: str) -> str:
    """Equal for spellings of one label or column: `Ask for help`, ` ask-for-help.`."""
    folded = unicodedata.normalize("NFKC", clean_text(name)).casefold()
    return _WORD_JOINERS.sub("", folded).removesuffix(".")


def without_all_caps(text: str) -> str:
    """MOSI and some transcribers write only capitals, which a cased encoder cuts into fragments."""
    return text.lower() if text.isupper() else text


def name_as_words(name: str) -> str:
    """`card_arrival` and `CardArrival` as `card arrival`."""
    return re.sub(r"[_-]+|(?<=[a-z])(?=[A-Z])", " ", name).lower()
