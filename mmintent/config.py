"""The settings of a run, as frozen dataclasses that load strictly."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

Count = Annotated[int, Meta(ge=1, le=1_000_000)]
Natural = Annotated[int, Meta(ge=0, le=2**31)]
Positive = Annotated[float, Meta(gt=0, le=1e6)]
Weight = Annotated[float, Meta(ge=0, le=1e6)]
Share = Annotated[float, Meta(ge=0, lt=1)]
Name = Annotated[str, Meta(min_length=1)]


# The comment above each field is its entry in docs/reference.md.


@dataclass(frozen=True)
class Text:
    # A name on the Hugging Face hub, or a folder. Texts wholly in capitals reach it in lower case.
    encoder: Name = "google-bert/bert-base-uncased"
    # A longer text is cut, and counted.
    max_tokens: Annotated[int, Meta(ge=4)] = 128
    # `auto` is the pooler where pre-training trained one (BERT, ALBERT), else the tokens' mean.
    # `cloze` is the state of a mask token where pre-training filled masks, else the mean.
    # `last` is the last token's state, which `auto` takes for a decoder with adapters.
    pooling: Literal["auto", "pooler", "mean", "cloze", "last"] = "auto"
    # The rank of adapters that are trained in place of the encoder's weights. 0 is none.
    lora: Annotated[int, Meta(ge=0, le=1024)] = 0
    # Computes each layer again in the backward pass, in place of keeping its activations.
    gradient_checkpointing: bool = False
    # This share of the layers, the lowest, keep their pre-trained weights, as do the embeddings.
    frozen_share: Share = 0.0
    # Moves dropout from within those layers to after them, so that a CPU runs them once a text.
    reuse_frozen: bool = False
    # How many earlier turns of the dialogue follow the utterance, within `max_tokens`.
    context: Annotated[int, Meta(ge=0, le=100)] = 0


@dataclass(frozen=True)
class Media:
    # The feature set, by name. `auto` is the corpus's default.
    features: Name = "auto"
    # A longer row is cut, and counted.
    max_frames: Count = 500
    # Scales each feature by its mean and spread in train. The papers do not.
    standardise: bool = True


@dataclass(frozen=True)
class Stage:
    """What the loop needs to know, in the assist stage and the main one alike."""

    # The most passes over the rows.
    epochs: Count = 100
    # The peak rate of AdamW.
    lr: Positive = 2e-5
    # The rate of every layer that starts at random, as a multiple of `lr`.
    new_layers_factor: Positive = 1.0
    # Rows in a step, over all processes.
    batch_size: Count = 16
    # A step's rows go through in this many parts, to save memory. A contrastive loss sees one part.
    accumulation: Count = 1
    # Biases and norms are not decayed.
    weight_decay: Weight = 0.01
    # `linear` rises over `warmup` and falls to 0. `plateau` falls when validation stalls.
    schedule: Literal["linear", "plateau", "constant"] = "linear"
    # The share of all steps over which the `linear` rate rises.
    warmup: Share = 0.1
    # How many epochs without a gain make a plateau.
    plateau_epochs: Count = 8
    # What each plateau multiplies the rate by.
    plateau_factor: Annotated[float, Meta(gt=0, lt=1)] = 0.5
    # The limit on each value of the gradient. 0 is none.
    clip_value: Weight = 0.0
    # The limit on the gradient's norm. 0 is none.
    clip_norm: Weight = 0.0
    # This many shuffled batches at a time are sorted by length, so that less is padding.
    sort_window: Count = 8
    # bf16 or fp16 on a GPU, and bf16 on a CPU with AVX-512 BF16. Scoring and LSTMs keep 32 bits.
    mixed_precision: bool = True


@dataclass(frozen=True)
class Train(Stage):
    # Training stops this many epochs after the best one.
    patience: Count = 8
    # Runs every epoch and keeps the last, in place of the best.
    keep_last: bool = False
    # After validation has been scored, trains again on train and validation together.
    refit: bool = False
    # Adds each intent's name to train, as one more row.
    label_names: bool = False
    # A YAML file of intents, as `augment` takes. Each description is added to train as a row.
    descriptions: Name = "none"
    # The validation measure, in scope, that picks the best epoch and seed. For scores, the MAE.
    choose_by: Literal["accuracy", "macro_f1"] = "accuracy"
    # What the `plateau` schedule watches on validation: the loss, or that measure.
    plateau_on: Literal["loss", "measure"] = "loss"
    # Trains on this share of each class, and at least one row of it.
    fraction: Annotated[float, Meta(gt=0, le=1)] = 1.0
    # Trains on this many rows of each intent. 0 is all.
    shots: Natural = 0
    # Draws that part of train, which is the same for every seed of the run.
    subset_seed: Natural = 0
    # `blank` gives a row without features one blank frame.
    missing_features: Literal["error", "blank"] = "error"
    # Whether a corpus's out-of-scope rows are trained on. They are scored either way.
    out_of_scope: bool = True
    # Where the out-of-scope threshold is fitted. `train` is the papers' rule. `weighted` is
    # validation, with its out-of-scope rows counting for at least a fifth.
    threshold: Literal["train", "validation", "weighted"] = "train"


@dataclass(frozen=True)
class Assist(Stage):
    # A table, `augment` (its output for this corpus), `published` (the SDIF-DA authors' set),
    # `corpus:NAME` (another corpus's train rows) or `none`.
    data: Name = "none"
    # Runs that label those rows with probabilities, so that they need no label of their own.
    teacher: tuple[Name, ...] = ()
    # `separate` is the papers' stage, under a head of its own. The others mix the rows with the
    # real ones, and teach them as their `labels`, as the `teacher` does, or half of `both`. `auto`
    # tries those and no assist rows, and validation chooses. A teacher makes it `teacher`.
    mode: Literal["separate", "labels", "teacher", "both", "auto"] = "separate"
    # A corpus whose train rows are learned in a separate stage, before a mixed one.
    related: Name = "none"
    # The passes over those rows.
    epochs: Count = 1
    # Before a separate stage's own head.
    dropout: Share = 0.3
    # A larger set is sampled down to this many rows; in a separate stage, afresh for each seed.
    max_rows: Count = 1_000_000
    # Starts the main stage from a separate stage's head. Only `text` and `best` have one like it.
    keep_head: bool = False


@dataclass(frozen=True)
class Config:
    # The first half of a recipe's name.
    method: Name
    # A prepared corpus. It can differ from the one that the recipe is named for.
    corpus: Name
    # Text, and any of the others. One that has no features is an error.
    modalities: tuple[Literal["text", "audio", "video"], ...] = ("text", "audio", "video")
    # One model is trained for each.
    seeds: Annotated[tuple[Natural, ...], Meta(min_length=1)] = (0,)
    # For `best`: compares text encoders on the train rows, and sets what you have not to suit.
    choose: bool = False
    # Install it first. `wandb` has run only offline.
    log_with: Literal["none", "tensorboard", "wandb"] = "none"
    text: Text = Text()
    audio: Media = Media()
    video: Media = Media()
    train: Train = Train()
    assist: Assist = Assist()
    # Checked against the method's own `Settings` once the method is known.
    model: dict[str, Any] = field(default_factory=dict)

    @property
    def media(self) -> dict[str, Media]:
        both = {"audio": self.audio, "video": self.video}
        return {name: media for name, media in both.items() if name in self.modalities}


def as_plain(config: Config) -> dict[str, Any]:
    """Every setting, as JSON's types. Given the dataclass, msgspec would leave out defaults."""
    return msgspec.json.decode(msgspec.json.encode(dataclasses.asdict(config)))


def flatten(nested: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """`{"train": {"lr": 1}}` as `{"train.lr": 1}`."""
    flat: dict[str, Any] = {}
    for key, value in nested.items():
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat
