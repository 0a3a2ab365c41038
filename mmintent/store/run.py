"""A run's folder: what is in it, and how it is read."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mmintent import workspace
from mmintent.config import Config, flatten, load_settings
from mmintent.errors import UserError
from mmintent.schema import Labels
from mmintent.store.features import FeatureInfo
from mmintent.yaml_files import read_yaml

FORMAT_VERSION = 2
MANIFEST = "run.json"
CONFIG = "config.yaml"
METRICS = "metrics.json"
ENCODER = "encoder"
WEIGHTS = "model.safetensors"
SUBSPACES = "subspaces-{moment}.safetensors"
PREDICTIONS = "predictions.jsonl"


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


@dataclass(frozen=True)
class Run:
    folder: Path
    manifest: RunManifest
    config: Config

    @property
    def metrics(self) -> dict[str, Any]:
        return json.loads((self.folder / METRICS).read_bytes())

    def seed_folder(self, seed: int) -> Path:
        return self.folder / f"seed-{seed}"

    def finished_seeds(self) -> dict[int, dict[str, Any]]:
        """Each seed's own figures. They are written last, so they mark the seed as finished."""
        found = {
            int(path.parent.name.removeprefix("seed-")): json.loads(path.read_bytes())
            for path in self.folder.glob(f"seed-*/{METRICS}")
        }
        return dict(sorted(found.items()))

    def predictions(self, seed: int) -> list[dict[str, Any]]:
        lines = (self.seed_folder(seed) / PREDICTIONS).read_bytes().splitlines()
        return [json.loads(line) for line in lines]


def read_manifest(folder: Path) -> RunManifest:
    path = folder / MANIFEST
    return workspace.decode_versioned(path.read_bytes(), RunManifest, FORMAT_VERSION, path)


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
    found = Run(folder, manifest, load_settings(Config, settings))
    if not found.finished_seeds():
        raise UserError(
            f"{folder} has not finished. To go on: mmintent train {folder / CONFIG} --out {folder}"
        )
    return found
