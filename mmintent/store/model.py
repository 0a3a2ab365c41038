"""An exported model's folder, and what has to be known of any model to predict with it."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mmintent.errors import UserError
from mmintent.files.json_files import decode_versioned
from mmintent.language.tokens import Reading
from mmintent.schema import Labels

if TYPE_CHECKING:
    from mmintent.store.run import Run

FORMAT_VERSION = 1
MANIFEST, GRAPH, TOKENIZER, CARD = "model.json", "model.onnx", "tokenizer.json", "README.md"


@dataclass(frozen=True)
class Medium:
    width: int
    max_frames: int
    # The extractor's settings and weights, as in `FeatureInfo`.
    origin: dict[str, Any]
    # Whether the speaker boxes that it learned from were annotated.
    annotated: bool


@dataclass(frozen=True)
class Needs:
    """What a model is given beside the words."""

    media: dict[str, Medium]
    # Whether it learned to do with a blank frame where a clip gives none.
    takes_blanks: bool
    # How many earlier turns, and whether each is marked by who spoke.
    context: int
    marks_speakers: bool
    # The modalities for which it takes the files themselves.
    clips: tuple[str, ...] = ()

    @property
    def modalities(self) -> list[str]:
        return [*self.media, *self.clips]

    @classmethod
    def of(cls, run: "Run") -> "Needs":
        sets, config = run.manifest.features, run.config
        if imported := " and ".join(name for name, info in sets.items() if info.is_imported):
            raise UserError(
                f"{run.folder} was trained on imported {imported} features, which cannot be "
                f"made again for a new clip. Run `mmintent extract {config.corpus}` and "
                "train again. Or, for a model that needs only the text: "
                f"mmintent train {run.folder / 'config.yaml'} modalities=text"
            )
        media = {
            name: Medium(info.width, config.media[name].max_frames, info.origin, info.annotated)
            for name, info in sets.items()
        }
        takes_blanks = config.train.missing_features == "blank"
        clips = tuple(name for name in config.media if name not in sets)
        return cls(media, takes_blanks, config.text.context, run.manifest.marks_speakers, clips)


@dataclass(frozen=True)
class Agreement:
    """How the exported model's answers compare with the run's."""

    rows: int
    # Whether they were the validation rows, with all that the model reads of them.
    on_validation: bool
    # The share with the same label, and the mean and the largest difference in a probability.
    # In regression: the share with the same sign, and the differences in the score.
    same_label: float
    mean_difference: float
    largest_difference: float
    # Accuracy, or MAE in regression. None unless `on_validation`.
    of_run: float | None
    of_model: float | None


@dataclass(frozen=True)
class ModelManifest:
    format_version: int
    labels: Labels
    # As in `TrainedModel`.
    temperature: float
    thresholds: list[float]
    decline_below: float | None
    reading: Reading
    needs: Needs
    bits: int
    agreement: Agreement
    # The digest of the run, and its seeds that are in the graph.
    run: str
    seeds: list[int]


def is_model(folder: object) -> bool:
    return isinstance(folder, str | Path) and (Path(folder).expanduser() / MANIFEST).is_file()


def read_model_manifest(folder: Path) -> ModelManifest:
    path = folder / MANIFEST
    return decode_versioned(path.read_bytes(), ModelManifest, FORMAT_VERSION, path)
