"""As in the papers: an image encoder sees the whole frame, and is pooled over a person's box."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from transformers import AutoModel

from mmintent.features.boxes import interpolate_boxes
from mmintent.features.clips import FACELESS, Frames, Marks
from mmintent.features.encoder import Annotations, Encoded
from mmintent.features.people import PersonDetector, follow_one, key_frames
from mmintent.features.settings import VideoSettings
from mmintent.runtime.devices import (
    best_device,
    encoding_precision,
    for_device,
    varying_length_attention,
)
from mmintent.runtime.pretrained import loading_pretrained, weights_digest

# A frame's shorter side. All three kinds of encoder, and the detector, take ImageNet's statistics.
SIDE = 224
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
# RoIAlign's 7x7 bins, sampled 2x2 each.
SAMPLES = 14


class VideoEncoder:
    group_size = 1
    decoder = "decode_video"

    def __init__(self, settings: VideoSettings) -> None:
        with loading_pretrained(settings.model, "--video"):
            self.model = AutoModel.from_pretrained(settings.model, dtype=torch.float32).eval()
        self.settings, self.device, config = settings, best_device(), self.model.config
        self.weights = weights_digest(self.model)
        self.model.to(self.device)
        self.batch_frames = for_device(self.device, cpu=4, gpu=64)
        if config.model_type == "resnet":
            self.width, self.cell = config.hidden_sizes[-1], 2 ** (len(config.depths) + 1)
        else:
            merges = len(config.depths) - 1 if config.model_type == "swin" else 0
            self.width, self.cell = config.hidden_size, config.patch_size * 2**merges

    def decoding_options(self, annotations: Annotations) -> tuple:
        return self.settings.fps, SIDE, self.cell

    def encode(self, clips: Sequence[Frames], annotations: Sequence[Annotations]) -> list[Encoded]:
        return list(map(self, clips, annotations))

    def marks(self, clip: Frames, annotations: Annotations) -> dict[int, Marks]:
        boxes, _ = self.boxes(clip, annotations)
        return {number: Marks(box, []) for number, box in zip(clip.numbers, boxes, strict=True)}

    @cached_property
    def detector(self) -> PersonDetector:
        return PersonDetector(self.settings.detector)

    @torch.inference_mode()
    def __call__(self, frames: Frames, annotations: Annotations) -> Encoded:
        """(frames, width) in float16, and a note if nobody was found."""
        boxes, note = self.boxes(frames, annotations)
        pooled = [
            pool_boxes(self._feature_map(frames.pixels[part]), torch.tensor(boxes[part]))
            for part in self._batches(np.arange(len(boxes)))
        ]
        return torch.cat(pooled).half().cpu().numpy(), note

    def boxes(self, frames: Frames, annotations: Annotations) -> tuple[np.ndarray, str]:
        known = {at: np.divide(box, frames.size * 2) for at, box in annotations.items()}
        note = ""
        if not known and self.settings.detector != "none":
            keys = key_frames(len(frames.numbers), frames.seconds)
            people = [
                boxes
                for part in self._batches(keys)
                for boxes in self.detector(normalised(frames.pixels[part], self.device))
            ]
            chosen = zip(frames.numbers[keys], follow_one(people), strict=True)
            known = {at: box for at, box in chosen if box is not None}
            note = "" if known else FACELESS
        return interpolate_boxes(known or {0: (0, 0, 1, 1)}, frames.numbers).clip(0, 1), note

    def _batches(self, places: np.ndarray) -> list[np.ndarray]:
        return np.split(places, range(self.batch_frames, len(places), self.batch_frames))

    def _feature_map(self, pixels: np.ndarray) -> Tensor:
        """(frames, width, rows, columns)"""
        with encoding_precision(), varying_length_attention():
            states = self.model(normalised(pixels, self.device)).last_hidden_state.float()
        if states.ndim == 4:
            return states
        rows, columns = pixels.shape[1] // self.cell, pixels.shape[2] // self.cell
        # DINOv2 puts a summary token first.
        return states[:, -rows * columns :].mT.unflatten(-1, (rows, columns))


def normalised(pixels: np.ndarray, device: torch.device) -> Tensor:
    values = torch.from_numpy(pixels).to(device) / 255
    return ((values - values.new_tensor(MEAN)) / values.new_tensor(DEVIATION)).movedim(-1, 1)


def pool_boxes(maps: Tensor, boxes: Tensor) -> Tensor:
    """RoIAlign and the mean of its bins: (N, C, H, W) and one box each, in shares, to (N, C)."""
    start, end = (2 * boxes.to(maps) - 1).split(2, dim=1)
    steps = (torch.arange(SAMPLES, device=maps.device) + 0.5) / SAMPLES
    x, y = (start[..., None] + (end - start)[..., None] * steps).unbind(1)
    grid = torch.stack(torch.broadcast_tensors(x[:, None, :], y[:, :, None]), dim=-1)
    return F.grid_sample(maps, grid, padding_mode="border", align_corners=False).mean((2, 3))
