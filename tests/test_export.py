"""An exported model answers as its run does, wherever it is."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from transformers import AutoConfig, AutoModel, AutoModelForMaskedLM, pipeline

import mmintent
from mmintent import UserError
from mmintent.exporting import checking
from mmintent.exporting.eight_bits import round_weights
from mmintent.models.registry import network_names
from mmintent.runtime import workspace
from tests.own_rows import prepare
from tests.reviewing import prepare_shop, shop_rows
from tests.sources import write_mosi
from tests.tiny_models import SMALL, save_tiny_encoder

ROOT = Path(__file__).parents[1]
TEXTS = ["red red", "BLUE BLUE ONE", "a [SEP] green", "z", "green " * 200]


def assert_same(run, model, tolerance=1e-4, **asked):
    expected, found = (mmintent.predict(one, **asked) for one in (run, model))
    for theirs, ours in zip(expected, found, strict=True):
        assert ours.scores == pytest.approx(theirs.scores, abs=tolerance)
        assert (ours.out_of_scope, ours.notes) == (theirs.out_of_scope, theirs.notes)
        assert ours.label == (
            theirs.label if theirs.scores else pytest.approx(theirs.label, abs=1e-4)
        )
    return found


def save_variant(folder, kind=AutoModel, architecture="bert", **sizes):
    config = AutoConfig.from_pretrained(save_tiny_encoder(Path(folder), architecture), **sizes)
    kind.from_config(config).save_pretrained(folder)
    return folder


def test_a_model_stands_alone_and_imports_no_torch(quick, cli, home):
    prepare_shop()
    mmintent.train("text/own", quick, seeds=[0, 1], out="run")
    shutil.rmtree(home)
    said = cli("export", "run", "--out", "model").stdout
    assert "on 15 validation rows: the run's label for 100.0%" in said
    assert {one.out_of_scope for one in assert_same("run", "model", text=TEXTS)} == {True, False}
    assert not any(str(ROOT).encode() in path.read_bytes() for path in Path("model").iterdir())
    program = (
        "import sys, mmintent; mmintent.predict('model', 't.csv', out='out.csv');"
        "sys.exit(bool({'torch', 'transformers', 'scipy', 'datasets'} & sys.modules.keys()))"
    )
    subprocess.run([sys.executable, "-c", program], check=True)

    mmintent.export("run", "model", ensemble=True)
    [together] = mmintent.predict("run", text="red", ensemble=True)
    assert mmintent.predict("model", text="red")[0].scores == pytest.approx(
        together.scores, abs=1e-4
    )
    Path("model/notes.txt").touch()
    with pytest.raises(UserError, match="more than an earlier export"):
        mmintent.export("run", "model")
    Path("model/model.onnx").write_bytes(b"half")
    with pytest.raises(UserError, match="damaged"):
        mmintent.predict("model", text="red")
    Path("model/model.json").write_text('{"format_version": 2}', encoding="utf-8")
    with pytest.raises(UserError, match="Upgrade mmintent"):
        mmintent.predict("model", text="red")


def test_cloze_context_a_kernel_and_declining_are_as_in_the_run(quick):
    rows = [[*row, n // 5, n, f"s{n % 2}"] for n, row in enumerate(shop_rows())]
    rows = [
        [row[0], f"gold {n}", "oos", *row[3:]] if n % 7 == 0 else row for n, row in enumerate(rows)
    ]
    prepare(rows, ("id", "text", "label", "split", "dialogue_id", "turn", "speaker"))
    quick |= {"text.encoder": save_variant("masked", AutoModelForMaskedLM), "text.pooling": "cloze"}
    mmintent.train("text/own", quick | {"text.context": 2, "model.head": "cosine"}, out="run")
    mmintent.export("run", "model")
    assert_same("run", "model", text=TEXTS, context=["BLUE", "one two"])
    assert "oos" in {
        one.label for one in assert_same("run", "model", tolerance=1e-3, clips="t.csv")
    }


@pytest.mark.parametrize("method", sorted(set(network_names()) - {"text"}))
def test_every_method_exports_with_its_media(method, prepared, home, quick):
    shutil.copytree(prepared, home)
    settings = quick | {"modalities": "text,audio,video", "model": SMALL.get(method, {})}
    mmintent.train(f"{method}/sample", settings | {"train.epochs": 1}, out="run")
    mmintent.export("run", "model")
    assert_same("run", "model", 1e-4, clips=workspace.BUNDLED / "sample/clips/s180.webm", text="hi")


def test_scores_export_too(tmp_path, quick):
    mmintent.prepare("mosi", write_mosi(tmp_path / "in"))
    assert (
        "MAE" in mmintent.export(mmintent.train("text/mosi", quick, out="run"), "model").account[0]
    )
    assert_same("run", "model", text=TEXTS)


def test_eight_bits_are_kept_only_without_loss_and_a_batch_changes_nothing(quick, monkeypatch):
    prepare_shop()
    wide = save_variant("wide", hidden_size=320, intermediate_size=640, vocab_size=400)
    mmintent.train("text/own", quick | {"text.encoder": wide, "train.lr": 3e-4}, out="run")
    small = mmintent.export("run", "small")
    assert small.bits == 8 and "In 8 bits" in Path("small/README.md").read_text(encoding="utf-8")
    texts = [row[1][: 4 + n % 20] for n, row in enumerate(shop_rows())]
    predictor = mmintent.Predictor("small")
    for text, together, exact in zip(
        texts, predictor(text=texts), mmintent.predict("run", text=texts), strict=True
    ):
        assert predictor(text=text)[0].scores == pytest.approx(together.scores, abs=2e-3)
        assert together.scores == pytest.approx(exact.scores, abs=0.03)
    monkeypatch.setattr(checking, "MOST_MEAN_DIFFERENCE", 0)
    large = mmintent.export("run", "large")
    assert large.bits == 32 and large.megabytes > 2 * small.megabytes


@given(arrays(np.float32, (9, 4), elements=st.floats(-8, 8, width=32)))
def test_rounded_weights_cannot_overflow_a_cpu_without_vnni(weights):
    levels, scales = round_weights(weights)
    assert 255 * np.abs(levels[1:].astype(int) + levels[:-1]).max() < 2**15
    assert (np.abs(levels * scales - weights) <= 0.501 * scales).all()


def test_a_graph_that_differs_from_the_run_is_not_written(quick, monkeypatch):
    prepare_shop()
    mmintent.train("text/own", quick, out="run")
    monkeypatch.setattr(
        "mmintent.exporting.graph._Average.forward", lambda _, x: x[0][:, :3] * x[1][:, :3] * 1.0
    )
    with pytest.raises(UserError, match="differs from the run"):
        mmintent.export("run", "model")
    assert not Path("model").exists()


@pytest.mark.parametrize(
    ("architecture", "pooling"), [("bert", "pooler"), ("roberta", "pooler"), ("bert", "mean")]
)
def test_a_plain_classifier_opens_in_a_pipeline(quick, architecture, pooling):
    prepare_shop()
    quick |= {
        "text.encoder": save_variant("encoder", architecture=architecture),
        "text.pooling": pooling,
    }
    mmintent.export(mmintent.train("text/own", quick, out="run"), "model", format="transformers")
    options = {"top_k": None, "truncation": True, "trust_remote_code": pooling == "mean"}
    answers = pipeline("text-classification", "model", **options)(TEXTS, batch_size=2)
    for answer, expected in zip(answers, mmintent.predict("run", text=TEXTS), strict=True):
        assert {one["label"]: one["score"] for one in answer} == pytest.approx(
            expected.scores, abs=1e-4
        )


def test_what_cannot_be_exported_is_explained(mintrec, quick):
    quick["train.epochs"] = 1
    with pytest.raises(UserError, match="imported audio"):
        mmintent.export(
            mmintent.train("best/mintrec", quick | {"modalities": "text,audio"}), "model"
        )
    with pytest.raises(UserError, match="no plain text classifier"):
        run = mmintent.train("text/mintrec", quick | {"model.head": "cosine"})
        mmintent.export(run, "model", format="transformers")
    with pytest.raises(UserError, match="is no run"):
        mmintent.export("mintrec", "model", bits=8)


def test_the_manuals_lines_need_only_onnxruntime_and_tokenizers(quick):
    prepare_shop()
    quick |= {"text.encoder": save_variant("masked", AutoModelForMaskedLM), "text.pooling": "cloze"}
    mmintent.export(mmintent.train("text/own", quick, out="run"), "models/calls")
    page = (ROOT / "docs" / "prediction.md").read_text(encoding="utf-8")
    [lines] = [
        block
        for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL)
        if "onnxruntime" in block
    ]
    ending = "import sys; assert not {'mmintent', 'torch'} & sys.modules.keys()\n"
    ending += f"print(json.dumps([classify(text) for text in {TEXTS}]))"
    output = subprocess.check_output([sys.executable, "-c", lines + ending]).splitlines()[-1]
    for found, expected in zip(
        json.loads(output), mmintent.predict("run", text=TEXTS), strict=True
    ):
        assert found == [
            expected.label,
            pytest.approx(expected.scores[expected.label], abs=1e-4),
            expected.out_of_scope,
        ]
