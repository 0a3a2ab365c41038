"""Multimodal intent detection: what a speaker wants, from words, voice and face."""

import importlib
import os
from typing import TYPE_CHECKING, Any

from mmintent.errors import UserError
from mmintent.version import __version__ as __version__

# torch's threads spin while they wait for each other. Where other programs hold a core, that makes
# a step several times as slow as on one thread. OpenMP reads this once, when torch is imported.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "2000")

if TYPE_CHECKING:
    from mmintent.corpora.datasets_folder import load
    from mmintent.corpora.inspection import inspect
    from mmintent.corpora.preparation import Prepared, prepare
    from mmintent.exporting.export import Exported, export
    from mmintent.features.extraction import Extracted, extract
    from mmintent.files.recipes import Recipe, recipes
    from mmintent.inference.evaluation import evaluate
    from mmintent.inference.prediction import Predicted, predict
    from mmintent.inference.predictor import Prediction, Predictor
    from mmintent.llm.budget import Estimate
    from mmintent.reporting.writing import report
    from mmintent.store.run import Run
    from mmintent.synthetic.augmentation import Augmented, augment
    from mmintent.synthetic.filtering import Filtered, filter
    from mmintent.training.runner import train
    from mmintent.training.suites import SuiteResult, suite
    from mmintent.web.review import Reviewed, review
    from mmintent.web.serve import serve

__all__ = [
    "Augmented",
    "Estimate",
    "Exported",
    "Extracted",
    "Filtered",
    "Predicted",
    "Prediction",
    "Predictor",
    "Prepared",
    "Recipe",
    "Reviewed",
    "Run",
    "SuiteResult",
    "UserError",
    "augment",
    "evaluate",
    "export",
    "extract",
    "filter",
    "inspect",
    "load",
    "predict",
    "prepare",
    "recipes",
    "report",
    "review",
    "serve",
    "suite",
    "train",
]

# Imported on first use: torch and datasets take seconds, and a machine may have only one of them.
_MODULES = {
    "prepare": "corpora.preparation",
    "load": "corpora.datasets_folder",
    "export": "exporting.export",
    "Exported": "exporting.export",
    "serve": "web.serve",
    "Predicted": "inference.prediction",
    "inspect": "corpora.inspection",
    "review": "web.review",
    "Reviewed": "web.review",
    "augment": "synthetic.augmentation",
    "filter": "synthetic.filtering",
    "extract": "features.extraction",
    "recipes": "files.recipes",
    "train": "training.runner",
    "suite": "training.suites",
    "evaluate": "inference.evaluation",
    "predict": "inference.prediction",
    "report": "reporting.writing",
    "Predictor": "inference.predictor",
    "Prepared": "corpora.preparation",
    "Augmented": "synthetic.augmentation",
    "Estimate": "llm.budget",
    "Filtered": "synthetic.filtering",
    "Extracted": "features.extraction",
    "Recipe": "files.recipes",
    "Run": "store.run",
    "SuiteResult": "training.suites",
    "Prediction": "inference.predictor",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module 'mmintent' has no attribute {name!r}")
        return getattr(importlib.import_module(f"mmintent.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
