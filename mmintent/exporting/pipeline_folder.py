"""Writes a plain text classifier as a folder that `transformers.pipeline` opens."""

import copy
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn
from transformers import AutoModelForSequenceClassification, PreTrainedTokenizerFast, pipeline

from mmintent.errors import UserError
from mmintent.exporting.checking import Reference, describe
from mmintent.exporting.graph import whole_tokenizer
from mmintent.exporting.mean_pooled import MeanPooledClassifier, MeanPooledConfig
from mmintent.language.text import without_all_caps
from mmintent.models.methods import text as text_method
from mmintent.models.neural import NeuralClassifier
from mmintent.models.text_encoder import TextEncoder
from mmintent.runtime.pretrained import quiet_transformers
from mmintent.store.run import Run

# transformers' own classifiers for these read the first token through a dense layer and tanh, as a
# pooler does. This is that layer.
POOLERS = {"bert": "bert.pooler.dense", "albert": "albert.pooler"}
POOLERS |= dict.fromkeys(("roberta", "xlm-roberta", "camembert", "mpnet"), "classifier.dense")


def require_plain(run: Run, classifiers: list[NeuralClassifier]) -> None:
    model, encoder = classifiers[0].model, classifiers[0].encoder
    is_linear = isinstance(model, text_method.Model) and isinstance(model.head[-1], nn.Linear)
    has_no_class = encoder.uses_pooler and encoder.config.model_type not in POOLERS
    reasons = {
        "it is an ensemble": len(classifiers) > 1,
        "it reads more than one utterance's words": run.config.media or run.config.text.context,
        "its head is not one linear layer on the encoder": not is_linear or encoder.is_cloze,
        "it reads the last token": encoder.uses_last,
        "its encoder is of another kind": has_no_class or encoder.config.is_encoder_decoder,
    }
    if reason := next((reason for reason, holds in reasons.items() if holds), None):
        raise UserError(
            f"This is no plain text classifier: {reason}. Drop --format, or train one: "
            f"mmintent train text/{run.config.corpus}"
        )


def opening(encoder: TextEncoder) -> str:
    """The call that opens the folder."""
    code = "" if encoder.uses_pooler else ", trust_remote_code=True"
    return f"transformers.pipeline('text-classification', 'FOLDER', truncation=True{code})"


def write_pipeline_folder(
    folder: Path, classifier: NeuralClassifier, reference: Reference
) -> list[str]:
    """Returns a line on how it agrees with the run."""
    labels, encoder, temperature = (
        reference.labels,
        classifier.encoder,
        reference.trained.temperature,
    )
    names = labels.names[: labels.outputs] or ("score",)
    described = {
        "id2label": dict(enumerate(names)),
        "label2id": {name: at for at, name in enumerate(names)},
        "problem_type": "single_label_classification" if labels.names else "regression",
    }
    with quiet_transformers():
        model = (_with_pooler if encoder.uses_pooler else _with_mean)(encoder, described)
        head = classifier.model.get_submodule("head.1").state_dict()
        last = getattr(model.classifier, "out_proj", model.classifier)
        last.load_state_dict({name: weights / temperature for name, weights in head.items()})
        model.save_pretrained(folder)
        PreTrainedTokenizerFast(
            tokenizer_object=whole_tokenizer(encoder),
            model_max_length=encoder.max_tokens,
            pad_token=encoder.tokenizer.convert_ids_to_tokens(encoder.reader.reading.pad_id),
            split_special_tokens=True,
        ).save_pretrained(folder)
        opened = pipeline(
            "text-classification", str(folder), top_k=None, truncation=True, trust_remote_code=True
        )
        answers = opened(
            list(map(without_all_caps, reference.rows.texts)), function_to_apply="none"
        )
    scores = [{one["label"]: one["score"] for one in answer} for answer in answers]
    found = reference.agreement(
        temperature * np.array([[row[name] for name in names] for row in scores])
    )
    reference.require_the_same(found)
    return [describe(found, labels, 32)]


def _with_pooler(encoder: TextEncoder, described: dict[str, Any]) -> Any:
    config = copy.deepcopy(encoder.config)
    config.update(described)
    model = AutoModelForSequenceClassification.from_config(config)
    # RoBERTa's classifier has the pooler's layer, and its encoder none.
    model.base_model.load_state_dict(encoder.model.state_dict(), strict=False)
    pooler = getattr(encoder.model.pooler, "dense", encoder.model.pooler)
    model.get_submodule(POOLERS[config.model_type]).load_state_dict(pooler.state_dict())
    return model


def _with_mean(encoder: TextEncoder, described: dict[str, Any]) -> Any:
    MeanPooledConfig.register_for_auto_class()
    MeanPooledClassifier.register_for_auto_class("AutoModelForSequenceClassification")
    states = encoder.config.to_diff_dict()
    model = MeanPooledClassifier(MeanPooledConfig(states, **described))
    model.encoder.load_state_dict(encoder.model.state_dict())
    return model
