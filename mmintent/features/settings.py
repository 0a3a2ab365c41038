"""How a feature set is made. A set and a run both store this, so that `predict` can repeat it."""

from dataclasses import dataclass
from pathlib import Path

from mmintent.errors import UserError, list_briefly, suggest
from mmintent.runtime.pretrained import loading_pretrained, resolve_model_path

AUDIO_TYPES = ("wav2vec2", "wavlm", "whisper")
VIDEO_TYPES = ("dinov2", "resnet", "swin")
DETR, YUNET = "facebook/detr-resnet-50", "yunet"
TRANSCRIBER = "openai/whisper-base"
# The share of an encoder's depth at which RAVDESS's validation actors were told apart best.
# WavLM was not measured, and takes wav2vec 2.0's.
BEST_DEPTH = {"wav2vec2": 0.25, "wavlm": 0.25, "whisper": 0.6}


@dataclass(frozen=True)
class AudioSettings:
    model: str
    # Counted from 1. The layers after it are never run.
    layer: int
    # This many of the encoder's 20 ms frames are averaged into one.
    stride: int


@dataclass(frozen=True)
class VideoSettings:
    model: str
    fps: float
    # `yunet` or its ONNX file for the speaker's face, and a DETR model for the largest person.
    # `none` takes the whole frame wherever the corpus has no boxes.
    detector: str

    @property
    def finds_faces(self) -> bool:
        return self.detector == YUNET or self.detector.lower().endswith(".onnx")


Settings = AudioSettings | VideoSettings


@dataclass(frozen=True)
class Preset:
    audio: str
    last_layer: bool
    stride: int
    video: str
    fps: float
    detector: str


PRESETS = {
    "default": Preset("openai/whisper-small", False, 4, "facebook/dinov2-small", 4, YUNET),
    "sdif-da": Preset("facebook/wav2vec2-base-960h", True, 1, "microsoft/resnet-50", 30, DETR),
    "duodn": Preset(
        "microsoft/wavlm-base-plus", True, 1, "microsoft/swin-base-patch4-window7-224", 30, DETR
    ),
}


def find_preset(name: str) -> Preset:
    if name not in PRESETS:
        raise UserError(f"There is no preset {name}. {suggest(name, PRESETS)}")
    return PRESETS[name]


def audio_settings(
    preset: Preset, model: str | Path | None, layer: int | None, stride: int | None
) -> AudioSettings:
    model = resolve_model_path(model or preset.audio)
    kind, depth = describe_model(model, "--audio", AUDIO_TYPES)
    usual = depth if preset.last_layer else max(1, int(depth * BEST_DEPTH[kind]))
    layer = usual if layer is None else layer
    if not 1 <= layer <= depth:
        raise UserError(f"--audio-layer {layer}: {model} has layers 1 to {depth}.")
    if stride is not None and not 1 <= stride <= 500:
        raise UserError(f"--audio-stride {stride}: give 1 to 500.")
    return AudioSettings(model, layer, stride or preset.stride)


def video_settings(
    preset: Preset, model: str | Path | None, fps: float | None, detector: str | Path | None
) -> VideoSettings:
    model = resolve_model_path(model or preset.video)
    describe_model(model, "--video", VIDEO_TYPES)
    if fps is not None and not 0 < fps <= 60:
        raise UserError(f"--fps {fps:g}: give a number above 0, up to 60.")
    named = str(detector or preset.detector)
    if named.lower() in ("none", YUNET):
        named = named.lower()
    elif named.lower().endswith(".onnx"):
        named = str(Path(named).expanduser().resolve())
    else:
        named = resolve_model_path(named)
    return VideoSettings(model, float(fps or preset.fps), named)


def describe_model(model: str, option: str, kinds: tuple[str, ...]) -> tuple[str, int]:
    """Its kind, which must be one of `kinds`, and its number of layers."""
    from transformers import AutoConfig

    with loading_pretrained(model, option):
        config = AutoConfig.from_pretrained(model)
    if config.model_type not in kinds:
        raise UserError(
            f"{model} is a {config.model_type} model. {option} takes: {list_briefly(kinds)}."
        )
    return config.model_type, getattr(config, "num_hidden_layers", 0)
