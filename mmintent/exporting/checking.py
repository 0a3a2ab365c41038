"""Holds an exported model against the run that it came from."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from mmintent.batches.corpus_rows import join_features
from mmintent.batches.utterances import Track, Utterances
from mmintent.errors import UserError
from mmintent.inference.decisions import decide
from mmintent.inference.trained import TrainedModel
from mmintent.schema import Labels
from mmintent.store.corpus import open_corpus
from mmintent.store.features import open_features
from mmintent.store.model import Agreement
from mmintent.store.run import PREDICTIONS, Run

MOST_ROWS = 2000
# In 32 bits the two differ by rounding alone, which stays far below this.
SAME_PROBABILITY = 0.005
# What counts as no loss from 8 bits: accuracy, or the share by which the MAE grows. A few rows
# cannot show a loss, so the probabilities have to stay close as well.
MOST_LOST, MOST_MEAN_DIFFERENCE = 0.0025, 0.025


@dataclass(frozen=True)
class Reference:
    """Rows, and what the run makes of them."""

    rows: Utterances
    on_validation: bool
    trained: TrainedModel
    logits: np.ndarray
    labels: Labels

    @classmethod
    def of(cls, run: Run, trained: TrainedModel, seed: int) -> "Reference":
        rows, on_validation = _rows(run, seed)
        rows = rows.take(np.random.default_rng(0).permutation(len(rows))[:MOST_ROWS])
        return cls(rows, on_validation, trained, trained.logits(rows), run.manifest.labels)

    def agreement(self, logits: np.ndarray) -> Agreement:
        both, trained = (self.logits, logits), self.trained
        theirs, ours = decisions = [decide(one, self.labels, trained.thresholds) for one in both]
        if self.labels.names:
            same = theirs == ours
            differences = np.abs(np.subtract(*map(trained.probabilities, both))).max(1)
            figures = [float(np.mean(one == self.rows.targets)) for one in decisions]
        else:
            same, differences = (theirs > 0) == (ours > 0), np.abs(theirs - ours)
            figures = [float(np.abs(one - self.rows.targets).mean()) for one in decisions]
        of_run, of_model = figures if self.on_validation else (None, None)
        spread = float(same.mean()), float(differences.mean()), float(differences.max())
        return Agreement(len(same), self.on_validation, *spread, of_run, of_model)

    def shows_no_loss(self, found: Agreement) -> bool:
        if found.of_run is None or found.of_model is None:
            return False
        lost, scale = found.of_run - found.of_model, 1.0
        if not self.labels.names:
            scale = float(self.rows.targets.std()) or 1.0
            lost = -lost / scale
        return lost <= MOST_LOST and found.mean_difference <= MOST_MEAN_DIFFERENCE * scale

    def require_the_same(self, found: Agreement) -> None:
        scale = 1 if self.labels.names else max(1, np.abs(self.logits).max())
        if not found.largest_difference <= SAME_PROBABILITY * scale:
            raise UserError(
                f"The exported model differs from the run by up to {found.largest_difference:.3f}, "
                "so it was not written. The run itself can be served."
            )


def describe(found: Agreement, labels: Labels, bits: int) -> str:
    rows = f"{found.rows:,} {'validation rows' if found.on_validation else 'texts of the run'}"
    same, value = ("label", "a probability") if labels.names else ("sign", "the score")
    line = (
        f"In {bits} bits, on {rows}: the run's {same} for {found.same_label:.1%}, and {value} "
        f"differs by {found.mean_difference:.4f} on average and "
        f"{found.largest_difference:.4f} at most."
    )
    if found.of_run is None:
        return line
    measure = "Accuracy" if labels.names else "MAE"
    return f"{line} {measure} {found.of_model:.4f}, and the run's {found.of_run:.4f}."


def _rows(run: Run, seed: int) -> tuple[Utterances, bool]:
    """The validation rows if they can be had whole, and whether they could."""
    has_validation = (run.seed_folder(seed) / PREDICTIONS["validation"]).exists()
    config, labels = run.config, run.manifest.labels
    if config.text.context or config.media or not has_validation:
        with suppress(UserError):
            corpus = open_corpus(config.corpus)
            if corpus.labels.names == labels.names:
                sets = {
                    m: open_features(corpus.name, m, i.name)
                    for m, i in run.manifest.features.items()
                }
                chosen = {"validation": np.arange(len(corpus.splits["validation"]))}
                splits, _ = join_features(corpus, chosen, sets, config, run.manifest.marks_speakers)
                return splits["validation"], True
    stored = run.predictions(seed, "validation" if has_validation else "test")
    targets = [labels.names.index(r["label"]) if labels.names else r["label"] for r in stored]
    rows = Utterances([row["text"] for row in stored], targets=np.array(targets))
    if has_validation and not (config.text.context or config.media):
        return rows, True
    # Made-up frames and turns still show whether the graph computes what the run does.
    generator, media = np.random.default_rng(0), {}
    for name, info in run.manifest.features.items():
        frames = [generator.normal(size=(1 + at % 12, info.width)) for at in range(len(rows))]
        media[name] = Track([one.astype(np.float16) for one in frames])
    contexts = [rows.texts[max(0, at - config.text.context) : at] for at in range(len(rows))]
    return replace(rows, contexts=contexts, media=media), False
