"""Adapters on a base that stays in 16 bits and is held once, and other savings of memory."""

import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoConfig, AutoModel, AutoModelForMaskedLM, pipeline

import mmintent
from mmintent import UserError
from mmintent.config import Text
from mmintent.files.recipes import load_recipe
from mmintent.inference.trained import TrainedModel
from mmintent.models.interface import Steps
from mmintent.models.registry import network_names
from mmintent.models.text_encoder import TextEncoder
from tests.sources import write_assist_set
from tests.test_training import assert_same_run
from tests.tiny_models import ARCHITECTURES, SMALL, save_tiny_encoder

TEXTS = ["red", "green blue one two three"]


@pytest.fixture
def adapted(quick):
    return quick | {"text.encoder": save_tiny_encoder(Path("base"), "llama"), "text.lora": 4}


def weights_of(run):
    return load_file(run.seed_folder(0) / "model.safetensors")


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_outputs_and_gradients_are_those_of_the_base_widened(architecture):
    narrow = TextEncoder.pretrained(Text(str(save_tiny_encoder("base", architecture)), lora=2))
    wide = narrow.copy().eval()
    wide.merge_adapters()
    assert narrow.model.get_input_embeddings().weight.dtype == torch.bfloat16
    assert {weights.dtype for weights in wide.parameters()} == {torch.float32}
    assert all(w.requires_grad == (".lora_" in name) for name, w in narrow.named_parameters())
    words, found = torch.randn(2, 5, 32, requires_grad=True), []
    for encoder in (narrow.eval(), wide):
        vectors = encoder(Steps.whole(words))[1]
        found.append([vectors, *torch.autograd.grad(vectors[:, 0].sum(), words)])
    torch.testing.assert_close(*found)


def test_the_backward_pass_keeps_no_wide_copy_of_the_base(adapted):
    encoder, kept = TextEncoder.pretrained(Text("base", lora=2)), []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: kept.append(t.shape) or t, lambda t: t):
        encoder(Steps.whole(torch.tensor([[5, 6, 7]])))
    assert kept and not {(32, 32), (32, 64), (64, 32)}.intersection(kept)


@pytest.mark.parametrize("method", network_names())
def test_each_method_trains_every_adapter_of_a_decoder_and_stores_no_base(mintrec, adapted, method):
    settings = {"train.epochs": 3, "model": SMALL.get(method, {})}
    settings |= {"text.gradient_checkpointing": True}
    run = mmintent.train(f"{method}/mintrec", adapted | settings | {"modalities": "text"})
    # These start at zero.
    assert all(w.any() for name, w in weights_of(run).items() if "lora_B" in name)
    of_encoder = [name for name in weights_of(run) if name.startswith("text.")]
    assert of_encoder and all(".lora_" in name for name in of_encoder)
    assert mmintent.evaluate(run)["seeds"] == run.metrics["seeds"]


def test_a_decoder_is_read_at_its_own_last_token_whatever_the_batch(mintrec, adapted):
    run = mmintent.train(
        "text/mintrec", adapted | {"train.epochs": 10, "train.lr": 1e-2}, seeds=[0, 1]
    )
    assert run.metrics["test"]["accuracy"] > 0.7
    first, second = (one.encoder for one in TrainedModel.load(run, [0, 1]).classifiers)
    assert first.uses_last and first.model.embed_tokens.weight is second.model.embed_tokens.weight
    assert not any(map(torch.equal, first.state_dict().values(), second.state_dict().values()))
    for text, together in zip(TEXTS, mmintent.predict(run, text=TEXTS), strict=True):
        assert mmintent.predict(run, text=text)[0].scores == pytest.approx(
            together.scores, abs=1e-5
        )


def test_a_run_refuses_another_base_and_takes_its_own_from_anywhere(mintrec, adapted):
    run = mmintent.train("text/mintrec", adapted, out="run")
    expected, config = mmintent.predict("run", text=TEXTS), Path("run/config.yaml")
    shutil.move("base", "moved")
    with pytest.raises(UserError, match="holds only adapters"):
        mmintent.predict("run", text=TEXTS)
    shutil.copytree("moved", "base")
    other = AutoModel.from_pretrained("base")
    other.norm.weight.data[0] = 2
    other.save_pretrained("base")
    with pytest.raises(UserError, match="other weights"):
        mmintent.predict("run", text=TEXTS)
    config.write_bytes(config.read_bytes().replace(run.config.text.encoder.encode(), b"moved"))
    assert mmintent.predict("run", text=TEXTS) == expected


def test_a_stopped_run_with_an_assist_stage_ends_the_same(mintrec, adapted, interrupt, home):
    settings = adapted | {"assist.data": write_assist_set(), "assist.lr": 1e-3}
    unbroken = mmintent.train("sdif-da/mintrec", settings, out="unbroken")
    interrupt(9)
    with pytest.raises(KeyboardInterrupt):
        mmintent.train("sdif-da/mintrec", settings, out="broken")
    saved = torch.load("broken/seed-0/checkpoint.pt")
    assert not any(
        "embed_tokens" in name for name in saved["model"] | saved["position"]["best_weights"]
    )
    assert_same_run(mmintent.train("sdif-da/mintrec", settings, out="broken"), unbroken)


@pytest.mark.parametrize(
    "saving", [{"train.accumulation": 3}, {"text.gradient_checkpointing": True}]
)
def test_saving_memory_does_not_change_what_is_learned(mintrec, adapted, saving):
    settings = adapted | {"model.dropout": 0, "train.mixed_precision": False, "train.epochs": 1}
    plain, thrifty = (mmintent.train("text/mintrec", settings | more) for more in ({}, saving))
    assert plain.folder != thrifty.folder
    torch.testing.assert_close(weights_of(plain), weights_of(thrifty), atol=1e-4, rtol=0)


def test_a_cloze_head_and_frozen_layers_go_with_adapters(mintrec, quick):
    config = AutoConfig.from_pretrained(save_tiny_encoder(Path("base")), num_hidden_layers=2)
    AutoModelForMaskedLM.from_config(config).save_pretrained("base")
    settings = {"text": {"encoder": "base", "lora": 2, "pooling": "cloze", "reuse_frozen": True}}
    run = mmintent.train("best/mintrec", quick | settings)
    assert {name.split(".layer.")[1][0] for name in weights_of(run) if "lora_" in name} == {"1"}
    assert mmintent.evaluate(run)["seeds"] == run.metrics["seeds"]


def test_an_encoder_with_adapters_becomes_a_folder_for_the_pipeline(mintrec, quick):
    run = mmintent.train("text/mintrec", quick | {"text.lora": 2, "text.pooling": "pooler"})
    mmintent.export(run, "model", format="transformers")
    [found] = pipeline("text-classification", "model")("red")
    assert found["score"] == pytest.approx(
        mmintent.predict(run, text="red")[0].scores[found["label"]], abs=1e-5
    )


def test_an_export_has_the_adapters_merged_in_and_needs_no_base(mintrec, adapted):
    run = mmintent.train("text/mintrec", adapted)
    expected = mmintent.predict(run, text=TEXTS)
    mmintent.export(run, "model", bits=32)
    shutil.rmtree("base")
    for ours, theirs in zip(mmintent.predict("model", text=TEXTS), expected, strict=True):
        assert ours.scores == pytest.approx(theirs.scores, abs=1e-4)


def test_turning_adapters_on_raises_the_recipes_rate_and_never_the_users():
    def rate(recipe, *overrides):
        return load_recipe(recipe, overrides).config.train.lr

    Path("mine.yaml").write_text("base: text/own\ntext.lora: 8", encoding="utf-8")
    assert (
        rate("text/own", "text.lora=8")
        == rate("mine.yaml")
        == rate("mine.yaml", "text.lora=4")
        == 2e-4
    )
    assert rate("text/own", "text.lora=8", "train.lr=1e-5") == 1e-5
    assert (rate("text/own", "text.lora=0"), rate("lora-8b/own", "text.lora=4")) == (2e-5, 1e-4)
