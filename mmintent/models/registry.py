"""Finds a method by name: `sdif-da` is `methods/sdif_da.py`, with its `Settings` and `Model`.

A `Model` is either a torch `Method`, which the gradient loop trains, or `SelfFitting`.
"""

import importlib
from dataclasses import asdict, replace
from types import ModuleType
from typing import Any

from mmintent.config import Config
from mmintent.errors import UserError, suggest
from mmintent.files.recipes import method_names
from mmintent.files.typed import load_dataclass
from mmintent.models import methods
from mmintent.models.classifier import Classifier
from mmintent.store.run import Run


def resolve_method(config: Config) -> Config:
    """`config` with every setting of its method checked and filled in."""
    modalities = getattr(_module(config.method), "MODALITIES", config.modalities)
    return replace(config, model=asdict(method_settings(config)), modalities=modalities)


def model_class(config: Config) -> Any:
    return _module(config.method).Model


def settings_class(config: Config) -> type:
    return _module(config.method).Settings


def method_settings(config: Config) -> Any:
    return load_dataclass(settings_class(config), config.model, prefix="model.")


def method_revision(config: Config) -> int:
    """A method raises its `REVISION` when the same settings would train another model."""
    return getattr(_module(config.method), "REVISION", 1)


def idle_keys(config: Config) -> list[str]:
    """A method can name, in `idle_settings`, those of its own that change no result of this run."""
    naming = getattr(_module(config.method), "idle_settings", None)
    return [f"model.{name}" for name in naming(config)] if naming else []


def reads_clips(config: Config) -> bool:
    """Whether the method is given each row's files, in place of features."""
    return getattr(_module(config.method), "READS_CLIPS", False)


def asks_a_model(config: Config) -> bool:
    """Such a method fits at no cost, and has `digests` of its prompts and an `estimate`."""
    return hasattr(model_class(config), "estimate")


def fits_itself(config: Config) -> bool:
    return hasattr(model_class(config), "fit")


def network_names() -> list[str]:
    """The methods that the gradient loop trains."""
    return [name for name in method_names() if not fits_itself(Config(name, "any"))]


def load_classifier(run: Run, seed: int) -> Classifier:
    if fits_itself(run.config):
        return model_class(run.config).load(run, seed)
    from mmintent.models.neural import NeuralClassifier

    return NeuralClassifier.load(run, seed)


def _module(method: str) -> ModuleType:
    if method not in method_names():
        raise UserError(f"There is no method {method}. {suggest(method, method_names())}")
    return importlib.import_module(f"{methods.__name__}.{method.replace('-', '_')}")
