"""Finds a method by name: `sdif-da` is `methods/sdif_da.py`, with its `Settings` and `Model`."""

import importlib
import pkgutil
from dataclasses import asdict, replace
from types import ModuleType

from mmintent.config import Config, load_settings
from mmintent.errors import UserError, suggest
from mmintent.models import methods
from mmintent.models.interface import Method, Problem
from mmintent.models.text_encoder import TextEncoder


def method_names() -> list[str]:
    return [module.name.replace("_", "-") for module in pkgutil.iter_modules(methods.__path__)]


def resolve_method(config: Config) -> Config:
    """`config` with every setting of its method checked and filled in."""
    module = _module(config.method)
    settings = load_settings(module.Settings, config.model, prefix="model.")
    modalities = getattr(module, "MODALITIES", config.modalities)
    return replace(config, model=asdict(settings), modalities=modalities)


def model_class(config: Config) -> type[Method]:
    return _module(config.method).Model


def settings_class(config: Config) -> type:
    return _module(config.method).Settings


def method_revision(config: Config) -> int:
    """A method raises its `REVISION` when the same settings would train another model."""
    return getattr(_module(config.method), "REVISION", 1)


def build_model(config: Config, text: TextEncoder, problem: Problem) -> Method:
    module = _module(config.method)
    return module.Model(text, problem, load_settings(module.Settings, config.model, "model."))


def _module(method: str) -> ModuleType:
    if method not in method_names():
        raise UserError(f"There is no method {method}. {suggest(method, method_names())}")
    return importlib.import_module(f"{methods.__name__}.{method.replace('-', '_')}")
