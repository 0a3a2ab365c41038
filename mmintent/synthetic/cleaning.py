"""The one cleaner for generated utterances, used by `augment`, `filter` and assist learning."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from mmintent.text import clean_text, text_key

MAX_CHARACTERS = 500
# In a shorter text, one word more is often another thing to say.
NEAR_DUPLICATE_WORDS = 7

_MARKER = re.compile(
    r"^(?:(?:\(?\d{1,3}[.)]|#\d{1,3}[.:]?|[-*•–])\s+|\d{1,3}[.)](?=[^\d\s])"
    r"|(?:utterance|example|sentence)\s*#?\d*\s*:\s*)+",
    re.IGNORECASE,
)
_WRAPPERS = {'"': '"', "“": "”", "'": "'", "‘": "’", "«": "»", "「": "」", "**": "**", "`": "`"}
_CHATTER = re.compile(
    r"\butterances?\b[^.!?]*:$|^```|\bas an ai\b|\b(?:an ai|a) language model\b"
    r"|\bhere (?:are|is|'s) .{0,60}\b(?:utterances|examples|sentences)\b"
    r"|\b(?:these|more|additional|further|above) (?:example )?(?:utterances|examples)\b",
    re.IGNORECASE,
)
_FILLERS = frozenset(("a", "an", "the", "oh", "ah", "uh", "um", "just", "really", "very", "so"))
_NEGATIONS = frozenset(("no", "not", "never", "dont", "doesnt", "didnt", "cant", "cannot", "wont"))


@dataclass(frozen=True, slots=True)
class Utterance:
    text: str
    label: str
    # Where it came from: the request that it answered, or its row's other cells.
    origin: dict[str, str]


def tidy(text: str) -> str:
    """Without the list marker in front or the quotation marks around it."""
    text = _MARKER.sub("", clean_text(text))
    for opening, closing in _WRAPPERS.items():
        if text.startswith(opening):
            inner, closed, rest = text[len(opening) :].rpartition(closing)
            # In `"Stop," he said, "now."` the first and last marks are not a pair.
            if closed and rest in ("", ",", ".") and (closing in "'’" or closing not in inner):
                return tidy(inner)
    return text.strip('"') if text.count('"') == 1 else text


class Pool:
    """The utterances kept so far. Each addition takes time in proportion to its own length."""

    def __init__(self, held_out_keys: frozenset[str], real_texts: Iterable[str]) -> None:
        self._held_out = held_out_keys
        self._real = set(map(text_key, real_texts))
        self._labels: dict[str, str] = {}
        self._contested: set[str] = set()
        self._wordings: dict[str, set[int]] = defaultdict(set)
        self._one_word_short: dict[str, set[int]] = defaultdict(set)
        # By label, then by `text_key`, in order of arrival.
        self.kept: dict[str, dict[str, Utterance]] = defaultdict(dict)
        self.dropped: Counter[str] = Counter()

    def add(self, text: str, label: str, origin: dict[str, str]) -> bool:
        text = tidy(text) if len(text) <= 2 * MAX_CHARACTERS else text
        key = text_key(text)
        reason = self._fault(text, key) or self._repetition(key, label)
        if reason:
            self.dropped[reason] += 1
        else:
            self.kept[label][key] = Utterance(text, label, origin)
        return not reason

    def _fault(self, text: str, key: str) -> str | None:
        if len(text) > MAX_CHARACTERS:
            return "too long"
        if not any(map(str.isalnum, text)):
            return "empty"
        if text.endswith(":") or _CHATTER.search(text):
            return "chatter"
        if key in self._held_out:
            return "copy of a validation or test text"
        return "copy of a real example" if key in self._real else None

    def _repetition(self, key: str, label: str) -> str | None:
        if key not in self._labels:
            self._labels[key] = label
            return "near duplicate" if self._is_near_duplicate(key, label) else None
        first_label = self._labels[key]
        if first_label == label and key not in self._contested:
            return "duplicate"
        # Nothing says which label is right, so the copy that was kept goes too.
        self._contested.add(key)
        if self.kept[first_label].pop(key, None):
            self.dropped["under two labels"] += 1
        return "under two labels"

    def _is_near_duplicate(self, key: str, label: str) -> bool:
        """Whether, fillers aside, an earlier text has the same words, or one word more or fewer.

        Comparing every pair is quadratic, so each text leaves hashes of its shortened forms.
        """
        words = tuple(word for word in key.split() if word not in _FILLERS) or (key,)
        whole = hash(words)
        shortened = [
            hash(words[:at] + words[at + 1 :])
            for at, word in enumerate(words if len(words) >= NEAR_DUPLICATE_WORDS else ())
            if word not in _NEGATIONS
        ]
        wordings, one_word_short = self._wordings[label], self._one_word_short[label]
        if whole in wordings or whole in one_word_short or not wordings.isdisjoint(shortened):
            return True
        wordings.add(whole)
        one_word_short.update(shortened)
        return False
