"""Speech to text with Whisper, for clips that come without their words."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from transformers import AutoProcessor, WhisperForConditionalGeneration

from mmintent.features.clips import SAMPLE_RATE, BadClip, windows
from mmintent.features.settings import describe_model
from mmintent.features.workers import Decoders
from mmintent.files import atomic
from mmintent.language.text import clean_text
from mmintent.runtime import workspace
from mmintent.runtime.console import progress
from mmintent.runtime.devices import best_device, enough_memory
from mmintent.runtime.pretrained import (
    loading_pretrained,
    quiet_transformers,
    resolve_model_path,
    weights_digest,
)
from mmintent.store.features import clip_digest

# Twice what fast speech needs. Without a limit, Whisper can repeat itself for a long time on noise.
TOKENS_A_SECOND = 12
# Whisper makes up words for noise, but also says how likely it is that nobody speaks. For the tiny
# and base models, that was over 0.73 on noise, hum and clicks, and under 0.67 on single words.
NO_SPEECH = 0.7
# Raised with any change to decoding or transcribing, so that kept transcripts are made again.
REVISION = 2


class Transcriber:
    def __init__(self, name: str) -> None:
        name = resolve_model_path(name)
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

    def transcribe_with_cache(self, paths: Sequence[str]) -> list[str | BadClip]:
        """As a call, but each transcript is kept in the workspace, so a long job resumes."""
        folder = workspace.home() / "cache" / f"transcripts-{REVISION}-{weights_digest(self.model)}"
        kept = {path: folder / f"{clip_digest(path)}.txt" for path in paths}
        bad = {}
        with atomic.exclusive(folder, wait=True):
            waiting = [path for path, file in kept.items() if not file.exists()]
            for path, text in zip(waiting, self(waiting), strict=True):
                if isinstance(text, BadClip):
                    bad[path] = text
                else:
                    with atomic.replacing_file(kept[path]) as draft:
                        draft.write_text(text, encoding="utf-8")
        return [bad.get(path) or kept[path].read_text(encoding="utf-8") for path in paths]

    @enough_memory("Stop other programs that use it, or give --transcriber a smaller model")
    def _transcript(self, samples: np.ndarray) -> str | BadClip:
        text = clean_text(" ".join(map(self._words, windows(samples))))
        return text if any(map(str.isalnum, text)) else BadClip("wordless: no speech was heard")

    @torch.inference_mode()
    def _words(self, samples: np.ndarray) -> str:
        limit = 12 + len(samples) * TOKENS_A_SECOND // SAMPLE_RATE
        # Faint speech can pass for none, so it is heard again at full volume.
        for gain in (1, 1 / np.abs(samples).max(initial=1e-6)):
            given = self.processor(gain * samples, sampling_rate=SAMPLE_RATE, return_tensors="pt")
            # Given the features, `generate` would encode them twice: once to name the language.
            encoded = self.model.get_encoder()(given.input_features.to(self.model.device))
            if self._no_speech_probability(encoded) < NO_SPEECH:
                with quiet_transformers():
                    tokens = self.model.generate(encoder_outputs=encoded, max_new_tokens=limit)
                    return self.processor.decode(tokens[0], skip_special_tokens=True)
        return ""

    def _no_speech_probability(self, encoded: Any) -> float:
        settings = self.model.generation_config
        start = torch.tensor([[settings.decoder_start_token_id]], device=self.model.device)
        logits = self.model(encoder_outputs=encoded, decoder_input_ids=start).logits[0, 0]
        # The token's name differs between releases of Whisper, and its place does not.
        return float(logits.softmax(-1)[settings.no_timestamps_token_id - 1])
