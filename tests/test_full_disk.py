"""A write that fails, as on a full disk: a message, and nothing that passes as whole."""

import resource
from contextlib import contextmanager

import pytest

import mmintent
from mmintent import UserError
from mmintent.store.features import feature_sets
from mmintent.training import loop
from tests.media import write_clip_table
from tests.sources import write_mintrec


@contextmanager
def no_file_over(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("size", [100, 3000, 20_000])
def test_prepare_keeps_the_earlier_copy(tmp_path, cli, size):
    mmintent.prepare("mintrec", write_mintrec(tmp_path / "old", sizes=(8, 4, 4)))
    source = write_mintrec(tmp_path / "new", sizes=(400, 4, 4))
    with no_file_over(size):
        assert "too large" in cli("prepare", "mintrec", "--source", source, fails=True).stderr
    assert len(mmintent.load("mintrec")["train"]) == 8
    assert len(feature_sets("mintrec", "audio")[0].rows) == 16


@pytest.mark.parametrize(
    ("size", "first_checkpoint"), [(500, 99), (2800, 99), (50_000, 99), (50_000, 0)]
)
def test_train_stops_and_goes_on_later(tmp_path, cli, quick, monkeypatch, size, first_checkpoint):
    mmintent.prepare("mintrec", write_mintrec(tmp_path / "in"))
    monkeypatch.setattr(loop, "FIRST_CHECKPOINT_SECONDS", first_checkpoint)
    command = ["train", "text/mintrec", *(f"{k}={v}" for k, v in quick.items()), "--out", "run"]
    with no_file_over(size):
        assert "too large" in cli(*command, fails=True).stderr
    with pytest.raises(UserError):
        mmintent.evaluate("run")
    cli(*command)
    assert mmintent.evaluate("run")["test"] == mmintent.train("text/mintrec", quick).metrics["test"]


def test_extract_leaves_no_half_set(tmp_path, cli, tiny_encoders):
    mmintent.prepare("own", write_clip_table(tmp_path / "in"))
    command = ["extract", "own", *(f"--{key}={value}" for key, value in tiny_encoders.items())]
    with no_file_over(4000):
        assert "too large" in cli(*command, fails=True).stderr
    assert not feature_sets("own", "audio")
    assert "audio: 24 rows" in cli(*command).stdout
