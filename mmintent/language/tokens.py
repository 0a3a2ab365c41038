"""From an utterance and its earlier turns to token ids, alike in a run and in an exported model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from mmintent.language.text import without_all_caps

# No tokenizer adds more tokens than this around a text, or makes more than one of a byte.
MOST_ADDED_TOKENS = 8

# Takes texts, the most tokens for each, and whether to put the opening and closing tokens around
# them. A `[SEP]` in a text stays text.
Encode = Callable[[list[str], int, bool], list[list[int]]]


@dataclass(frozen=True)
class Reading:
    max_tokens: int
    # Put before every utterance.
    prefix: str
    # The token, if there is one, that ends an earlier turn.
    separator: list[int]
    pad_id: int


@dataclass(frozen=True)
class Reader:
    reading: Reading
    encode: Encode

    def tokens(self, texts: Sequence[str], turns: Sequence[list[str]] = ()) -> list[list[int]]:
        """Each utterance, then its earlier `turns`, each with a separator, as far as they fit."""
        limit = self.reading.max_tokens
        tokens = self._utterances(texts, limit)
        earlier = list({text: None for before in turns for text in before})
        if not earlier:
            return tokens
        encoded = self.encode(list(map(without_all_caps, earlier)), limit, False)
        ids = {
            text: own + self.reading.separator for text, own in zip(earlier, encoded, strict=True)
        }
        return [
            [*own, *(token for text in before for token in ids[text])][:limit]
            for own, before in zip(tokens, turns, strict=True)
        ]

    def are_cut(self, texts: Sequence[str]) -> list[bool]:
        limit = self.reading.max_tokens
        long = [t for t in texts if not t.isascii() or len(t) + MOST_ADDED_TOKENS > limit]
        lengths = map(len, self._utterances(long, limit + 1))
        cut = {text for text, length in zip(long, lengths, strict=True) if length > limit}
        return [text in cut for text in texts]

    def _utterances(self, texts: Sequence[str], limit: int) -> list[list[int]]:
        readable = [self.reading.prefix + without_all_caps(text) for text in texts]
        return self.encode(readable, limit, True) if readable else []
