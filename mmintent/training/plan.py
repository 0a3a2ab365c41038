"""Gathers and checks all that a run needs, so that a mistake shows before any long work."""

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
from mmintent.inference.corpus_rows import Rows, join_features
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
    if corpus.labels.out_of_scope:
        return
    shipped = shipped_settings(config.method, corpus.name)
    for key, value in flatten(as_plain(config)).items():
        if key in OUT_OF_SCOPE_SETTINGS and (key in given or value != shipped[key]):
            raise UserError(
                f"{key} has no effect on {corpus.name}, which has no out-of-scope label. Drop it, "
                f"or name that label: mmintent prepare {corpus.name} --source TABLE "
                "--out-of-scope LABEL"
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
