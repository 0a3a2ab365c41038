import pytest

import mmintent
from mmintent import UserError
from mmintent.files.recipes import load_recipe
from mmintent.training import loop
from mmintent.training.plan import make_plan
from tests.sources import MINTREC_COLUMNS, write_assist_set, write_table


def test_a_kept_assist_head_already_knows_the_labels(mintrec, quick):
    settings = {"assist": {"data": write_assist_set(), "lr": 3e-3, "epochs": 8}, "train.lr": 1e-9}
    runs = [
        mmintent.train("text/mintrec", quick | settings | {"assist.keep_head": k}) for k in (1, 0)
    ]
    assert runs[0].metrics["test"]["accuracy"] > 0.8 > runs[1].metrics["test"]["accuracy"]


def test_assist_learning_teaches_the_encoder_and_drops_held_out_copies(mintrec, quick):
    held_out = mmintent.load("mintrec")["test"]["text"][0]
    path = write_assist_set([[held_out.upper(), "Thank"]])
    few = quick | {"train.fraction": 0.01, "train.epochs": 20, "train.patience": 20}
    without = mmintent.train("text/mintrec", few)
    assist = {"assist.data": path, "assist.lr": 3e-3, "assist.epochs": 8}
    helped = mmintent.train("text/mintrec", few | assist)
    assert helped.manifest.counts["train"] == 4
    assert helped.manifest.counts["assist_dropped: copy of a validation or test text"] == 1
    assert helped.metrics["test"]["accuracy"] > without.metrics["test"]["accuracy"] + 0.1


def test_a_checkpoint_left_beside_a_finished_stage_is_removed(mintrec, quick, home):
    quick |= {"assist.data": write_assist_set(), "train.epochs": 1}
    mmintent.train("text/mintrec", quick, out="first")
    left = next(home.glob("cache/assist-*.safetensors")).with_suffix(".checkpoint")
    left.touch()
    mmintent.train("text/mintrec", quick, out="second")
    assert not left.exists()


def test_a_stage_is_shared_only_within_a_release(mintrec, quick, home, monkeypatch):
    quick |= {"assist.data": write_assist_set(), "train.epochs": 1}
    stages = []
    for out, release in [("first", "1.0"), ("second", "1.0"), ("third", "1.1")]:
        monkeypatch.setattr("mmintent.training.assist.__version__", release)
        mmintent.train("text/mintrec", quick, out=out)
        stages.append(len(list(home.glob("cache/assist-*.safetensors"))))
    assert stages == [1, 1, 2]


def test_a_large_set_is_sampled_down(mintrec, quick, monkeypatch):
    real_run, sizes = loop.Loop.run, []
    monkeypatch.setattr(loop.Loop, "run", lambda s: sizes.append(len(s.examples)) or real_run(s))
    mmintent.train("text/mintrec", quick | {"assist": {"data": write_assist_set(), "max_rows": 30}})
    assert sizes == [30, 96]


def test_another_corpus_gives_its_train_rows_less_those_that_overlap(tmp_path, quick):
    ours = {"train": "my own row", "dev": "Thanks!", "test": "so, one two three four five six, ok"}
    for at, (split, text) in enumerate(ours.items()):
        write_table(f"in/{split}.tsv", MINTREC_COLUMNS, [["S01", "E01", at, text, "Thank"]])
    mmintent.prepare("mintrec", tmp_path / "in")
    kept = ["My own row.", "thanks a lot", "one two three four five"]
    overlapping = ["thanks", "well, One two three four five six seven"]
    rows = [[text, "THANK", "train"] for text in kept + overlapping]
    rows += [["hm", "Doubt", "train"], ["ta", "THANK", "dev"], ["cheers", "THANK", "test"]]
    mmintent.prepare("other", write_table("other.csv", ["text", "label", "split"], rows))
    config = load_recipe("best/mintrec", quick | {"assist.data": "Corpus:Other"}).config
    plan = make_plan(config)
    assert plan.learner.mixed.texts == kept
    assert plan.manifest.counts["assist_dropped: overlaps a validation or test text"] == 2


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"assist.data": "corpus:mintrec2"}, "mmintent prepare mintrec2\n.*assist.data=none"),
        ({"assist.data": "corpus:mintrec"}, "needs another corpus"),
        ({"assist.data": "corpus:../mintrec"}, "cannot name a corpus"),
        ({"assist.data": "assist.csv", "assist.keep_head": True}, "a head of its own"),
    ],
)
def test_a_set_that_cannot_serve_is_explained(mintrec, quick, settings, message):
    write_assist_set()
    with pytest.raises(UserError, match=message):
        mmintent.train("duodn/mintrec", quick | settings)
