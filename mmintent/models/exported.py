"""An exported model as a classifier. It needs ONNX Runtime and tokenizers, and no torch."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mmintent.batches.utterances import Utterances, padded
from mmintent.errors import UserError
from mmintent.language.tokens import Reader, Reading
from mmintent.store.model import GRAPH, TOKENIZER

# With more in a batch, a layer's outputs no longer fit in a core's cache.
BATCH_TOKENS, BATCH_ROWS_WITH_MEDIA = 512, 8
# What starting another batch costs, in tokens. Less padding than that is the cheaper.
TOKENS_FOR_A_BATCH = 12
# This fused operator takes three times as long as the two that it replaces.
SLOWER_WHEN_FUSED = ["SkipLayerNormFusion"]


class ExportedClassifier:
    def __init__(self, folder: Path, reading: Reading) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        options = onnxruntime.SessionOptions()
        # Between two requests, a spinning thread would take a core from whoever reads them.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        try:
            self._session = onnxruntime.InferenceSession(
                folder / GRAPH,
                options,
                providers=["CPUExecutionProvider"],
                disabled_optimizers=SLOWER_WHEN_FUSED,
            )
            self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
        except Exception as error:  # Neither library has one kind of error for a bad file.
            raise UserError(f"{folder} is damaged, or was not copied whole: {error}") from None
        self._tokenizer.encode_special_tokens = True
        self._tokenizer.no_padding()
        self._cut_side = (self._tokenizer.truncation or {}).get("direction", "right")
        self._inputs = {one.name for one in self._session.get_inputs()}
        self.reader = Reader(reading, self._encode)

    def logits(self, utterances: Utterances) -> np.ndarray:
        order, parts = [], []
        for rows, inputs in self.batches(utterances):
            order += rows
            parts += self._session.run(None, inputs)
        return np.concatenate(parts)[np.argsort(order)]

    def batches(self, utterances: Utterances) -> Iterator[tuple[list[int], dict[str, np.ndarray]]]:
        """Rows of like lengths, by their places, with the graph's inputs for them."""
        tokens = self.reader.tokens(utterances.texts, utterances.contexts)
        most_rows = BATCH_ROWS_WITH_MEDIA if utterances.media else BATCH_TOKENS
        for rows in _alike_in_length(list(map(len, tokens)), most_rows):
            ids, mask = padded(
                [np.array(tokens[at], np.int64) for at in rows], self.reader.reading.pad_id
            )
            inputs = {"input_ids": ids, "attention_mask": mask.astype(np.int64)}
            for name, track in utterances.media.items():
                frames, mask = padded([track.frames[at] for at in rows], 0)
                inputs |= {name: frames.astype(np.float32), f"{name}_mask": mask.astype(np.int64)}
            yield rows, {name: inputs[name] for name in self._inputs}

    def _encode(self, texts: list[str], limit: int, is_whole: bool) -> list[list[int]]:
        self._tokenizer.enable_truncation(limit, direction=self._cut_side)
        return [
            one.ids for one in self._tokenizer.encode_batch_fast(texts, add_special_tokens=is_whole)
        ]


def _alike_in_length(lengths: list[int], most_rows: int) -> Iterator[list[int]]:
    rows: list[int] = []
    padding = 0
    for at in sorted(range(len(lengths)), key=lengths.__getitem__):
        padding += len(rows) * (lengths[at] - lengths[rows[-1]]) if rows else 0
        is_full = len(rows) == most_rows or len(rows) * lengths[at] >= BATCH_TOKENS
        if is_full or padding > TOKENS_FOR_A_BATCH:
            yield rows
            rows, padding = [], 0
        rows.append(at)
    yield rows
