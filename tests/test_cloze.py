import numpy as np
import pytest
import torch
from transformers import AutoConfig, AutoModelForMaskedLM, AutoTokenizer

import mmintent
from mmintent.batches.utterances import Utterances
from mmintent.config import Config, Text
from mmintent.models.examples import Examples
from mmintent.models.interface import Problem
from mmintent.models.neural import build_model
from mmintent.models.text_encoder import TextEncoder
from mmintent.schema import Labels
from tests.test_models import untrained_parameters
from tests.tiny_models import ARCHITECTURES

TOKENS = {"pad_token_id": 0, **{f"{name}_token_id": 2 for name in ("bos", "eos", "cls", "sep")}}
MASK_FILLERS = {name: ARCHITECTURES[name] for name in ("bert", "roberta", "distilbert")} | {
    "albert": ARCHITECTURES["bert"] | {"embedding_size": 16},
    "modernbert": ARCHITECTURES["bert"] | TOKENS,
}


@pytest.fixture(params=MASK_FILLERS)
def filler(request, encoder, tmp_path):
    tokenizer = AutoTokenizer.from_pretrained(encoder)
    sizes = MASK_FILLERS[request.param] | {"initializer_range": 0.2}
    config = AutoConfig.for_model(request.param, vocab_size=len(tokenizer), **sizes)
    torch.manual_seed(0)
    for part in (tokenizer, AutoModelForMaskedLM.from_config(config)):
        part.save_pretrained(tmp_path / "filler")
    return str(tmp_path / "filler")


def test_the_head_starts_as_the_language_models_own_choice_among_the_labels(filler):
    text = TextEncoder.pretrained(Text(filler, pooling="cloze"))
    labels = Labels(("Red", "green", "BLUE", "UNK"), out_of_scope="UNK")
    model = build_model(Config("text", "any"), text, Problem(labels, {})).eval()
    texts = ["one two", "three six", "five five"]
    batch = Examples.of(Utterances(texts), text).batch(np.arange(3), torch.device("cpu"))
    model.start_from(batch.tokens)

    given = text.tokenizer([f"[MASK]: {words}" for words in texts], return_tensors="pt")
    words = text.tokenizer.convert_tokens_to_ids(["red", "green", "blue"])
    theirs = AutoModelForMaskedLM.from_pretrained(filler)(given["input_ids"]).logits[:, 1, words]
    theirs = theirs - theirs.mean(0)
    expected = theirs - theirs.mean(1, keepdim=True)
    assert expected.abs().max() > 0.01
    torch.testing.assert_close(model(batch).logits, expected, atol=1e-4, rtol=0)
    assert untrained_parameters(model) == []


def test_a_cloze_run_reloads_and_keeps_to_its_length(filler, mintrec, quick):
    settings = {
        "text": {"encoder": filler, "pooling": "cloze", "max_tokens": 12},
        "train.epochs": 1,
    }
    run = mmintent.train("best/mintrec", quick | settings)
    assert mmintent.evaluate(run)["test"] == run.metrics["test"]
    reader, texts = TextEncoder.pretrained(run.config.text).reader, ["[MASK]", "one " * 9]
    short, long = reader.tokens(texts)
    assert (short.count(4), len(long), reader.are_cut(texts)) == (1, 12, [False, True])


def test_an_encoder_that_never_filled_masks_gives_its_mean(encoder):
    cloze, mean = (TextEncoder.pretrained(Text(str(encoder), pooling=p)) for p in ("cloze", "mean"))
    batch = Examples.of(Utterances(["one two"]), cloze).batch(np.arange(1), torch.device("cpu"))
    assert cloze.reader.tokens(["one two"]) == mean.reader.tokens(["one two"])
    torch.testing.assert_close(cloze(batch.tokens)[1], mean(batch.tokens)[1])
