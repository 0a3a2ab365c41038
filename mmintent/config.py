"""The settings of a run, as frozen dataclasses that load strictly."""

import dataclasses
import typing
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, TypeVar

import msgspec
import msgspec.inspect
from msgspec import Meta

from mmintent.errors import UserError, suggest

Count = Annotated[int, Meta(ge=1, le=1_000_000)]
Natural = Annotated[int, Meta(ge=0, le=2**31)]
Positive = Annotated[float, Meta(gt=0, le=1e6)]
Weight = Annotated[float, Meta(ge=0, le=1e6)]
Share = Annotated[float, Meta(ge=0, lt=1)]
Name = Annotated[str, Meta(min_length=1)]

T = TypeVar("T")


@dataclass(frozen=True)
class Text:
    encoder: Name = "google-bert/bert-base-uncased"
    max_tokens: Annotated[int, Meta(ge=4)] = 128
    # `auto` is the pooler where pre-training trained one (BERT, ALBERT), else the tokens' mean.
    # `cloze` is the state of a mask token where pre-training filled masks, else the mean.
    pooling: Literal["auto", "pooler", "mean", "cloze"] = "auto"
    # This share of the layers, the lowest, keep their pre-trained weights, as do the embeddings.
    frozen_share: Share = 0.0
    # How many earlier turns of the dialogue follow the utterance, within `max_tokens`.
    context: Annotated[int, Meta(ge=0, le=100)] = 0


@dataclass(frozen=True)
class Media:
    features: Name = "auto"
    max_frames: Count = 500
    # By the mean and spread of the train rows.
    standardise: bool = True


@dataclass(frozen=True)
class Stage:
    """What the loop needs to know, in the assist stage and the main one alike."""

    epochs: Count = 100
    lr: Positive = 2e-5
    # The rate of every layer outside the text encoder, as a multiple of `lr`.
    new_layers_factor: Positive = 1.0
    batch_size: Count = 16
    weight_decay: Weight = 0.01
    schedule: Literal["linear", "plateau", "constant"] = "linear"
    warmup: Share = 0.1
    plateau_epochs: Count = 8
    plateau_factor: Annotated[float, Meta(gt=0, lt=1)] = 0.5
    # Limits on each gradient value and on their joint norm; 0 is no limit.
    clip_value: Weight = 0.0
    clip_norm: Weight = 0.0
    # This many shuffled batches at a time are sorted by length, so that less is padding.
    sort_window: Count = 8
    mixed_precision: bool = True


@dataclass(frozen=True)
class Train(Stage):
    patience: Count = 8
    # The validation measure that picks the best epoch and seed. For scores it is always the MAE.
    choose_by: Literal["accuracy", "macro_f1"] = "accuracy"
    # What the `plateau` schedule watches on validation: the loss, or that measure.
    plateau_on: Literal["loss", "measure"] = "loss"
    fraction: Annotated[float, Meta(gt=0, le=1)] = 1.0
    subset_seed: Natural = 0
    missing_features: Literal["error", "blank"] = "error"
    # Whether a corpus's out-of-scope rows are trained on. They are scored either way.
    out_of_scope: bool = True
    # Where the out-of-scope threshold is fitted. `train` is the papers' rule.
    threshold: Literal["train", "validation"] = "train"


@dataclass(frozen=True)
class Assist(Stage):
    # `none`, `augment`, `published`, `corpus:NAME` or a table.
    data: Name = "none"
    epochs: Count = 1
    dropout: Share = 0.3
    # A larger set is sampled down to this many rows, afresh for each seed.
    max_rows: Count = 1_000_000
    # For `text` and `best`, whose heads have the same shape.
    keep_head: bool = False


@dataclass(frozen=True)
class Config:
    method: Name
    corpus: Name
    modalities: tuple[Literal["text", "audio", "video"], ...] = ("text", "audio", "video")
    seeds: Annotated[tuple[Natural, ...], Meta(min_length=1)] = (0,)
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


def load_settings(kind: type[T], flat: Mapping[str, Any], prefix: str = "") -> T:
    """Builds `kind` from dotted keys whose values may still be text."""
    types = dict(_leaves(kind))
    nested: dict[str, Any] = {}
    for key, value in flat.items():
        *groups, leaf = key.split(".")
        if groups and types.get(groups[0]) == dict[str, Any]:
            groups, leaf = groups[:1], key.partition(".")[2]
        elif key in types:
            value = _convert(value, types[key], prefix + key)
        else:
            hint = suggest(prefix + key, [prefix + known for known in types])
            raise UserError(f"Unknown setting {prefix}{key}. {hint}")
        group = nested
        for name in groups:
            group = group.setdefault(name, {})
        group[leaf] = value
    try:
        return msgspec.convert(nested, kind)
    except msgspec.ValidationError as error:
        raise UserError(f"The settings are not complete: {error}.") from None


def _leaves(kind: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, hint in typing.get_type_hints(kind, include_extras=True).items():
        if dataclasses.is_dataclass(hint):
            yield from _leaves(hint, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", hint


def _convert(value: Any, hint: Any, key: str) -> Any:
    expected = msgspec.inspect.type_info(hint)
    given = value
    if isinstance(expected, msgspec.inspect.VarTupleType):
        expected = expected.item_type
        if isinstance(value, str | int):
            value = [part.strip().lower() for part in str(value).strip("[]").split(",")]
    elif isinstance(expected, msgspec.inspect.StrType):
        value = str(value)
    elif isinstance(value, str):
        value = value.strip().lower()
        if isinstance(expected, msgspec.inspect.BoolType):
            value = {"yes": True, "on": True, "no": False, "off": False}.get(value, value)
        elif value.startswith("."):
            value = f"0{value}"
    try:
        return msgspec.convert(value, hint, strict=False)
    except msgspec.ValidationError as error:
        cause = f"{str(error).split(', got')[0].replace('`', '')}."
        if isinstance(expected, msgspec.inspect.LiteralType):
            cause = f"Choose from: {', '.join(map(str, expected.values))}."
        raise UserError(f"{key} cannot be {given!r}. {cause}") from None
