import re
from dataclasses import replace

import pytest
import torch
from transformers import AutoConfig, AutoModel, AutoTokenizer, BertConfig, BertModel

from mmintent.config import Config, Text
from mmintent.models.interface import Batch, Problem, Steps
from mmintent.models.neural import build_model
from mmintent.models.registry import network_names, resolve_method
from mmintent.models.text_encoder import TextEncoder
from mmintent.schema import Labels
from tests.tiny_models import ARCHITECTURES, save_tiny_encoder

WIDTHS = {"audio": 12, "video": 8}
SUBSETS = [("text",), ("text", "audio"), ("text", "video"), ("text", "audio", "video")]
LENGTHS = {"text": [7, 3, 5], "audio": [2, 9, 1], "video": [4, 1, 6]}


def build(method, encoder, modalities=SUBSETS[-1], **settings):
    config = resolve_method(Config(method, "any", modalities, model=settings))
    problem = Problem(Labels(("red", "green", "blue gold")), {m: WIDTHS[m] for m in config.media})
    torch.manual_seed(0)
    return build_model(config, TextEncoder.pretrained(Text(str(encoder))), problem)


def make_batch(model):
    """The padding is noise, so that any leak of it shows."""
    generator = torch.Generator().manual_seed(0)
    masks = {m: torch.arange(max(n)) < torch.tensor(n)[:, None] for m, n in LENGTHS.items()}
    tokens = Steps(torch.randint(5, 16, masks["text"].shape, generator=generator), masks["text"])
    media = {
        name: Steps(torch.randn(*masks[name].shape, width, generator=generator), masks[name])
        for name, width in model.problem.widths.items()
    }
    return Batch(tokens, media, torch.tensor([0, 1, 2]))


def alone(batch, row):
    def trim(steps):
        return Steps(*(part[row, steps.mask[row]][None] for part in steps))

    media = {name: trim(steps) for name, steps in batch.media.items()}
    return Batch(trim(batch.tokens), media, batch.targets[row : row + 1])


def assert_independent_of_batch(model):
    batch = make_batch(model.eval())
    singly = torch.cat([model(alone(batch, row)).logits for row in range(3)])
    torch.testing.assert_close(model(batch).logits, singly, atol=1e-5, rtol=1e-4)


def untrained_parameters(model):
    batch = make_batch(model.train())
    output = model(batch)
    (model.problem.loss(output.logits, batch.targets) + sum(output.losses.values())).backward()
    trainable = [(name, p) for name, p in model.named_parameters() if p.requires_grad]
    return [name for name, p in trainable if p.grad is None or not p.grad.any()]


@pytest.mark.parametrize("modalities", SUBSETS)
@pytest.mark.parametrize("method", network_names())
class TestEveryMethod:
    def test_logits_are_the_same_alone_and_in_a_batch(self, method, modalities, encoder):
        assert_independent_of_batch(build(method, encoder, modalities))

    def test_every_trainable_parameter_gets_a_gradient(self, method, modalities, encoder):
        assert untrained_parameters(build(method, encoder, modalities)) == []

    def test_logits_do_not_depend_on_the_labels(self, method, modalities, encoder):
        model = build(method, encoder, modalities).train()
        batch, logits = make_batch(model), []
        for targets in (batch.targets, batch.targets.roll(1)):
            torch.manual_seed(1)
            logits.append(model(replace(batch, targets=targets)).logits)
        torch.testing.assert_close(*logits)

    def test_a_batch_of_one_has_finite_losses(self, method, modalities, encoder):
        model = build(method, encoder, modalities).train()
        output = model(alone(make_batch(model), 2))
        assert all(value.isfinite().all() for value in (output.logits, *output.losses.values()))


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_any_text_encoder_works(tmp_path, architecture):
    folder = save_tiny_encoder(tmp_path / "encoder", architecture)
    for method in network_names():
        assert_independent_of_batch(build(method, folder))


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_the_lowest_layers_and_the_embeddings_can_be_frozen(encoder, architecture):
    config = AutoConfig.for_model(architecture, vocab_size=20, **ARCHITECTURES[architecture])
    config.num_hidden_layers = 4
    settings = Text(pooling="mean", frozen_share=0.6)
    text = TextEncoder(
        AutoModel.from_config(config), AutoTokenizer.from_pretrained(encoder), settings
    )
    trained = [name for name, weights in text.named_parameters() if weights.requires_grad]
    assert {found[1] for name in trained if (found := re.search(r"\.(\d)\.", name))} == {"2", "3"}
    assert not text.model.get_input_embeddings().weight.requires_grad


def test_a_special_token_in_a_text_stays_text(encoder):
    text = TextEncoder.pretrained(Text(str(encoder), max_tokens=8))
    texts = ["a [SEP]", "one " * 6, "one " * 7]
    assert text.reader.tokens(texts)[0].count(text.tokenizer.sep_token_id) == 1
    assert text.reader.are_cut(texts) == [False, False, True]


def test_sdif_da_has_the_published_number_of_parameters(encoder):
    tokenizer = AutoTokenizer.from_pretrained(encoder)
    problem = Problem(Labels(tuple("abcdefghijklmnopqrst")), {"audio": 768, "video": 256})
    with torch.device("meta"):
        text = TextEncoder(
            BertModel(BertConfig(architectures=["BertForMaskedLM"])), tokenizer, Text()
        )
        model = build_model(Config("sdif-da", "mintrec"), text, problem)
    assert text.uses_pooler
    assert round(sum(p.numel() for p in model.parameters()) / 1e6, 1) == 140.6


@pytest.mark.parametrize(
    ("layers", "vectors"), [("1", 3), ("2", 2), ("3", 1), ("2,3", 3), ("1,2", 5), ("1,2,3", 6)]
)
def test_sdif_da_takes_any_subset_of_its_shallow_layers(encoder, layers, vectors):
    model = build("sdif-da", encoder, shallow_layers=layers)
    assert model.shallow_interaction(make_batch(model)).shape == (3, vectors, 32)
    # Attention over a single vector has nothing to choose between.
    assert all("query" in name and vectors == 1 for name in untrained_parameters(model))


def test_sdif_da_without_deep_interaction(encoder):
    vectors = torch.randn(2, 6, 32)
    assert build("sdif-da", encoder, deep_layers=0).deep_interaction(vectors) is vectors
