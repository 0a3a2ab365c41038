"""Marks: short digests by which a row is recognised later, without storing its words."""

from mmintent.files.digests import short_digest
from mmintent.language.text import text_key, words_key


def text_mark(text: str) -> str:
    """For a text that was learned from."""
    return short_digest(["text", text_key(text)])


def words_mark(text: str) -> str:
    """For a text that a prompt showed. It also fits the same words with other signs."""
    return short_digest(words_key(text))
