"""What the assist stage learns from: a table of utterances, or another corpus's train split."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mmintent.config import Config
from mmintent.errors import UserError, list_briefly
from mmintent.files import downloads
from mmintent.files.digests import short_digest
from mmintent.language.text import name_key, words_key
from mmintent.runtime.console import notice
from mmintent.store import utterances
from mmintent.store.corpus import Corpus, open_corpus
from mmintent.synthetic.cleaning import PROMPTED_WITH_HELD_OUT
from mmintent.synthetic.filtering import REVIEWED, clean_table

KEYWORDS = ("none", "augment", "published")
CORPUS_PREFIX = "corpus:"
# Two corpora can cut one scene at different places, so a shared phrase counts as a copy.
OVERLAP_WORDS = 6


@dataclass(frozen=True)
class AssistSet:
    texts: list[str]
    # Their own labels, so a binary corpus still learns from all twenty intents. Empty for none.
    labels: list[str]
    dropped: dict[str, int]
    # The `words_mark` of each text that its prompts showed.
    demonstrations: frozenset[str] = frozenset()
    # Rows behind its prompts that the run does not train on.
    unseen_demonstrations: int = 0
    # The texts whose labels were accepted in review.
    reviewed: frozenset[str] = frozenset()

    @property
    def digest(self) -> str:
        rows = [self.texts, self.labels]
        return short_digest([*rows, sorted(self.reviewed)] if self.reviewed else rows)

    @property
    def counts(self) -> dict[str, int]:
        return {f"assist_dropped: {reason}": count for reason, count in self.dropped.items()} | {
            "assist": len(self.texts),
            "assist_unseen_demonstrations": self.unseen_demonstrations,
        }


def full_name(data: str) -> str:
    """`assist.data` so spelled that it names the same thing from any folder."""
    if data.lower() in KEYWORDS or data.lower().startswith(CORPUS_PREFIX):
        return data.lower()
    return str(Path(data).expanduser().resolve())


def locate_assist_set(data: str, config: Config, corpus: Corpus) -> Path | Corpus | None:
    """`data` is as `assist.data`."""
    if data == "none":
        return None
    if corpus.labels.task == "regression" and not config.assist.teacher:
        raise UserError(
            f"Assist learning needs classes, and {corpus.name} has none. "
            "Add assist.data=none, or assist.teacher=RUN"
        )
    if data == "published":
        return downloads.fetch("sdif-da", "assist.data=FILE") / "augment_train.tsv"
    if data.startswith(CORPUS_PREFIX):
        return _other_corpus(data.removeprefix(CORPUS_PREFIX), corpus, not config.assist.teacher)
    path = Path(data)
    if data == "augment":
        train = config.train
        path = utterances.default_path(
            _intents_name(config), train.fraction, train.subset_seed, train.shots
        )
    if not path.is_file():
        out = "" if data == "augment" else f" --out {path}"
        raise UserError(
            f"There is no assist set at {path}. Run: {_augment_command(config)}{out}\n"
            "Or set assist.data to FILE, corpus:NAME, published or none"
        )
    return path


def load_assist_set(
    source: Path | Corpus, config: Config, corpus: Corpus, train_rows: np.ndarray
) -> AssistSet:
    """`train_rows` are the rows of train that this run may see."""
    if isinstance(source, Corpus):
        found, place = (
            _from_corpus(source, corpus, not config.assist.teacher),
            f"the train split of {source.name}",
        )
    else:
        found, place = _from_table(source, config, corpus, train_rows), str(source)
    dropped = ", ".join(f"{count:,} {reason}" for reason, count in found.dropped.items())
    notice(
        f"Assist set: {len(found.texts):,} utterances from {place}. Dropped: {dropped or 'none'}."
    )
    return found


def _from_table(path: Path, config: Config, corpus: Corpus, train_rows: np.ndarray) -> AssistSet:
    if config.assist.data == "published":
        notice("The SDIF-DA authors prompted for their utterances with all three MIntRec splits.")
    # `augment` makes a set for each low-resource subset. A file is the user's own choice.
    outside = corpus.marks_outside(train_rows)
    is_part = config.train.fraction < 1 or config.train.shots
    hidden = outside if config.assist.data == "augment" and is_part else frozenset()
    needs_labels = config.assist.mode in ("separate", "labels")
    has_quotes = config.assist.data == "published"
    cleaned = clean_table(
        path,
        corpus,
        train_rows,
        also_hidden=hidden,
        has_quotes=has_quotes,
        needs_labels=needs_labels,
    )
    if leaked := cleaned.dropped.get(PROMPTED_WITH_HELD_OUT):
        notice(
            f"{leaked:,} utterances of {path} were {PROMPTED_WITH_HELD_OUT}, and are left out. "
            f"To replace them, run augment again, with {corpus.name} as its corpus."
        )
    if unseen := len(cleaned.demonstrations & outside):
        notice(
            f"{path} was prompted with {unseen:,} rows that this run does not train on, "
            "so the scores may flatter it."
        )
    texts, labels = [row.text for row in cleaned.rows], [row.label for row in cleaned.rows]
    reviewed = frozenset(row.text for row in cleaned.rows if REVIEWED in row.origin)
    return AssistSet(texts, labels, cleaned.dropped, cleaned.demonstrations, unseen, reviewed)


def _other_corpus(name: str, corpus: Corpus, needs_labels: bool) -> Corpus:
    try:
        other = open_corpus(name)
    except UserError as error:
        raise UserError(f"{error}\nOr, to train without it, add assist.data=none") from None
    if other.name == corpus.name or (needs_labels and not _shared_labels(other, corpus)):
        raise UserError(
            f"assist.data needs another corpus that has some of {corpus.name}'s labels "
            f"({list_briefly(corpus.labels.names)}), and {other.name} is not one. "
            "Add assist.data=none"
        )
    return other


def _shared_labels(other: Corpus, corpus: Corpus) -> set[str]:
    known = corpus.labels.indices().keys() - {name_key(corpus.labels.out_of_scope or "")}
    return {name for name in other.labels.names if name_key(name) in known}


def _from_corpus(other: Corpus, corpus: Corpus, needs_labels: bool) -> AssistSet:
    """Another corpus's train rows. People labelled them, so they are not cleaned."""
    shared = _shared_labels(other, corpus)
    held_out = {p for text in corpus.column("text", "validation", "test") for p in _phrases(text)}
    texts, labels, dropped = [], [], Counter[str]()
    for text, target in zip(other.column("text", "train"), other.targets("train"), strict=True):
        label = other.labels.names[target] if other.labels.names else ""
        if needs_labels and label not in shared:
            dropped["label not in the corpus"] += 1
        elif not held_out.isdisjoint(_phrases(text)):
            dropped["overlaps a validation or test text"] += 1
        else:
            texts.append(text)
            labels.append(label if label in shared else "")
    if not texts:
        raise UserError(f"No train row of {other.name} is of use here. Add assist.data=none")
    return AssistSet(texts, labels, dict(dropped))


def _phrases(text: str) -> list[tuple[str, ...]]:
    """Each run of `OVERLAP_WORDS` words, or the whole of a shorter text."""
    words = tuple(words_key(text).split())
    return [words[at : at + OVERLAP_WORDS] for at in range(max(1, len(words) - OVERLAP_WORDS + 1))]


def _intents_name(config: Config) -> str:
    """Whose utterances a corpus learns from. As in the paper, binary MIntRec takes MIntRec's."""
    shared = (
        config.corpus == "mintrec-binary" and config.train.fraction == 1 and not config.train.shots
    )
    return (
        "mintrec"
        if shared and not utterances.default_path(config.corpus).exists()
        else config.corpus
    )


def _augment_command(config: Config) -> str:
    command = f"mmintent augment --intents {_intents_name(config)} --n 1250"
    train = config.train
    if train.fraction < 1 or train.shots:
        size = f"--shots {train.shots}" if train.shots else f"--fraction {train.fraction:g}"
        command += f" {size} --subset-seed {train.subset_seed}"
    return command
