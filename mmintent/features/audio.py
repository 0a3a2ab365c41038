"""Speech encoders of the wav2vec 2.0 and Whisper families, cut off after one of their layers."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import AutoFeatureExtractor, AutoModel

from mmintent.features.clips import SAMPLE_RATE, windows
from mmintent.features.encoder import Annotations, Encoded
from mmintent.features.settings import AudioSettings
from mmintent.runtime.devices import (
    best_device,
    encoding_precision,
    for_device,
    varying_length_attention,
)
from mmintent.runtime.packing import pack_linear_layers
from mmintent.runtime.pretrained import loading_pretrained, weights_digest

# The least that the first convolutions can take.
SHORTEST = SAMPLE_RATE // 10


class AudioEncoder:
    """Each clip goes through the convolutions alone, since they do not ignore padding."""

    group_size = 16
    decoder = "decode_audio"

    def __init__(self, settings: AudioSettings) -> None:
        with loading_pretrained(settings.model, "--audio"):
            model = AutoModel.from_pretrained(settings.model, dtype=torch.float32)
            self.extractor = AutoFeatureExtractor.from_pretrained(settings.model)
        self.settings, self.device = settings, best_device()
        self.is_whisper = model.config.model_type == "whisper"
        self.layers = model.encoder.layers = model.encoder.layers[: settings.layer]
        # Only pre-training uses it, and a checkpoint that lacks it gets a random one.
        model.masked_spec_embed = None
        self.model: Any = (model.encoder if self.is_whisper else model).eval()
        self.weights = weights_digest(self.model)
        pack_linear_layers(self.model.to(self.device))
        self.width: int = model.config.hidden_size

    def decoding_options(self, annotations: Annotations) -> tuple:
        return ()

    def encode(
        self, clips: Sequence[np.ndarray], annotations: Sequence[Annotations]
    ) -> list[Encoded]:
        return [(frames, "") for frames in self(clips)]

    @torch.inference_mode()
    def __call__(self, clips: Sequence[np.ndarray]) -> list[np.ndarray]:
        """For each clip's samples, (frames, width) in float16."""
        parts = list(map(windows, clips))
        flat = [window for of_clip in parts for window in of_clip]
        states: dict[int, Tensor] = {}
        for batch in self._batches([len(window) for window in flat]):
            inputs = [self._front_end(flat[at]) for at in batch]
            lengths = torch.tensor([len(steps) for steps in inputs], device=self.device)
            padded = nn.utils.rnn.pad_sequence(inputs, batch_first=True)
            mask = torch.arange(padded.shape[1], device=self.device) < lengths[:, None]
            with encoding_precision(), varying_length_attention():
                encoded = self._transformer(padded, mask).float()
            for at, steps, row in zip(batch, inputs, encoded, strict=True):
                states[at] = row[: len(steps)]
        in_order = (states[at] for at in range(len(flat)))
        joined = (torch.cat([next(in_order) for _ in of_clip]) for of_clip in parts)
        pooled = (F.avg_pool1d(s.T, self.settings.stride, ceil_mode=True).T for s in joined)
        return [frames.half().contiguous().cpu().numpy() for frames in pooled]

    def _batches(self, lengths: list[int]) -> Iterator[list[int]]:
        budget = for_device(self.device, cpu=800, gpu=16_000) * SAMPLE_RATE / 50
        order = sorted(range(len(lengths)), key=lambda at: -lengths[at])
        while order:
            size = max(1, int(budget / max(lengths[order[0]], SHORTEST)))
            yield order[:size]
            order = order[size:]

    def _front_end(self, samples: np.ndarray) -> Tensor:
        """(frames, width), fifty frames a second."""
        samples = np.pad(samples, (0, max(0, SHORTEST - len(samples))))
        given = self.extractor(
            samples, sampling_rate=SAMPLE_RATE, padding="longest", return_tensors="pt"
        )
        values = given[self.extractor.model_input_names[0]].to(self.device)
        if self.is_whisper:
            steps = F.gelu(self.model.conv2(F.gelu(self.model.conv1(values))))[0].T
            return steps + self.model.embed_positions.weight[: len(steps)]
        return self.model.feature_projection(self.model.feature_extractor(values).mT)[0][0]

    def _transformer(self, steps: Tensor, mask: Tensor) -> Tensor:
        if not self.is_whisper:
            with warnings.catch_warnings():
                # transformers' WavLM gives torch two masks of different types.
                warnings.filterwarnings("ignore", "Support for mismatched key_padding_mask")
                return self.model.encoder(steps, attention_mask=mask).last_hidden_state
        # The encoder's own `forward` insists on 30 s of padding, ten times a usual utterance.
        bias = torch.where(mask, 0.0, -torch.inf)[:, None, None, :]
        for layer in self.layers:
            steps = layer(steps, bias)
        return self.model.layer_norm(steps)
