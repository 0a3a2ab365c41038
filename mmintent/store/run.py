"""A run's folder: what is in it, and how it is written and read."""

import json
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save_file

from mmintent.config import Config, flatten
from mmintent.errors import UserError
from mmintent.files import atomic
from mmintent.files.digests import short_digest
from mmintent.files.json_files import decode_versioned, write_json, write_json_lines
from mmintent.files.recipes import config_yaml
from mmintent.files.typed import load_dataclass
from mmintent.files.yaml_files import read_yaml
from mmintent.runtime import workspace
from mmintent.schema import Labels
from mmintent.store.features import FeatureInfo

FORMAT_VERSION = 2
MANIFEST = "run.json"
CONFIG = "config.yaml"
METRICS = "metrics.json"
ENCODER = "encoder"
WEIGHTS = "model.safetensors"
SUBSPACES = "subspaces-{moment}.safetensors"
PREDICTIONS = {"test": "predictions.jsonl", "validation": "validation-predictions.jsonl"}
CHECKPOINT = "checkpoint.pt"
# For `train.refit`: what the fit on train alone gave, and how far the second fit has come.
VALIDATED, REFIT_CHECKPOINT = "validated-checkpoint.json", "refit-checkpoint.pt"
# Put before a checkpoint's name, for the assist stage that is mixed with the same rows.
MIXED = "mixed-"
# For `assist.mode=auto`: a folder like a seed's for each mode that is tried.
TRIALS = "trial-checkpoints"


@dataclass(frozen=True)
class Choice:
    """What `choose=true` decided."""

    explanation: str
    # The settings that it changed.
    keys: list[str]


@dataclass(frozen=True)
class RunManifest:
    format_version: int
    # All that decides a seed's result, by dotted key: the settings, and digests of the inputs.
    identity: dict[str, Any]
    labels: Labels
    features: dict[str, FeatureInfo]
    # How many rows were trained on, dropped, cut or left blank.
    counts: dict[str, int]
    # Those that started the run. Each seed has its own among its figures.
    versions: dict[str, str]
    # Whether earlier turns were marked by who spoke. New ones have to be given in the same form.
    marks_speakers: bool = False
    # That of the corpus when the run started.
    edition: int = 1
    # The ids of the test rows that are copies of rows which the run learned from.
    test_copies: list[str] = field(default_factory=list)
    choice: Choice | None = None
    # The length of the corpus's log of corrections, and its counts, as in `Corrected`.
    reviewed: int = 0
    corrections: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Run:
    """A trained run: its `folder`, its resolved settings in `config`, and what its seeds scored."""

    folder: Path
    manifest: RunManifest
    config: Config

    @property
    def metrics(self) -> dict[str, Any]:
        """Means over seeds under `validation` and `test`, with `std` and each of the `seeds`."""
        return json.loads((self.folder / METRICS).read_bytes())

    @property
    def has_encoder(self) -> bool:
        """Whether its method reads the text through `text.encoder`."""
        return (self.folder / ENCODER).exists()

    @property
    def digest(self) -> str:
        """Of its settings, its inputs and what each of its seeds came to."""
        return short_digest([self.manifest.identity, list(self.finished_seeds().items())])

    def seed_folder(self, seed: int) -> Path:
        return self.folder / f"seed-{seed}"

    def finished_seeds(self) -> dict[int, dict[str, Any]]:
        """Each seed's own figures. They are written last, so they mark the seed as finished."""
        found = {
            int(path.parent.name.removeprefix("seed-")): json.loads(path.read_bytes())
            for path in self.folder.glob(f"seed-*/{METRICS}")
        }
        return dict(sorted(found.items()))

    def predictions(self, seed: int, split: str = "test") -> list[dict[str, Any]]:
        """For each `test` or `validation` row: id, label, prediction, confidence and text."""
        path = self.seed_folder(seed) / PREDICTIONS[split]
        if not path.exists():
            raise UserError(f"There is no {path}. A run of release 0.1.0 has only those for test.")
        return [json.loads(line) for line in path.read_bytes().splitlines()]

    def subspaces(self, seed: int, moment: str) -> dict[str, np.ndarray]:
        """The method's named vectors `before` or `after` training. Most methods have none."""
        path = self.seed_folder(seed) / SUBSPACES.format(moment=moment)
        return load_file(path) if path.exists() else {}


def write_description(run: Run) -> None:
    write_json(run.folder / MANIFEST, run.manifest)
    with atomic.replacing_file(run.folder / CONFIG) as draft:
        draft.write_text(config_yaml(run.config), encoding="utf-8")


def write_seed(
    folder: Path,
    save_classifier: Callable[[Path], None],
    predictions: dict[str, list[dict[str, Any]]],
    figures: dict[str, Any],
) -> None:
    """The figures go last, since they mark the seed as finished."""
    with atomic.replacing_files(folder / "model") as drafts:
        save_classifier(drafts)
    for split, rows in predictions.items():
        write_json_lines(folder / PREDICTIONS[split], rows)
    write_json(folder / METRICS, figures)


def write_validated(seed_folder: Path, logits: np.ndarray, figures: dict[str, Any]) -> None:
    write_json(seed_folder / VALIDATED, [logits.tolist(), figures])


def write_trial(
    folder: Path,
    save_classifier: Callable[[Path], None],
    logits: np.ndarray,
    figures: dict[str, Any],
) -> None:
    with atomic.replacing_files(folder / "model") as drafts:
        save_classifier(drafts)
    write_validated(folder, logits, figures)
    for name in (CHECKPOINT, MIXED + CHECKPOINT):
        atomic.remove_file(folder / name)


def read_validated(seed_folder: Path) -> tuple[np.ndarray, dict[str, Any]] | None:
    if not (seed_folder / VALIDATED).exists():
        return None
    logits, figures = json.loads((seed_folder / VALIDATED).read_bytes())
    return np.array(logits, np.float32), figures


def remove_checkpoints(seed_folder: Path) -> None:
    for name in (CHECKPOINT, REFIT_CHECKPOINT):
        atomic.remove_file(seed_folder / name)
        atomic.remove_file(seed_folder / (MIXED + name))
    atomic.remove_file(seed_folder / VALIDATED)
    shutil.rmtree(seed_folder / TRIALS, ignore_errors=True)


def keep_trial(trial_folder: Path, seed_folder: Path) -> None:
    """Gives the seed the logs and subspaces of the trial that won."""
    others = shutil.ignore_patterns(".*", "*checkpoint*", WEIGHTS)
    shutil.copytree(trial_folder, seed_folder, ignore=others, dirs_exist_ok=True)


def write_subspaces(seed_folder: Path, moment: str, vectors: dict[str, np.ndarray]) -> None:
    with atomic.replacing_file(seed_folder / SUBSPACES.format(moment=moment)) as draft:
        save_file({name: np.ascontiguousarray(values) for name, values in vectors.items()}, draft)


def write_summary(run: Run, summary: dict[str, Any] | None) -> None:
    """The summary marks the whole run as finished, so None takes it away."""
    if summary is None:
        (run.folder / METRICS).unlink(missing_ok=True)
    else:
        write_json(run.folder / METRICS, summary)


def read_manifest(folder: Path) -> RunManifest:
    path = folder / MANIFEST
    return decode_versioned(path.read_bytes(), RunManifest, FORMAT_VERSION, path)


def open_run(run: "str | Path | Run") -> Run:
    """A run with at least one finished seed, by its folder or its name in the workspace."""
    if isinstance(run, Run):
        return run
    folder = Path(run).expanduser()
    if not folder.exists() and (workspace.home() / "runs" / folder).exists():
        folder = workspace.home() / "runs" / folder
    if not (folder / MANIFEST).exists():
        raise UserError(f"{folder} is not a run. To make one: mmintent train RECIPE --out {folder}")
    manifest = read_manifest(folder)
    # YAML is read as text, and only the method knows its own settings' types.
    typed = {key: value for key, value in manifest.identity.items() if key.startswith("model.")}
    settings = flatten(read_yaml(folder / CONFIG)) | typed
    found = Run(folder, manifest, load_dataclass(Config, settings))
    if not found.finished_seeds():
        raise UserError(
            f"{folder} has not finished. To go on: mmintent train {folder / CONFIG} --out {folder}"
        )
    return found
