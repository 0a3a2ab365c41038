"""`choose=true`: compares a few text encoders on the train rows, and fills in the settings to suit.

Each candidate is judged frozen, by the leave-one-out accuracy of a ridge classifier on its vectors,
which takes seconds. The run stores the settings that result, so it repeats without choosing again.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mmintent.batches.utterances import Utterances
from mmintent.config import Config, as_plain, flatten
from mmintent.files.typed import load_dataclass
from mmintent.files.yaml_files import read_yaml
from mmintent.models.examples import Examples
from mmintent.models.methods.best import has_linear_votes
from mmintent.models.registry import resolve_method
from mmintent.models.reuse import reuse_frozen_layers, text_vectors
from mmintent.models.text_encoder import (
    TextEncoder,
    is_sentence_encoder,
    likely_languages,
)
from mmintent.runtime import workspace
from mmintent.runtime.pretrained import resolve_model_path
from mmintent.stats.leave_one_out import leave_one_out_hits
from mmintent.stats.sampling import stratified_subset
from mmintent.store.corpus import Corpus
from mmintent.store.run import Choice
from mmintent.training.label_rows import label_rows

CANDIDATES = workspace.RECIPES / "candidates.yaml"
JUDGED_ROWS = 1500
# A sentence encoder is taken at once if, give or take a standard error, it gets this share of the
# way from guessing to no mistake.
PLAINLY_BY_TOPIC = 0.7
# Otherwise it has to lead a mask filler by this much and two standard errors, since that gains far
# more from tuning. Frozen, it trails by 2 to 20 points on MIntRec, and by 38 on CLINC150.
LEAD_OVER_CLOZE = 0.2
# Names are left out if they cost more than this share of the rows, and more than this many.
HARM_FROM_NAMES, CHANCE_ROWS = 0.01, 2
# A sentence encoder gets enough epochs for this many steps, within these bounds.
STEPS, FEWEST_EPOCHS, MOST_EPOCHS = 28, 2, 10
# Past this many rows, the validation rows would add too little to be worth a second fit.
MOST_ROWS_TO_REFIT = 5000


@dataclass(frozen=True)
class _Candidate:
    config: Config
    # For each judged row, whether it was classified rightly by all the others.
    hits: np.ndarray

    def __str__(self) -> str:
        return f"{self.config.text.encoder.rpartition('/')[2]} {self.hits.mean():.0%}"


def choose(
    config: Config, corpus: Corpus, train: Utterances, given: Collection[str]
) -> tuple[Config, Choice]:
    """The settings with nothing left to choose, and a record of what was chosen and why.

    `given` are the keys that the user set, which stay as they are.
    """
    chooser = _Chooser(config, corpus, train, given)
    config, reason = chooser.encoder_and_head()
    is_whole = config.train.fraction == 1 and not config.train.shots
    rows = len(train) + len(corpus.splits["validation"])
    # Validation rows that the table itself set apart are never learned from.
    if corpus.manifest.seed is not None and is_whole and rows <= MOST_ROWS_TO_REFIT:
        config = chooser.changed(config, {"train.refit": True})
    if corpus.labels.out_of_scope:
        config = chooser.changed(config, {"train.threshold": "weighted"})
    if config.train.refit:
        reason += " Rows are few, so after validation it learns again, from those rows too."
    before, now = (flatten(as_plain(one)) for one in (chooser.config, config))
    keys = [key for key in now if now[key] != before.get(key)]
    return replace(config, choose=False), Choice(f"Chose {config.text.encoder}: {reason}", keys)


class _Chooser:
    def __init__(
        self, config: Config, corpus: Corpus, train: Utterances, given: Collection[str]
    ) -> None:
        self.config, self.labels, self.rows = config, corpus.labels, len(train)
        self.kinds = {kind: flatten(found) for kind, found in read_yaml(CANDIDATES).items()}
        self.fixed = given
        if self.labels.names:
            train = train.take(np.flatnonzero(train.targets < self.labels.outputs))
        share = min(1, JUDGED_ROWS / len(train))
        self.judged = train.take(stratified_subset(train.targets, share, 0, train.ids))

    def changed(self, config: Config, settings: dict[str, Any]) -> Config:
        free = {key: value for key, value in settings.items() if key not in self.fixed}
        return resolve_method(load_dataclass(Config, flatten(as_plain(config)) | free))

    def encoder_and_head(self) -> tuple[Config, str]:
        if "text.encoder" in self.fixed:
            if self.labels.names and is_sentence_encoder(self.config.text.encoder):
                return self._judge("sentence", "english").config, "it is a sentence encoder."
            return self.config, "it was named."
        languages = likely_languages(self.kinds["sentence"]["encoders.english"], self.judged.texts)
        if not self.labels.names:
            return self._of_kind("cloze", languages[-1]), "the labels are scores."
        sentences = {language: self._judge("sentence", language) for language in languages}
        language = max(sentences, key=lambda language: sentences[language].hits.mean())
        sentence, judged = sentences[language], list(sentences.values())
        guessing = np.bincount(self.judged.targets).max() / len(self.judged)
        at_best = sentence.hits.mean() + _standard_error(sentence.hits)
        is_by_topic = at_best >= guessing + PLAINLY_BY_TOPIC * (1 - guessing)
        if not is_by_topic:
            judged.append(self._judge("cloze", language))
            lead = sentence.hits.astype(float) - judged[-1].hits
            is_by_topic = lead.mean() > LEAD_OVER_CLOZE + 2 * _standard_error(lead)
        reason = "the text is not English, and " if language != "english" else ""
        reason += f"the intents differ {'by topic' if is_by_topic else 'by more than topic'} "
        reason += f"(frozen, on {len(self.judged):,} train rows: {', '.join(map(str, judged))})."
        return (sentence if is_by_topic else judged[-1]).config, reason

    def _of_kind(self, kind: str, language: str) -> Config:
        settings = {k: v for k, v in self.kinds[kind].items() if not k.startswith("encoders.")}
        settings["text.encoder"] = resolve_model_path(self.kinds[kind][f"encoders.{language}"])
        if kind == "sentence":
            batches = math.ceil(self.rows / int(settings["train.batch_size"]))
            epochs = min(max(math.ceil(STEPS / batches), FEWEST_EPOCHS), MOST_EPOCHS)
            # The layers that read media start at random, and need longer.
            trains_media = self.config.media and not has_linear_votes(self.config)
            settings["train.epochs"] = MOST_EPOCHS if trains_media else epochs
        return self.changed(self.config, settings)

    def _judge(self, kind: str, language: str) -> _Candidate:
        config = self._of_kind(kind, language)
        rows = Utterances(self.judged.texts, targets=self.judged.targets)
        rows = rows.followed_by(label_rows(self.labels, config.train))
        encoder = TextEncoder.pretrained(config.text)
        tokens, digest = Examples.of(rows, encoder).tokens, encoder.digest
        reuse_frozen_layers(encoder, digest, tokens)
        vectors, real = text_vectors(encoder, tokens, digest), len(self.judged)
        hits = leave_one_out_hits(vectors, rows.targets)[:real]
        if config.train.label_names:
            plain = leave_one_out_hits(vectors[:real], rows.targets[:real])
            if plain.sum() - hits.sum() > max(HARM_FROM_NAMES * real, CHANCE_ROWS):
                return _Candidate(self.changed(config, {"train.label_names": False}), plain)
        return _Candidate(config, hits)


def _standard_error(values: np.ndarray) -> float:
    return float(values.std()) / math.sqrt(len(values))
