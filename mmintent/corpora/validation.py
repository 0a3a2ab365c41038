"""The checks that every corpus's rows pass before anything is written."""

import math

from mmintent.corpora.source import Source, refuse
from mmintent.errors import suggest
from mmintent.language.text import clean_text, name_key
from mmintent.schema import SPLITS

MAX_TEXT_CHARACTERS = 10_000


def validate(source: Source) -> list[int] | list[float]:
    """Cleans the texts in place, and returns each row's class index or number."""
    rows, labels = source.rows, source.labels
    indices = labels.indices()
    turns: dict[tuple[str, int], str] = {}
    places: dict[str, str] = {}
    problems = []
    doubted = set()
    targets: list = []
    for row in rows:
        row.text = clean_text(row.text)
        target = indices.get(name_key(row.label)) if labels.names else number(row.label)
        targets.append(target)
        if source.has_ids and not row.id:
            problems.append(f"{row.place}: the id is empty, or not of this corpus's form.")
            doubted.add("id")
        elif row.id in places:
            problems.append(f"{row.place}: the id {row.id!r} is also at {places[row.id]}.")
            doubted.add("id")
        elif row.dialogue_id is not None and row.turn is not None:
            if (turn := (row.dialogue_id, row.turn)) in turns:
                problems.append(
                    f"{row.place}: turn {row.turn} of dialogue {row.dialogue_id!r} is also at "
                    f"{turns[turn]}."
                )
            turns.setdefault(turn, row.place)
        if row.id:
            places.setdefault(row.id, row.place)
        if not row.text:
            problems.append(f"{row.place}: the text is empty.")
        elif len(row.text) > MAX_TEXT_CHARACTERS:
            problems.append(f"{row.place}: the text is over {MAX_TEXT_CHARACTERS:,} characters.")
        if not row.label:
            problems.append(f"{row.place}: the label is empty.")
        elif target is None and labels.names:
            hint = suggest(row.label, labels.names) if len(problems) < 10 else ""
            problems.append(f"{row.place}: unknown label {row.label!r}. {hint}")
        elif target is None:
            problems.append(f"{row.place}: the label {row.label!r} is not a number.")
        if row.split is not None and row.split not in SPLITS:
            problems.append(f"{row.place}: the split {row.split!r} is not train, dev or test.")
            doubted.add("split")
    options = " ".join(f"--{column}-column none" for column in sorted(doubted))
    is_own = doubted and source.credit is None
    refuse(problems, f"If that column holds something else, add {options}" if is_own else "")
    return targets


def number(text: str) -> float | None:
    """A score, written with a decimal point or a decimal comma."""
    try:
        value = float(text.replace(",", ".").replace("−", "-"))
    except ValueError:
        return None
    return value if math.isfinite(value) else None
