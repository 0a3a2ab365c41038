"""Gathers and checks all that a run needs, so that a mistake shows before any long work."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from importlib.metadata import version
from importlib.util import find_spec
from itertools import compress

import numpy as np
import torch

from mmintent import workspace
from mmintent.config import Config, as_plain, flatten
from mmintent.console import notice
from mmintent.devices import weights_digest
from mmintent.errors import UserError
from mmintent.features.settings import located
from mmintent.inference.corpus_rows import Rows, how_to_add, join_features
from mmintent.inference.examples import Examples
from mmintent.models.interface import Problem
from mmintent.models.methods import text as text_method
from mmintent.models.registry import model_class, resolve_method
from mmintent.models.text_encoder import TextEncoder
from mmintent.recipe_files import shipped_settings
from mmintent.store.corpus import Corpus, open_corpus
from mmintent.store.features import FeatureSet, open_features
from mmintent.store.learned import Learned
from mmintent.store.run import FORMAT_VERSION, RunManifest
from mmintent.training.assist_sets import AssistSet, full_name, load_assist_set, locate_assist_set
from mmintent.training.identity import identity_of
from mmintent.version import __version__

OUT_OF_SCOPE_SETTINGS = ("train.out_of_scope", "train.threshold")
# By how much the share of rows without features may differ between a label and the others.
TELLING_GAP, FEWEST_TELLING_GAPS = 0.5, 5


@dataclass(frozen=True)
class Plan:
    config: Config
    manifest: RunManifest
    problem: Problem
    encoder: TextEncoder
    examples: dict[str, Examples]
    test_rows: Rows
    assist_set: AssistSet | None
    learned: Learned


def check_inputs(
    config: Config, given: Collection[str] = ()
) -> tuple[Config, Corpus, dict[str, FeatureSet]]:
    """The quick part of planning: is everything there that the settings name?

    `given` are the keys that the user set beside the recipe.
    """
    # accelerate would skip a missing tracker without a word.
    if config.log_with != "none" and not find_spec(config.log_with):
        raise UserError(f"log_with={config.log_with} needs it. Run: pip install {config.log_with}")
    config = _with_absolute_paths(resolve_method(config))
    corpus = open_corpus(config.corpus)
    _refuse_idle_settings(config, corpus, given)
    features = {
        modality: open_features(corpus.name, modality, media.features)
        for modality, media in config.media.items()
    }
    _refuse_telling_gaps(corpus, features)
    has_head = issubclass(model_class(config), text_method.Model)
    if locate_assist_set(config, corpus) and config.assist.keep_head and not has_head:
        raise UserError(f"{config.method} has a head of its own. Add assist.keep_head=false")
    return config, corpus, features


def make_plan(config: Config, given: Collection[str] = ()) -> Plan:
    config, corpus, features = check_inputs(config, given)
    chosen = {split: np.arange(len(table)) for split, table in corpus.splits.items()}
    chosen["train"] = _train_rows(corpus, config)
    marks_speakers = any(corpus.column("speaker", "train"))
    rows, counts = join_features(corpus, chosen, features, config, marks_speakers)
    assist_set = load_assist_set(config, corpus, chosen["train"])

    encoder = TextEncoder.pretrained(config.text)
    examples = {split: part.examples(encoder) for split, part in rows.items()}
    counts["text_cut"] = sum(part.texts_cut for part in examples.values())
    if counts["text_cut"]:
        notice(f"{counts['text_cut']:,} texts are cut to text.max_tokens={encoder.max_tokens}.")
    counts |= {split: len(part) for split, part in examples.items()}
    counts |= assist_set.counts if assist_set else {}

    infos = {modality: found.info for modality, found in features.items()}
    for modality, info in infos.items():
        config = replace(config, **{modality: replace(config.media[modality], features=info.name)})  # type: ignore[arg-type]
    digests = {
        "corpus": corpus.manifest.fingerprint,
        "text.encoder": weights_digest(encoder),
        "assist.data": assist_set and workspace.digest([assist_set.texts, assist_set.labels]),
        **{f"{name}.features": info.identity for name, info in infos.items()},
    }
    if corpus.manifest.draws_by_id and config.train.fraction < 1:
        digests["how train.fraction is drawn"] = "by id"
    learned = Learned.of(
        corpus,
        chosen["train"],
        features,
        assist_set.texts if assist_set else (),
        assist_set.demonstrations if assist_set else (),
    )
    is_copy = learned.finds(corpus, "test", features, as_test=True)
    versions = {"mmintent": __version__, "torch": str(torch.__version__)}
    versions["transformers"] = version("transformers")
    manifest = RunManifest(
        FORMAT_VERSION,
        identity_of(config, digests),
        corpus.labels,
        infos,
        counts,
        versions,
        marks_speakers,
        corpus.manifest.edition,
        list(compress(rows["test"].ids, is_copy)),
    )
    problem = Problem(corpus.labels, {modality: info.width for modality, info in infos.items()})
    return Plan(config, manifest, problem, encoder, examples, rows["test"], assist_set, learned)


def _refuse_idle_settings(config: Config, corpus: Corpus, given: Collection[str]) -> None:
    """A recipe serves any corpus, so only what the user set is held against this one."""
    idle = {}
    if not corpus.labels.out_of_scope:
        why = (
            "no out-of-scope label. Drop it, or name that label: "
            f"mmintent prepare {corpus.name} --source TABLE --out-of-scope LABEL"
        )
        idle = dict.fromkeys(OUT_OF_SCOPE_SETTINGS, why)
    if corpus.labels.task == "regression" and "train.choose_by" in given:
        idle["train.choose_by"] = "scores, so the MAE always chooses. Drop it."
    shipped, chosen = shipped_settings(config.method, corpus.name), flatten(as_plain(config))
    for key, why in idle.items():
        if key in given or chosen[key] != shipped[key]:
            raise UserError(f"{key} has no effect on {corpus.name}, which has {why}")


def _refuse_telling_gaps(corpus: Corpus, features: dict[str, FeatureSet]) -> None:
    """If one label's rows lack features and the others' do not, blanks would give it away."""
    labels = np.array(corpus.column("label"))
    keys = list(zip(corpus.column("id"), corpus.column("text"), strict=True))
    for modality, found in features.items() if corpus.labels.names else ():
        rows = map(found.rows.get, keys)
        # A clip that is silent, say, may well be so at prediction too. A missing file is not.
        is_absent = np.array([row is None or row.note.startswith("missing") for row in rows])
        for label, count in Counter(labels[is_absent].tolist()).items():
            own, others = is_absent[labels == label].mean(), is_absent[labels != label].mean()
            if count >= FEWEST_TELLING_GAPS and own - others >= TELLING_GAP:
                raise UserError(
                    f"{own:.0%} of the {corpus.labels.names[label]} rows of {corpus.name} have no "
                    f"{modality} features, against {others:.0%} of the others. A model would learn "
                    f"the label from that.\n{how_to_add(corpus.name, found.info)}\n"
                    "To train on the words alone, add modalities=text"
                )


def _train_rows(corpus: Corpus, config: Config) -> np.ndarray:
    targets = corpus.targets("train")
    rows = corpus.train_subset(config.train.fraction, config.train.subset_seed)
    if corpus.labels.out_of_scope and not config.train.out_of_scope:
        return rows[targets[rows] != len(corpus.labels.names) - 1]
    return rows


def _with_absolute_paths(config: Config) -> Config:
    """So that the stored settings repeat the run from any folder."""
    return replace(
        config,
        assist=replace(config.assist, data=full_name(config.assist.data)),
        text=replace(config.text, encoder=located(config.text.encoder)),
    )
