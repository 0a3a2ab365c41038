"""What a row and a label are now, given what their source says and what review decided."""

from collections.abc import Mapping
from dataclasses import dataclass

from mmintent.language.text import name_key
from mmintent.schema import Labels
from mmintent.store.corrections import Corrections, Entry


class Naming:
    """Follows a label through its renamings: those in the source, then those made in review."""

    def __init__(
        self, labels: Labels, renamed: Mapping[str, str], corrections: Corrections
    ) -> None:
        self.source = labels
        self._in_source = {name_key(old): new for old, new in renamed.items()}
        self._in_source |= {name_key(name): name for name in labels.names}
        self._steps = [
            (self._as_in_source(entry.source_label), self._as_in_source(entry.label))
            for entry in corrections.renames
        ]

    def __call__(self, label: str) -> str:
        label = self._as_in_source(label)
        for old, new in self._steps:
            label = new if label == old else label
        return label

    def labels(self, used: set[str]) -> Labels:
        """The source's labels under their present names, and any others that are `used`."""
        outside = self.source.out_of_scope and self(self.source.out_of_scope)
        if any(
            old == self.source.out_of_scope and new in self.source.names for old, new in self._steps
        ):
            # It was merged into an intent.
            outside = None
        names = dict.fromkeys([*map(self, self.source.names), *sorted(used)])
        ordered = sorted(names, key=lambda name: name == outside)
        aliases = {alias: self(name) for alias, name in self.source.aliases.items()}
        return Labels(tuple(ordered), aliases, outside)

    @property
    def former_names(self) -> dict[str, str]:
        """Those that review did away with, each with its successor."""
        return {old: self(old) for old, _ in self._steps if self(old) != old}

    def _as_in_source(self, label: str) -> str:
        return self._in_source.get(name_key(label), label)


@dataclass(frozen=True, slots=True)
class Standing:
    text: str
    label: str
    is_dropped: bool = False
    # How the source has changed since the decision, and what became of that. Empty if it has not.
    change: str = ""


def standing_of(text: str, label: str, entry: Entry | None, naming: Naming) -> Standing:
    """`text` and `label` are the source's. Where it changed after the decision, it is the newer."""
    label = naming(label)
    if entry is None:
        return Standing(text, label)
    was_label = naming(entry.source_label)
    wanted = Standing(
        entry.text or entry.source_text, naming(entry.label) or was_label, entry.action == "drop"
    )
    if (text, label) in ((entry.source_text, was_label), (wanted.text, wanted.label)):
        return wanted
    now_text = wanted.text if text == entry.source_text else text
    keeps_label = label == was_label and (now_text == wanted.text or _is_mended(entry, text))
    now_label = wanted.label if keeps_label else label
    changed = [f"its label from {was_label} to {label}"] * (label != was_label)
    changed += [f"its text from {entry.source_text!r} to {text!r}"] * (text != entry.source_text)
    undone = ["dropped it"] * wanted.is_dropped
    undone += [f"labelled it {wanted.label}"] * bool(entry.label and now_label != wanted.label)
    undone += [f"reworded it {wanted.text!r}"] * bool(entry.text and now_text != wanted.text)
    outcome = f"Review had {' and '.join(undone)}; the source now holds." if undone else ""
    if not undone and (entry.label or entry.text):
        outcome = "Its correction still holds."
    change = f"The source changed {' and '.join(changed)}. {outcome}"
    return Standing(now_text, now_label, False, change.strip())


def _is_mended(entry: Entry, text: str) -> bool:
    # It needs rapidfuzz, which a machine that only trains may lack.
    from mmintent.language.typos import is_rewording, is_typo

    return is_typo(entry.source_text, text) or is_rewording(entry.source_text, text)
