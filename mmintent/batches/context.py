"""Dialogue context: the words of earlier turns and who spoke them. Never their labels."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import takewhile

from mmintent.language.text import name_key, without_all_caps
from mmintent.schema import Row


def earlier_turns(
    turns: Iterable[Row], count: int, marks_speakers: bool, opening: Sequence[str] = ()
) -> list[list[str]]:
    """For each turn, up to `count` before it in its dialogue, the latest first.

    Turns without a number keep the order that they came in. A dialogue can span splits, as
    MELD-DA's do, so the context of a turn that is trained on ends at the first that is held out.
    `opening` is what was said before any of them, oldest first.
    """
    turns = list(turns)
    dialogues = defaultdict(list)
    for at, turn in enumerate(turns):
        if turn.dialogue_id is not None:
            dialogues[turn.dialogue_id].append(at)
    contexts: list[list[Row]] = [[] for _ in turns]
    for members in dialogues.values():
        if all(turns[at].turn is not None for at in members):
            members.sort(key=lambda at: turns[at].turn or 0)
        for place, at in enumerate(members):
            before = [turns[other] for other in reversed(members[max(0, place - count) : place])]
            if turns[at].split == "train":
                before = list(takewhile(lambda earlier: earlier.split == "train", before))
            contexts[at] = before
    oldest = [Row("", "", text, "", None) for text in reversed(opening)][:count]
    return [
        [
            _marked(earlier, turn.speaker) if marks_speakers else earlier.text
            for earlier in (before + oldest)[:count]
        ]
        for turn, before in zip(turns, contexts, strict=True)
    ]


def _marked(earlier: Row, speaker: str | None) -> str:
    """The turn's text after `me:` or `them:`, since names would not carry over to other people.

    An unknown speaker counts as another, as a model that learned with marks misreads a bare turn.
    """
    is_same = earlier.speaker and speaker and name_key(earlier.speaker) == name_key(speaker)
    # Once marked, a turn in capitals would no longer be wholly so.
    return f"{'me' if is_same else 'them'}: {without_all_caps(earlier.text)}"
