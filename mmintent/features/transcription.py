"""Speech to text with Whisper, for clips that come without their words."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from transformers import AutoProcessor, WhisperForConditionalGeneration

from mmintent import workspace
from mmintent.console import progress
from mmintent.devices import best_device, loading_pretrained, quiet_transformers, weights_digest
from mmintent.features.clips import SAMPLE_RATE, BadClip, windows
from mmintent.features.settings import describe_model, located
from mmintent.features.workers import Decoders
from mmintent.store.features import clip_digest
from mmintent.text import clean_text

# Twice what fast speech needs. Without a limit, Whisper can repeat itself for a long time on noise.
TOKENS_A_SECOND = 12


class Transcriber:
    def __init__(self, name: str) -> None:
        name = located(name)
        describe_model(name, "--transcriber", ("whisper",))
        with loading_pretrained(name, "--transcriber"):
            model = WhisperForConditionalGeneration.from_pretrained(name, dtype=torch.float32)
            self.processor = AutoProcessor.from_pretrained(name)
        self.model: Any = model.to(best_device()).eval()
        self.decoders = Decoders()

    def __call__(self, paths: Sequence[str | None]) -> Iterator[str | BadClip]:
        decoded = self.decoders.map("decode_audio", [(path,) for path in paths])
        with progress("Transcribing", len(paths)) as advance:
            for done, samples in enumerate(decoded, start=1):
                yield samples if isinstance(samples, BadClip) else self._transcript(samples)
                advance(done)

    def remembering(self, paths: Sequence[str]) -> list[str | BadClip]:
        """As a call, but each transcript is kept in the workspace, so a long job resumes."""
        folder = workspace.home() / "cache" / f"transcripts-{weights_digest(self.model)}"
        kept = {path: folder / f"{clip_digest(path)}.txt" for path in paths}
        bad = {}
        with workspace.exclusive(folder, wait=True):
            waiting = [path for path, file in kept.items() if not file.exists()]
            for path, text in zip(waiting, self(waiting), strict=True):
                if isinstance(text, BadClip):
                    bad[path] = text
                else:
                    with workspace.replacing_file(kept[path]) as draft:
                        draft.write_text(text, encoding="utf-8")
        return [bad.get(path) or kept[path].read_text(encoding="utf-8") for path in paths]

    def _transcript(self, samples: np.ndarray) -> str | BadClip:
        text = clean_text(" ".join(map(self._words, windows(samples))))
        return text if any(map(str.isalnum, text)) else BadClip("wordless: no speech was heard")

    @torch.inference_mode()
    def _words(self, samples: np.ndarray) -> str:
        given = self.processor(samples, sampling_rate=SAMPLE_RATE, return_tensors="pt")
        limit = 12 + len(samples) * TOKENS_A_SECOND // SAMPLE_RATE
        with quiet_transformers():
            # Given the features, `generate` would encode them twice: once to name the language.
            encoded = self.model.get_encoder()(given.input_features.to(self.model.device))
            tokens = self.model.generate(encoder_outputs=encoded, max_new_tokens=limit)
            return self.processor.decode(tokens[0], skip_special_tokens=True)
