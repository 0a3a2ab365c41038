"""Seeds share a run only if the same code, settings and inputs made them."""

import json

import pytest

import mmintent
from mmintent import UserError
from mmintent.models.methods import text


@pytest.mark.parametrize(
    "name",
    ["mmintent.training.identity.TRAINING_REVISION", "mmintent.models.methods.text.REVISION"],
)
def test_a_new_revision_starts_another_run(mintrec, quick, monkeypatch, name):
    first = mmintent.train("text/mintrec", quick)
    monkeypatch.setattr(name, 99, raising=False)
    with pytest.raises(UserError, match="differs in the code's revision"):
        mmintent.train("text/mintrec", quick, seeds=[1], out=first.folder)
    assert list(mmintent.train("text/mintrec", quick, seeds=[1]).metrics["seeds"]) == ["1"]


def test_a_method_that_was_edited_with_no_new_revision_is_caught(mintrec, quick, monkeypatch):
    mmintent.train("text/mintrec", quick)
    forward = text.Model.forward

    def sharper(self, batch):
        output = forward(self, batch)
        output.logits.mul_(3)
        return output

    monkeypatch.setattr(text.Model, "forward", sharper)
    with pytest.raises(UserError, match="how the code runs seed 0"):
        mmintent.train("text/mintrec", quick, seeds=[1])


def test_a_run_from_before_a_setting_existed_takes_more_seeds_at_its_default(mintrec, quick):
    first = mmintent.train("text/mintrec", quick)
    path = first.folder / "run.json"
    stored = json.loads(path.read_bytes())
    del stored["identity"]["train.sort_window"], stored["identity"]["model.dropout"]
    path.write_text(json.dumps(stored), encoding="utf-8")
    with pytest.raises(UserError, match=r"differs in train\.sort_window"):
        mmintent.train("text/mintrec", quick | {"train.sort_window": 2}, out=first.folder)
    more = mmintent.train("text/mintrec", quick, seeds=[1])
    assert (more.folder, list(more.metrics["seeds"])) == (first.folder, ["0", "1"])
