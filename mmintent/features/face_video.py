"""An image encoder that sees only the speaker's face, and stops halfway up."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from transformers import AutoModel

from mmintent.errors import UserError
from mmintent.features.clips import Crops, Marks
from mmintent.features.encoder import Annotations, Encoded
from mmintent.features.faces import check_detector
from mmintent.features.settings import YUNET, VideoSettings
from mmintent.features.video import normalised
from mmintent.files.digests import file_sha256, short_digest
from mmintent.files.downloads import fetch
from mmintent.runtime.devices import (
    best_device,
    fast_precision,
    for_device,
    native_precision,
    varying_length_attention,
)
from mmintent.runtime.packing import pack_linear_layers
from mmintent.runtime.pretrained import loading_pretrained, weights_digest

# Swin's windows do not fit a smaller picture than it learned from.
SIDE, SIDE_FOR_SWIN = 84, 224
# The feature map is averaged in this many bands from top to bottom, to keep eyes and mouth apart.
BANDS = 3
# Raise it with any change to which face is chosen, or to how it is cut out and encoded.
REVISION = 1
YUNET_FILE = "yunet_n_dynamic.onnx"


class FaceEncoder:
    group_size = 8
    decoder = "decode_speaker"

    def __init__(self, settings: VideoSettings) -> None:
        detector = detector_file(settings.detector)
        with loading_pretrained(settings.model, "--video"):
            model = AutoModel.from_pretrained(settings.model, dtype=torch.float32).eval()
        config = model.config
        # The upper layers say whose face it is, more than what it does.
        if config.model_type == "dinov2":
            model.encoder.layer = model.encoder.layer[: math.ceil(config.num_hidden_layers / 2)]
            model.layernorm = torch.nn.LayerNorm(config.hidden_size, elementwise_affine=False)
        elif config.model_type == "resnet":
            model.encoder.stages = model.encoder.stages[: math.ceil(len(config.depths) / 2)]
        self.weights = short_digest([weights_digest(model), file_sha256(detector), REVISION])
        self.device = best_device()
        self.model = model.to(self.device)
        if fast_precision() == "no":
            pack_linear_layers(model)
        side = SIDE_FOR_SWIN if config.model_type == "swin" else SIDE
        self._options = (settings.fps, side, str(detector.resolve()))
        self.width = 2 * self._vectors(np.zeros((1, side, side, 3), np.uint8)).shape[1]

    def decoding_options(self, annotations: Annotations) -> tuple:
        return *self._options, annotations

    def encode(self, clips: Sequence[Crops], annotations: Sequence[Annotations]) -> list[Encoded]:
        if not clips:
            return []
        pixels = np.concatenate([clip.pixels for clip in clips])
        size = for_device(self.device, cpu=16, gpu=256)
        parts = np.split(pixels, range(size, len(pixels), size))
        vectors = torch.cat(list(map(self._vectors, parts))).cpu()
        by_clip = map(_with_movement, vectors.split([len(clip.pixels) for clip in clips]))
        return [(frames.numpy(), clip.note) for frames, clip in zip(by_clip, clips, strict=True)]

    def marks(self, clip: Crops, annotations: Annotations) -> dict[int, Marks]:
        return clip.marks

    @torch.inference_mode()
    def _vectors(self, pixels: np.ndarray) -> Tensor:
        with native_precision(), varying_length_attention():
            maps = self.model(normalised(pixels, self.device)).last_hidden_state.float()
        if maps.ndim == 3:
            # DINOv2 puts a summary token first.
            cells = math.isqrt(maps.shape[1])
            maps = maps[:, -(cells**2) :].mT.unflatten(-1, (cells, cells))
        return F.adaptive_avg_pool2d(maps, (BANDS, 1)).flatten(1)


def _with_movement(frames: Tensor) -> Tensor:
    """Each frame, then how far it is from the clip's mean, in which the person's looks cancel."""
    return torch.cat([frames, (frames - frames.mean(0)).abs()], dim=1).half()


def detector_file(name: str) -> Path:
    if name == YUNET:
        return fetch(YUNET, f"mmintent extract NAME --detector {YUNET_FILE}") / YUNET_FILE
    if not Path(name).is_file():
        raise UserError(f"There is no face detector {name}. Give --detector YuNet's {YUNET_FILE}.")
    check_detector(name)
    return Path(name)
