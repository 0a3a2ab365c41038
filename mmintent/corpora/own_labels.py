"""The classes of the user's own table, from its labels as they were typed."""

import re
from collections import Counter, defaultdict

from mmintent.corpora.source import refuse
from mmintent.corpora.validation import number
from mmintent.errors import UserError, bullets, list_briefly, suggest
from mmintent.language.text import name_key
from mmintent.runtime.console import notice
from mmintent.schema import OUT_OF_SCOPE_KEYS, Labels, Row, Task

MAX_LABELS = 1000
_WHOLE_NUMBER = re.compile(r"\+?(-?)0*(\d+)(?:[.,]0+)?")
# `[1, 0, 0]`, `[1 0 0]`, `['refund']` and `(refund, repair)`
_LIST = re.compile(r"""[\[({](?:[^\[\]()]*,[^\[\]()]*|[\d. ]+ [\d. ]+|(["']).*\1)[\])}]""")


def find_labels(
    rows: list[Row], source: str, task: Task | None, out_of_scope: str | None, earlier: Labels
) -> Labels:
    """Gives each row its class's one spelling. `earlier` are the labels as they were last time.

    `out_of_scope` names the label of rows that fit no intent, and is empty if there is none.
    """
    counts = Counter(row.label for row in rows if row.label)
    numbers = [number(label) for label in counts]
    if task is None and None not in numbers and any(value and value % 1 for value in numbers):
        raise UserError(
            f"{source}: labels such as {list_briefly(list(counts), 3)} could be scores or "
            "class codes. Add --task regression or --task classification."
        )
    if task == "regression":
        if out_of_scope:
            raise UserError("--out-of-scope names a class, and regression has none. Drop it.")
        return Labels()
    _refuse_lists(rows, counts)

    spellings = defaultdict(list)
    for label in sorted(counts, key=lambda one: (one not in earlier.names, -counts[one], one)):
        spellings[_class_key(label)].append(label)
    if not 2 <= len(spellings) <= MAX_LABELS:
        raise UserError(
            f"{source} has {len(spellings):,} different labels, and a corpus takes 2 to "
            f"{MAX_LABELS:,}. If the labels are in another column, add --label-column NAME."
        )
    outside = _out_of_scope_keys(spellings, out_of_scope, earlier)
    others = [label for key in outside for label in spellings.pop(key)]
    classes = sorted(spellings.values(), key=lambda labels: name_key(labels[0]))
    classes += [others] if others else []
    _report(rows, classes, counts)
    names = {label: labels[0] for labels in classes for label in labels}
    for row in rows:
        row.label = names.get(row.label, "")
    return Labels(tuple(labels[0] for labels in classes), out_of_scope=next(iter(others), None))


def _class_key(label: str) -> str:
    """Equal for spellings of one class, among them the codes `1`, `1.0` and `01`."""
    whole = _WHOLE_NUMBER.fullmatch(label)
    return whole[1] + whole[2] if whole else name_key(label)


def _out_of_scope_keys(
    spellings: dict[str, list[str]], named: str | None, earlier: Labels
) -> list[str]:
    """The keys of the out-of-scope labels: the one that is named now or was last time, and the
    usual ones.
    """
    usual = [key for key in OUT_OF_SCOPE_KEYS if key in spellings]
    if named == "":
        return []
    if named and _class_key(named) not in spellings:
        hint = suggest(named, [labels[0] for labels in spellings.values()])
        raise UserError(f"--out-of-scope {named}: no row has that label. {hint}")
    chosen = _class_key(named or earlier.out_of_scope or "")
    keys = list(dict.fromkeys(key for key in (chosen, *usual) if key in spellings))
    if keys and len(spellings) - len(keys) < 2:
        cause = f"Beside {spellings[keys[0]][0]} there are fewer than two intents"
        if named:
            raise UserError(f"{cause} to choose from. Drop --out-of-scope, to learn it as a class.")
        notice(f"{cause} to choose from, so it is learned as a class.")
        return []
    return keys


def _refuse_lists(rows: list[Row], counts: Counter[str]) -> None:
    keys = set(map(name_key, counts))

    def is_several(label: str) -> bool:
        parts = re.split("[,;|]", label)
        joins_labels = len(parts) > 1 and keys.issuperset(map(name_key, parts))
        return bool(_LIST.fullmatch(label)) or (joins_labels and number(label) is None)

    if several := set(filter(is_several, counts)):
        refuse(
            [f"{row.place}: {row.label!r} is a list." for row in rows if row.label in several],
            "A row takes one label. Keep its main one, or give the combination a name of its own.",
        )


def _report(rows: list[Row], classes: list[list[str]], counts: Counter[str]) -> None:
    places = {row.label: row.place for row in reversed(rows)}
    merged = [
        f"{label!r} is read as {labels[0]!r}: {counts[label]:,} rows, from {places[label]}"
        for labels in classes
        for label in labels[1:]
    ]
    if merged:
        notice(f"Some spellings are merged into one label:{bullets(merged, 20)}")
    lone = [labels[0] for labels in classes if sum(counts[label] for label in labels) == 1]
    if lone:
        named = [f"{label!r} at {places[label]}" for label in lone]
        notice(f"Some labels have only one row. Is each meant?{bullets(named, 20)}")
