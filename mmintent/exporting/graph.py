"""Writes torch methods as one ONNX graph, and their tokenizer as one file."""

import logging
import warnings
from pathlib import Path
from typing import Any

import onnx
import torch
from tokenizers import Tokenizer, processors
from torch import Tensor, nn

from mmintent.errors import UserError
from mmintent.models import cloze
from mmintent.models.interface import Batch, Method, Steps
from mmintent.models.text_encoder import TextEncoder
from mmintent.runtime.packing import unpack_linear_layers


class _Average(nn.Module):
    """The mean logits of some seeds, from plain tensors."""

    def __init__(self, models: list[Method]) -> None:
        super().__init__()
        self.models, self.media = nn.ModuleList(models), list(models[0].problem.widths)

    def forward(self, inputs: list[Tensor]) -> Tensor:
        tokens, *frames = (
            Steps(values, mask > 0) for values, mask in zip(inputs[::2], inputs[1::2], strict=True)
        )
        batch = Batch(tokens, dict(zip(self.media, frames, strict=True)))
        logits = [model.forward(model.scaled(batch)).logits for model in self.models]  # type: ignore[operator]
        return logits[0] if len(logits) == 1 else torch.stack(logits).mean(0)


def to_graph(models: list[Method]) -> onnx.ModelProto:
    """Any number of rows, tokens and frames fits it."""
    whole = _Average(models).cpu().eval().requires_grad_(False)
    unpack_linear_layers(whole)
    # Sizes that differ from each other and from 1, since the tracer would take those for rules.
    examples = {"input_ids": torch.full((3, 7), 5)}
    for frames, (name, width) in enumerate(models[0].problem.widths.items(), start=9):
        examples[name] = torch.ones(3, frames, width)
    names, inputs, shapes = [], [], []
    for name, values in examples.items():
        mask = torch.ones(values.shape[:2], dtype=torch.int64)
        mask[0, -2:] = 0
        names += [name, "attention_mask" if name == "input_ids" else f"{name}_mask"]
        inputs += [values, mask]
        shapes += [{0: "rows", 1: "tokens" if name == "input_ids" else f"{name}_frames"}] * 2
    for chatty in ("torch.onnx", "onnxscript"):
        logging.getLogger(chatty).setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                whole,
                (inputs,),
                input_names=names,
                output_names=["logits"],
                dynamic_shapes=(shapes,),
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().splitlines()[0]
        raise UserError(
            f"This model cannot be written as ONNX: {cause}\nThe run itself can be served."
        ) from None
    assert program is not None
    graph = program.model_proto
    # The exporter notes each node's source line, with the paths of this machine.
    body = graph.graph
    parts: list[Any] = [graph, body, *body.node, *body.value_info, *body.input, *body.output]
    for part in parts:
        part.ClearField("metadata_props")
    return graph


def save_graph(graph: onnx.ModelProto, path: Path) -> None:
    """The weights lie in a file beside it, which is mapped and so loads at once, at any size."""
    onnx.save(graph, path, save_as_external_data=True, location=f"{path.name}.data")


def whole_tokenizer(encoder: TextEncoder) -> Tokenizer:
    """One that by itself cuts, pads and, for the cloze reading, puts in the mask."""
    source = encoder.tokenizer
    if not hasattr(source, "backend_tokenizer"):
        raise UserError(
            "This encoder's tokenizer runs only in transformers. The run itself can be served."
        )
    tokenizer = Tokenizer.from_str(source.backend_tokenizer.to_str())
    tokenizer.enable_truncation(encoder.max_tokens, direction=source.truncation_side)
    pad_id = encoder.reader.reading.pad_id
    tokenizer.enable_padding(pad_id=pad_id, pad_token=tokenizer.id_to_token(pad_id))
    if encoder.is_cloze:
        ids = source("")["input_ids"]
        ids.insert(cloze.MASK_POSITION, source.mask_token_id)
        names = list(map(tokenizer.id_to_token, ids))
        template = [*names[: cloze.MASK_POSITION + 1], "$A", *names[cloze.MASK_POSITION + 1 :]]
        tokenizer.post_processor = processors.TemplateProcessing(
            single=template, special_tokens=list(zip(names, ids, strict=True))
        )
    return tokenizer
