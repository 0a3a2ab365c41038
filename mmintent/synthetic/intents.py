"""The intents to write for: a built-in set, a YAML file or a prepared corpus's labels."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from mmintent.errors import UserError, list_briefly, suggest
from mmintent.files.digests import short_digest
from mmintent.files.tables import read_table
from mmintent.files.tables.rasa import is_rasa
from mmintent.files.typed import load_dataclass
from mmintent.files.yaml_files import read_yaml
from mmintent.language import probe
from mmintent.language.text import clean_text, name_key
from mmintent.runtime import workspace
from mmintent.runtime.console import notice
from mmintent.schema import OUT_OF_SCOPE_KEYS, Labels
from mmintent.store.corpus import Corpus, is_prepared, open_corpus, prepared_names
from mmintent.store.marks import words_mark

FOLDER = workspace.PROMPTS / "intents"
MAX_INTENTS = 1000
CONFUSABLE = 2


@dataclass(frozen=True)
class Intent:
    name: str
    description: str = ""
    examples: list[str] = field(default_factory=list)
    # Names of the intents that a model would most easily drift into.
    confusable: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class IntentSet:
    name: str
    # Where the utterances are spoken, to finish "The lines are spoken ...".
    setting: str
    intents: list[Intent]
    # For each intent, a digest of what the user says of it. Replies to another brief are not used.
    briefs: dict[str, str] = field(default_factory=dict)
    corpus: Corpus | None = None
    # The part of the corpus's train split that this job may know of: its fraction and seed,
    # and its rows for each intent if those are counted.
    subset: tuple[float, int] | None = None
    shots: int = 0
    # That part's texts and labels, and the `words_mark`s of the corpus's other rows.
    train_rows: list[tuple[str, str]] = field(default_factory=list)
    hidden_marks: frozenset[str] = frozenset()

    def present_name(self, label: str) -> str | None:
        """The intent that `label` is, though it was respelled or renamed in the corpus since."""
        return self._names.get(name_key(label))

    @cached_property
    def _names(self) -> dict[str, str]:
        names = {name_key(intent.name): intent.name for intent in self.intents}
        renamed = self.corpus.manifest.renamed if self.corpus else {}
        earlier = {name_key(old): names.get(name_key(new)) for old, new in renamed.items()}
        return {key: name for key, name in earlier.items() if name} | names


def load_intents(
    intents: str | Path,
    corpus: str | None,
    fraction: float,
    subset_seed: int,
    opener: Callable[[str], Corpus] = open_corpus,
    shots: int = 0,
) -> IntentSet:
    given = str(intents)
    built_in = sorted(path.stem for path in FOLDER.glob("*.yaml"))
    if given.lower().endswith((".yaml", ".yml")):
        described = read_intents_file(Path(given).expanduser())
    elif (name := workspace.checked_name(given)) in built_in:
        described = read_intents_file(FOLDER / f"{name}.yaml")
        corpus = corpus or (name if is_prepared(name) else None)
        if not corpus:
            notice(
                f"{name} is not prepared, so the prompts show a few bundled, model-written "
                f"examples. For real ones, first run: mmintent prepare {name}"
            )
    elif is_prepared(name):
        described, corpus = None, name
    else:
        raise UserError(
            f"{given} is not a built-in set of intents, a prepared corpus or a .yaml file. "
            f"{suggest(name, sorted({*built_in, *prepared_names()}))}\n"
            f"For your own table, first run: mmintent prepare {name} --source FILE"
        )
    if corpus:
        described = _with_corpus(described, opener(corpus), fraction, subset_seed, shots)
    elif fraction < 1 or shots:
        raise UserError(
            "--fraction and --shots take part of train, so they need a prepared corpus."
        )
    assert described is not None
    return replace(described, intents=_with_confusable(described.intents))


def describe_intents(labels: Labels, corpus: str, file: str) -> dict[str, str]:
    """By the labels' names: the descriptions in `file` or, for `none`, a built-in corpus's own."""
    path = FOLDER / f"{corpus}.yaml" if file == "none" else Path(file).expanduser()
    if file == "none" and not path.exists():
        return {}
    indices, described = labels.indices(), {}
    for intent in read_intents_file(path).intents:
        if name_key(intent.name) in indices:
            described[labels.names[indices[name_key(intent.name)]]] = intent.description
        elif file != "none":
            hint = suggest(intent.name, labels.names)
            raise UserError(f"{file}: there is no label {intent.name}. {hint}")
    return {name: description for name, description in described.items() if description}


def read_intents_file(path: Path) -> IntentSet:
    if not path.is_file():
        raise UserError(f"{path}: there is no such file.")
    content = read_yaml(path)
    if is_rasa(content):
        content = {"intents": _rasa_intents(path)}
    keys = {key.lower(): key for key in content}
    setting = clean_text(str(content.pop(keys.get("setting", ""), "")))
    entries: Any = content.pop(keys["intents"]) if "intents" in keys else content
    if entries is not content and content:
        raise UserError(
            f"{path}: unknown key {list_briefly(list(content))}. Use setting and intents."
        )
    if isinstance(entries, dict):
        entries = [
            {"name": name, **(entry if isinstance(entry, dict) else {"description": entry})}
            for name, entry in entries.items()
        ]
    if not isinstance(entries, list) or not 1 <= len(entries) <= MAX_INTENTS:
        raise UserError(f"{path} should describe 1 to {MAX_INTENTS:,} intents.")
    intents = [_intent(entry, path) for entry in entries]
    names: dict[str, str] = {}
    for intent in intents:
        if name_key(intent.name) in names:
            raise UserError(f"{path}: the intent {intent.name} is given twice.")
        names[name_key(intent.name)] = intent.name
    for intent in intents:
        for at, other in enumerate(intent.confusable):
            if name_key(other) not in names:
                hint = suggest(other, names.values())
                raise UserError(f"{path}, intent {intent.name}: {other} is no intent. {hint}")
            intent.confusable[at] = names[name_key(other)]
    return IntentSet(path.stem.lower(), setting, intents, _briefs(intents))


def _briefs(intents: list[Intent]) -> dict[str, str]:
    return {i.name: short_digest([i.description, i.examples, i.confusable]) for i in intents}


def _rasa_intents(path: Path) -> dict[str, Any]:
    intents: dict[str, Any] = {}
    for record in read_table(path, {"text": ["text"], "label": ["label"]}):
        if name_key(record["label"]) not in OUT_OF_SCOPE_KEYS:
            intents.setdefault(record["label"], {"examples": []})["examples"].append(record["text"])
    return intents


def _intent(entry: Any, path: Path) -> Intent:
    if not isinstance(entry, dict):
        raise UserError(f"{path}: the intent {entry!r} needs a name and a description or examples.")
    fields = {key.lower(): value for key, value in entry.items() if value != ""}
    place = f"{path}, intent {fields.get('name')}"
    for key in ("examples", "confusable"):
        if isinstance(fields.get(key), str):
            fields[key] = [line.removeprefix("- ") for line in fields[key].splitlines()]
    intent = load_dataclass(Intent, fields, place=place)
    examples = list(filter(None, map(clean_text, intent.examples)))
    if not (intent.description or examples):
        raise UserError(f"{place}: give a description, examples or both.")
    return Intent(
        clean_text(intent.name), clean_text(intent.description), examples, intent.confusable
    )


def _with_corpus(
    described: IntentSet | None, corpus: Corpus, fraction: float, subset_seed: int, shots: int
) -> IntentSet:
    """Real train rows take the place of an intent's own examples."""
    labels = corpus.labels
    if labels.task == "regression":
        raise UserError(f"{corpus.name} has scores, not intents, so there is nothing to write for.")
    if described is None:
        in_scope = [Intent(name) for name in labels.names if name != labels.out_of_scope]
        described = IntentSet(corpus.name, "", in_scope)
    texts, targets = corpus.column("text", "train"), corpus.targets("train")
    visible = corpus.train_subset(fraction, subset_seed, shots)
    by_class: list[dict[str, str]] = [{} for _ in labels.names]
    for at in visible:
        # Short train texts such as "thanks" recur in the other splits, and must not reach a prompt.
        if (mark := words_mark(texts[at])) not in corpus.held_out_marks:
            by_class[targets[at]].setdefault(mark, texts[at])
    hidden = corpus.held_out_marks | corpus.marks_outside(visible)

    intents, indices = [], corpus.label_indices()
    for intent in described.intents:
        if (index := indices.get(name_key(intent.name))) is None:
            hint = suggest(intent.name, labels.names)
            raise UserError(f"{corpus.name} has no label {intent.name}. {hint}")
        real = list(by_class[index].values())
        own = [text for text in intent.examples if words_mark(text) not in hidden]
        if not real:
            notice(f"{intent.name} has no train row that is not also a validation or test text.")
        intents.append(replace(intent, examples=real or own))
    briefs = _briefs([replace(intent, examples=[]) for intent in described.intents])
    train_rows = [(texts[at], labels.names[targets[at]]) for at in visible]
    subset = (float(fraction), subset_seed if fraction < 1 or shots else 0)
    return IntentSet(
        corpus.name, described.setting, intents, briefs, corpus, subset, shots, train_rows, hidden
    )


def _with_confusable(intents: list[Intent]) -> list[Intent]:
    """Where none are named, takes the intents whose words are most alike."""
    if len(intents) < 2 or all(intent.confusable for intent in intents):
        return intents
    documents = [" ".join([one.name, one.description, *one.examples]) for one in intents]
    vectors = probe.vectorizer().fit_transform(documents)
    likeness = (vectors @ vectors.T).toarray()
    np.fill_diagonal(likeness, -1)
    nearest = np.argsort(-likeness, kind="stable")[:, : min(CONFUSABLE, len(intents) - 1)]
    return [
        replace(intent, confusable=intent.confusable or [intents[at].name for at in others])
        for intent, others in zip(intents, nearest, strict=True)
    ]
