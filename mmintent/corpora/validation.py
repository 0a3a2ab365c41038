"""The checks that every corpus's rows pass before anything is written."""

import math

from mmintent.corpora.source import refuse
from mmintent.errors import suggest
from mmintent.schema import SPLITS, Labels, Row
from mmintent.text import clean_text, name_key

MAX_TEXT_CHARACTERS = 10_000


def validate(rows: list[Row], labels: Labels) -> list[int] | list[float]:
    """Cleans the texts in place, and returns each row's class index or number."""
    indices = labels.indices()
    places: dict[str, str] = {}
    problems = []
    targets: list = []
    for row in rows:
        row.text = clean_text(row.text)
        target = indices.get(name_key(row.label)) if labels.names else number(row.label)
        targets.append(target)
        if not row.id:
            problems.append(f"{row.place}: the id is empty, or not of this corpus's form.")
        elif row.id in places:
            problems.append(f"{row.place}: the id {row.id!r} is also at {places[row.id]}.")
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
    refuse(problems)
    return targets


def number(text: str) -> float | None:
    """A score, written with a decimal point or a decimal comma."""
    try:
        value = float(text.replace(",", ".").replace("−", "-"))
    except ValueError:
        return None
    return value if math.isfinite(value) else None
