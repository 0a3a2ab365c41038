"""The papers' way to find the speaker: the largest person's box, in shares of the frame."""

from typing import Any

import numpy as np
import torch
from transformers import AutoConfig, AutoModelForObjectDetection, ResNetConfig

from mmintent.errors import UserError
from mmintent.features.boxes import area, overlap
from mmintent.features.settings import describe_model
from mmintent.runtime.devices import best_device
from mmintent.runtime.pretrained import loading_pretrained

CONFIDENCE = 0.7
# DETR learned on larger pictures. At the encoders' size, its boxes cut through heads.
ENLARGEMENT = 1.75
SECONDS_BETWEEN_LOOKS = 2
SAME_PERSON_OVERLAP = 0.2


class PersonDetector:
    def __init__(self, name: str) -> None:
        describe_model(name, "--detector", ("detr",))
        with loading_pretrained(name, "--detector"):
            self.model = _load_detr(name).to(best_device()).eval()
        people = [at for at, label in self.model.config.id2label.items() if label == "person"]
        if not people:
            raise UserError(f"--detector {name} has no class named person.")
        self.person = people[0]

    @torch.inference_mode()
    def __call__(self, pixels: torch.Tensor) -> list[np.ndarray]:
        """For each normalised frame, the (people, 4) boxes of all who are in it."""
        larger = torch.nn.functional.interpolate(pixels, scale_factor=ENLARGEMENT, mode="bilinear")
        output = self.model(pixel_values=larger)
        centres, sizes = output.pred_boxes.split(2, dim=-1)
        boxes = torch.cat([centres - sizes / 2, centres + sizes / 2], dim=-1).clamp(0, 1)
        is_person = output.logits.softmax(-1)[..., self.person] > CONFIDENCE
        return [found[kept].cpu().numpy() for found, kept in zip(boxes, is_person, strict=True)]


def key_frames(count: int, seconds: float) -> np.ndarray:
    """The few frames that the detector looks at, evenly spread."""
    looks = max(2, round(seconds / SECONDS_BETWEEN_LOOKS))
    return np.unique(((np.arange(looks) + 0.5) * count / looks).astype(int))


def follow_one(people: list[np.ndarray]) -> list[np.ndarray | None]:
    """One box for each key frame that has anybody.

    The person is the one who fills most of a frame, since a camera favours the speaker. From there
    they are followed by overlap, in both directions; after a cut, the largest is taken again.
    """
    chosen: list[np.ndarray | None] = [None] * len(people)
    largest = [area(boxes).max(initial=0) for boxes in people]
    start = int(np.argmax(largest))
    for frames in (range(start, len(people)), range(start, -1, -1)):
        last = None
        for at in (at for at in frames if len(people[at])):
            overlaps = np.zeros(1) if last is None else overlap(people[at], last)
            ranks = overlaps if overlaps.max() >= SAME_PERSON_OVERLAP else area(people[at])
            last = chosen[at] = people[at][ranks.argmax()]
    return chosen


def _load_detr(name: str) -> Any:
    """The published DETR names timm's ResNet-50, which needs torchvision. transformers' own has
    the same weights under other names."""
    config, renames = AutoConfig.from_pretrained(name), {}
    if getattr(config.backbone_config, "backbone", None) == "resnet50" and not config.dilation:
        config.backbone_config = ResNetConfig(out_indices=[4])
        parts = {"downsample.0": "shortcut.convolution", "downsample.1": "shortcut.normalization"}
        for at in range(3):
            parts[f"conv{at + 1}"] = f"layer.{at}.convolution"
            parts[f"bn{at + 1}"] = f"layer.{at}.normalization"
        old, new = r"backbone\.conv_encoder\.model", "backbone.model"
        renames = {
            rf"{old}\.layer{stage + 1}\.(\d+)\.{theirs}\.": (
                rf"{new}.encoder.stages.{stage}.layers.\1.{ours}."
            )
            for stage in range(4)
            for theirs, ours in parts.items()
        }
        renames[rf"{old}\.conv1\."] = f"{new}.embedder.embedder.convolution."
        renames[rf"{old}\.bn1\."] = f"{new}.embedder.embedder.normalization."
    model, report = AutoModelForObjectDetection.from_pretrained(
        name, config=config, key_mapping=renames, dtype=torch.float32, output_loading_info=True
    )
    if report["missing_keys"]:
        raise ValueError(f"it lacks weights such as {min(report['missing_keys'])}")
    return model
