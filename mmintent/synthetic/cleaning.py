"""The one cleaner for generated utterances, used by `augment`, `filter` and assist learning."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import regex

from mmintent.language.text import clean_text, is_question, text_key

MAX_CHARACTERS = 500
HELD_OUT_COPY = "copy of a validation or test text"
PROMPTED_WITH_HELD_OUT = "prompted with a text that is now held out"
# In a shorter text, one word more is often another thing to say.
NEAR_DUPLICATE_WORDS = 7

# What a model says around its list. An utterance may well be about examples, or about an AI.
_CHATTER = re.compile(
    r"\butterances?\b[^.!?]*:$|^```"
    r"|\bas an? (?:ai|(?:ai |large )?language model)\b,? i\b"
    r"|^(?:\w+[,.!] )*here(?: are| is| ?'s) .{0,60}\b(?:utterances|examples|sentences)\b"
    r"|\b(?:hope|let me know)\b.{0,40}\b(?:these|more|additional|further|above) "
    r"(?:example )?(?:utterances|examples)\b",
    re.IGNORECASE,
)
# A letter, a digit or an emoji says something, and so does `???`.
_MEANING = regex.compile(r"[\p{L}\p{N}\p{So}?!？！]")
# As in `vitamin A`, where it is no article.
_LETTER_A = re.compile(r"[a-z] A\b")
_ARTICLES = frozenset(("a", "an", "the"))
_FILLERS = _ARTICLES | frozenset(("oh", "ah", "uh", "um", "just", "really", "very", "so"))
_NEGATIONS = frozenset(("no", "not", "never", "dont", "doesnt", "didnt", "cant", "cannot", "wont"))


@dataclass(frozen=True, slots=True)
class KeptRow:
    text: str
    label: str
    # Where it came from: the request that it answered, or its row's other cells.
    origin: dict[str, str]


class Pool:
    """The utterances kept so far. Each addition takes time in proportion to its own length."""

    def __init__(self, held_out_keys: frozenset[str], real: Iterable[tuple[str, str]]) -> None:
        """`real` are the texts, with their labels, that are not to be copied."""
        self._held_out = held_out_keys
        # By `text_key`, then by whether the text is a question.
        self._real: dict[str, dict[bool, str]] = defaultdict(dict)
        for text, label in real:
            self._real[text_key(text)][is_question(text)] = label
        self._labels: dict[tuple[str, bool], str] = {}
        self._contested: set[tuple[str, bool]] = set()
        self._wordings: dict[str, set[int]] = defaultdict(set)
        self._one_word_short: dict[str, set[int]] = defaultdict(set)
        # By label, then by `text_key`, in order of arrival.
        self.kept: dict[str, dict[str, KeptRow]] = defaultdict(dict)
        self.dropped: Counter[str] = Counter()
        # Called with each row that `add` drops, and the reason.
        self.on_drop: Callable[[KeptRow, str], None] = lambda row, reason: None

    def add(self, text: str, label: str, origin: dict[str, str]) -> bool:
        text = clean_text(text)
        key = text_key(text)
        reason = self._fault(text, key, label) or self._repetition(text, key, label)
        if reason:
            self._drop(KeptRow(text, label, origin), reason)
        else:
            self.kept[label][key] = KeptRow(text, label, origin)
        return not reason

    def add_reviewed(self, text: str, label: str, origin: dict[str, str]) -> None:
        """Whoever accepted a row outranks every rule but the one against held-out texts."""
        if (key := text_key(text)) in self._held_out:
            self.dropped[HELD_OUT_COPY] += 1
        else:
            self.kept[label][key] = KeptRow(text, label, origin)

    def withdraw(self, text: str, label: str, reason: str) -> None:
        """Takes back a text that was just added. Its copies and near copies stay out too."""
        del self.kept[label][text_key(text)]
        self.dropped[reason] += 1

    def _drop(self, row: KeptRow, reason: str) -> None:
        self.dropped[reason] += 1
        self.on_drop(row, reason)

    def _fault(self, text: str, key: str, label: str) -> str | None:
        if len(text) > MAX_CHARACTERS:
            return "too long"
        if not _MEANING.search(text):
            return "empty"
        if _CHATTER.search(text):
            return "chatter"
        if key in self._held_out:
            return HELD_OUT_COPY
        real = self._real.get(key, {})
        is_copy = real and (is_question(text) in real or label in real.values())
        return "copy of a real example" if is_copy else None

    def _repetition(self, text: str, key: str, label: str) -> str | None:
        """A question and its statement are one text, unless their labels tell them apart."""
        asks = is_question(text)
        wording = (key, asks)
        if wording not in self._labels:
            if self._labels.get((key, not asks)) == label:
                return "duplicate"
            self._labels[wording] = label
            return "near duplicate" if self._is_near_duplicate(text, key, label) else None
        first_label = self._labels[wording]
        if first_label == label and wording not in self._contested:
            return "duplicate"
        # Nothing says which label is right, so the copy that was kept goes too.
        self._contested.add(wording)
        if first := self.kept[first_label].pop(key, None):
            self._drop(first, "under two labels")
        return "under two labels"

    def _is_near_duplicate(self, text: str, key: str, label: str) -> bool:
        """Whether, fillers aside, an earlier text has the same words, or one word more or fewer.

        Comparing every pair is quadratic, so each text leaves hashes of its shortened forms.
        """
        fillers = _FILLERS - {"a"} if " A" in text and _LETTER_A.search(text) else _FILLERS
        *opening, last = key.split()
        words = tuple(word for word in opening if word not in fillers)
        # No article ends a sentence: in `Licht an` it is another word.
        words += (last,) if last in _ARTICLES or last not in fillers or not words else ()
        # In another script, the one word could be a negation that is not listed.
        may_lack_a_word = len(words) >= NEAR_DUPLICATE_WORDS and key.isascii()
        whole = hash(words)
        shortened = [
            hash(words[:at] + words[at + 1 :])
            for at, word in enumerate(words if may_lack_a_word else ())
            if word not in _NEGATIONS
        ]
        wordings, one_word_short = self._wordings[label], self._one_word_short[label]
        if whole in wordings or whole in one_word_short or not wordings.isdisjoint(shortened):
            return True
        wordings.add(whole)
        one_word_short.update(shortened)
        return False
