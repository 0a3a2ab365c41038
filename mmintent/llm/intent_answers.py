"""Reads which intent a reply names, and how likely the model held each of the others."""

import json
import math
import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from mmintent.language.text import name_key
from mmintent.llm.intent_prompt import inert
from mmintent.llm.thinking import split_answer
from mmintent.store.journal import Reply, TokenChoices

# For an intent of which a reply says nothing. The run's temperature then sets how sure scores are.
LEAST_PROBABILITY = 1e-6
# Of a reply in JSON.
ANSWER_KEY = "intent"
_WRAPPING = " \t\r\n\"'`*“”‘’{}.!"
_LEAD_IN = re.compile(r"\W*(?:json\W*)?(?:the )?(?:intent|label|answer)(?:\W*:| is\b:?)", re.I)


class IntentReader:
    def __init__(self, names: Sequence[str]) -> None:
        self._keys = [name_key(inert(name)) for name in names]

    def log_probabilities(self, reply: Reply) -> np.ndarray | None:
        """None unless the answer is one intent's name. One that is only mentioned is no answer."""
        if (named := self._named(reply)) is None:
            return None
        return np.log(self._probabilities(reply.tokens, named).clip(LEAST_PROBABILITY))

    def _named(self, reply: Reply) -> int | None:
        if reply.finish in ("refusal", "content_filter"):
            return None
        answer = split_answer(reply)[0].strip()
        with suppress(ValueError, LookupError, TypeError):
            answer = f"{json.loads(answer)[ANSWER_KEY]}\n"
        line, ended, _ = answer.partition("\n")
        # The last line of a reply that was cut may be the start of a longer name.
        for text in [line] * bool(ended) + [answer] * (not reply.is_cut):
            for form in (text, _LEAD_IN.sub("", text, count=1)):
                for key in (name_key(form), name_key(form.strip(_WRAPPING))):
                    if key in self._keys:
                        return self._keys.index(key)
        return None

    def _probabilities(self, tokens: list[TokenChoices], named: int) -> np.ndarray:
        """Follows the name's tokens. Each token that was passed over counts for the intents that it
        would have begun, and what is left at the end is the named one's.
        """
        found, reach, said = np.zeros(len(self._keys)), 1.0, ""
        for (chosen, log_probability), *others in tokens[self._first_token(tokens, named) :]:
            for other, other_log_probability in others:
                if intents := self._begun_by(said + other) or self._begun_by(said + "\n"):
                    found[intents] += reach * math.exp(other_log_probability) / len(intents)
            reach, said = reach * math.exp(log_probability), said + chosen
            if len(self._begun_by(said)) <= 1:
                break
        found[named] += reach
        return found

    def _first_token(self, tokens: list[TokenChoices], named: int) -> int:
        """Where the name starts. Past the end if the tokens do not spell it."""
        texts = [choices[0][0] for choices in tokens]
        # From the end, since a name can also be the key of the JSON, or lie in the thinking.
        starts = (
            at
            for at, text in reversed(list(enumerate(texts)))
            if named in self._begun_by(text)
            and _key("".join(texts[at:])).startswith(self._keys[named])
        )
        return next(starts, len(texts))

    def _begun_by(self, text: str) -> list[int]:
        """The intents whose names start so. If the line or quotation has ended, only that name."""
        start, is_whole = _key(text), text.rstrip(" }").endswith(("\n", '"'))
        matches = str.__eq__ if is_whole else str.startswith
        return [at for at, key in enumerate(self._keys) if start and matches(key, start)]


def _key(text: str) -> str:
    return name_key(text.strip(_WRAPPING).rstrip("_-"))
