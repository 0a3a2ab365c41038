"""Turns what someone wants of a row or an intent into lines of the log, and reads them back."""

from dataclasses import replace

from mmintent.corpora.validation import MAX_TEXT_CHARACTERS
from mmintent.errors import UserError, suggest
from mmintent.language.text import clean_text, name_key, text_key
from mmintent.reviewing.items import Item
from mmintent.schema import Row
from mmintent.store.corpus import Corpus
from mmintent.store.corrections import Corrections, Decider, Entry
from mmintent.store.standing import Naming, Standing, standing_of

MAX_NAME_CHARACTERS = 200


class Ledger:
    def __init__(self, source: Corpus) -> None:
        if source.labels.task == "regression":
            raise UserError(f"{source.name} has scores, not intents, so it cannot be reviewed.")
        self.source, self.log = source, Corrections(source.name)
        self._lines_seen, self._made_up = 0, set[str]()
        self._settle()

    def refresh(self) -> None:
        """Takes in the lines that were added since, here or by another process."""
        self.log.refresh()
        if len(self.log.entries) > self._lines_seen:
            self._settle()

    def _settle(self) -> None:
        self.naming = Naming(self.source.labels, self.source.manifest.renamed, self.log)
        fresh = self.log.entries[self._lines_seen :]
        self._made_up |= {entry.label for entry in fresh if entry.action == "keep" and entry.label}
        self._lines_seen = len(self.log.entries)
        used = set(map(self.naming, self._made_up)) - set(self.naming.labels(set()).names)
        # An intent that was made in review lasts only while some row has it.
        if used:
            decisions = (e for q in ("real", "unlabelled") for e in self.log.decisions(q).values())
            used &= set(map(self.naming, {e.label for e in decisions if e.action == "keep"}))
        self.labels = self.naming.labels(used)

    def standing(self, item: Item) -> Standing:
        entry = self.log.decision(item.queue, item.key)
        if entry and item.queue != "real":
            # Such a row is known by its content, so its source cannot have changed under it.
            label = self.naming(entry.label or item.row.label)
            return Standing(entry.text or item.row.text, label, entry.action == "drop")
        found = standing_of(item.row.text, item.row.label, entry, self.naming)
        return replace(found, is_dropped=True) if "dropped_for" in item.details else found

    def is_open(self, item: Item) -> bool:
        return not self.log.decision(item.queue, item.key) or bool(self.standing(item).change)

    def status(self, item: Item) -> str:
        """What was decided, and by whom. Empty for a row that waits."""
        entry = self.log.decision(item.queue, item.key)
        if entry is None or self.standing(item).change:
            return ""
        done = ["relabelled" if item.row.label else "labelled"] * bool(entry.label)
        done += ["reworded"] * bool(entry.text)
        what = "dropped" if entry.action == "drop" else " and ".join(done) or "accepted"
        return f"{what} by a {entry.by}"

    def entry_for(
        self, item: Item, wanted: Standing, by: Decider, may_be_new: bool = False
    ) -> Entry:
        """The line that makes the row stand as `wanted`."""
        row, text = item.row, clean_text(wanted.text)
        if not 0 < len(text) <= MAX_TEXT_CHARACTERS:
            raise UserError(f"A text needs 1 to {MAX_TEXT_CHARACTERS:,} characters.")
        if not (wanted.label.strip() or (wanted.is_dropped and not row.label)):
            raise UserError("The row needs a label. Give it one, or drop it.")
        label = wanted.label and self._label_named(
            wanted.label, may_be_new and item.queue != "synthetic"
        )
        is_new_to_train = item.queue == "unlabelled" or (text != row.text and row.split == "train")
        if is_new_to_train and not (wanted.is_dropped or row.clip("audio")):
            self._refuse_held_out(text, row)
        return Entry(
            "drop" if wanted.is_dropped else "keep",
            by,
            item.queue,
            item.key,
            row.text,
            row.label,
            "" if text == row.text else text,
            "" if label == self.naming(row.label) else label,
            item.details,
        )

    def entry_to_rename(self, old: str, new: str, by: Decider) -> Entry:
        """Where `new` is another intent, the two are merged."""
        old = self._label_named(old, False)
        is_respelled = name_key(new) == name_key(old) or self.naming(clean_text(new)) == old
        new = clean_text(new) if is_respelled else self._label_named(new, True)
        if new == old or (name_key(new) == name_key(old) and old in self.source.labels.names):
            raise UserError(f"{new} is the same name as {old}. To respell it, edit the source.")
        if (
            new in self.labels.names
            and self.labels.outputs <= 2
            and old != self.labels.out_of_scope
        ):
            raise UserError("That would leave only one intent.")
        return Entry("rename", by, source_label=old, label=new)

    def _label_named(self, name: str, may_be_new: bool) -> str:
        name, indices = clean_text(name), self.labels.indices()
        if name_key(name) in indices:
            return self.labels.names[indices[name_key(name)]]
        if (present := self.naming(name)) in self.labels.names:
            # A sheet or a tab can be older than a renaming.
            return present
        if not may_be_new:
            raise UserError(f"There is no intent {name!r}. {suggest(name, self.labels.names)}")
        if not (name_key(name) and len(name) <= MAX_NAME_CHARACTERS):
            raise UserError(f"An intent's name needs 1 to {MAX_NAME_CHARACTERS} characters.")
        return name

    def _refuse_held_out(self, text: str, row: Row) -> None:
        if text_key(text) != text_key(row.text) and text_key(text) in self.source.held_out_keys:
            raise UserError(f"{text!r} is the text of a validation or test row. Word it otherwise.")
