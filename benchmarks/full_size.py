"""Full-size models with random weights, and rows shaped like MIntRec's. Nothing is downloaded."""

import re

import numpy as np
import torch
from transformers import BertConfig, BertModel, BertTokenizer

from benchmarks.measure import SHARED
from mmintent.batches.utterances import Track
from mmintent.config import Config
from mmintent.corpora.readers.mintrec import LABELS
from mmintent.corpora.readers.sample import TABLE
from mmintent.files.recipes import load_recipe
from mmintent.files.tables import read_table
from mmintent.models.examples import Examples
from mmintent.models.interface import Method, Problem
from mmintent.models.neural import build_model
from mmintent.models.registry import resolve_method
from mmintent.models.text_encoder import TextEncoder

MEAN_SECONDS = 2.4
WIDTHS = {"audio": 768, "video": 256}
FRAMES_A_SECOND = {"audio": 50, "video": 24}


def full_size_model(method: str, **train: object) -> tuple[Config, Method]:
    config = resolve_method(load_recipe(f"{method}/mintrec", {"train": train}).config)
    torch.manual_seed(0)
    bert = BertModel(BertConfig(architectures=["BertForMaskedLM"]))
    tokenizer = BertTokenizer(model_max_length=512)
    encoder = TextEncoder(bert, tokenizer, config.text)
    widths = {name: WIDTHS[name] for name in config.media}
    return config, build_model(config, encoder, Problem(LABELS, widths))


def token_ids(text: str) -> list[int]:
    """About as many as BERT's tokenizer makes: one for each word and mark, and two more."""
    return [101, *(1000 + sum(t.encode()) for t in re.findall(r"\w+|\S", text)[:28]), 102]


def rows_like_mintrec(config: Config, split: str, count: int) -> Examples:
    """The real text where it is at hand, else the sample's. A clip is as long as its text."""
    table = SHARED / "mintrec" / f"{split}.tsv"
    records = read_table(table if table.exists() else TABLE, {"text": ["text"]})
    generator = np.random.default_rng(0)
    words = np.array([len(record["text"].split()) for record in records])
    chosen = np.resize(generator.permutation(len(records)), count)
    seconds = MEAN_SECONDS * words[chosen] / words.mean() * generator.uniform(0.7, 1.3, count)
    media = {
        name: Track.of(
            [
                generator.standard_normal((int(n), WIDTHS[name]), np.float32).astype(np.float16)
                for n in np.ceil(seconds * FRAMES_A_SECOND[name])
            ],
            settings.max_frames,
        )
        for name, settings in config.media.items()
    }
    tokens = [np.array(token_ids(records[at]["text"])) for at in chosen]
    return Examples(tokens, 0, generator.integers(len(LABELS.names), size=count), media)
