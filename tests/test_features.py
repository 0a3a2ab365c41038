import os
import pickle
from collections import OrderedDict

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import mmintent
from mmintent import UserError
from mmintent.corpora.pickles import load_pickle
from mmintent.store import features
from mmintent.store.corpus import open_corpus
from tests.sources import write_mintrec, write_pickle


class Trap:
    def __init__(self, call, *arguments):
        self.reduced = (call, arguments)

    def __reduce__(self):
        return self.reduced


def stored_frames(modality):
    corpus = open_corpus("mintrec")
    found = features.open_features("mintrec", modality, "auto")
    frames = found.lookup(corpus.feature_keys())
    return dict(zip(corpus.column("id"), frames, strict=True))


@given(
    st.sampled_from([2, 3, 4, 5]),
    st.sampled_from([torch.float32, torch.float16, torch.float64, torch.bfloat16]),
    st.integers(0, 3),
    st.booleans(),
)
def test_tensors_and_arrays_load_as_pickle_would_load_them(tmp_path, protocol, dtype, skip, flip):
    tensor = torch.arange(30, dtype=dtype).reshape(5, 6)[skip:, ::2]
    tensor = tensor.T if flip else tensor
    array = np.arange(24.0).reshape(2, 3, 4).transpose((1, 0, 2) if flip else (2, 1, 0))
    content = OrderedDict(tensor=tensor, array=array, scalars=[np.float32(2), np.str_("id")])
    loaded = load_pickle(write_pickle(tmp_path / "f.pkl", content, protocol=protocol))
    assert loaded["tensor"].tolist() == tensor.tolist()
    assert loaded["array"].tolist() == array.tolist()
    assert loaded["scalars"] == [2, "id"]


def test_cuda_tensors_and_numpy_1_arrays_load(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.serialization, "location_tag", lambda storage: "cuda:0")
    data = pickle.dumps([torch.ones(2), np.ones(2)], protocol=3)
    assert b"cuda:0" in data and b"numpy._core" in data
    (tmp_path / "f.pkl").write_bytes(data.replace(b"numpy._core", b"numpy.core"))
    assert [values.tolist() for values in load_pickle(tmp_path / "f.pkl")] == [[1, 1], [1, 1]]


@pytest.mark.parametrize("nested", [False, True])
def test_a_pickle_that_would_run_code_is_refused(tmp_path, nested):
    trap = Trap(os.mkdir, str(tmp_path / "ran"))
    if nested:
        trap = Trap(torch.storage._load_from_bytes, pickle.dumps(trap))
    with pytest.raises(UserError, match=r"f.pkl was refused: loading it would run \w+.mkdir"):
        load_pickle(write_pickle(tmp_path / "f.pkl", {"S04_E01_0": trap}))
    assert not (tmp_path / "ran").exists()


def test_features_are_joined_by_id_across_many_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(features, "BATCH_BYTES", 500)
    folder = write_mintrec(tmp_path / "in")
    path = folder / "audio_data" / "audio_feats.pkl"
    audio = pickle.loads(path.read_bytes())
    write_pickle(path, dict(reversed(audio.items())))
    mmintent.prepare("mintrec", folder)
    for key, frames in stored_frames("audio").items():
        np.testing.assert_array_equal(frames, audio[key].half())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (pickle.dumps({"S04_E01_0": np.ones((9, 8))})[:-30], "is cut off"),
        (pickle.dumps({"other": np.ones((9, 8))}), "for no row of this corpus"),
        (pickle.dumps([1, 2]), "is not laid out"),
        (pickle.dumps({"S04_E01_0": np.ones((2, 3, 4))}), r"key S04_E01_0.*\(2, 3, 4\)"),
        (pickle.dumps({"S04_E01_0": [[1]], "S04_E01_1": [[1, 2]]}), "key S04_E01_1: 2 wide"),
    ],
)
def test_a_bad_pickle_leaves_the_earlier_copy_whole(tmp_path, home, content, message):
    mmintent.prepare("mintrec", write_mintrec(tmp_path / "in", sizes=(4, 4, 4)))
    before = {path: path.read_bytes() for path in home.rglob("*") if path.is_file()}
    folder = write_mintrec(tmp_path / "in", sizes=(8, 4, 4))
    (folder / "video_data" / "video_feats.pkl").write_bytes(content)
    with pytest.raises(UserError, match=f"video_feats.pkl.*{message}"):
        mmintent.prepare("mintrec", folder)
    assert {path: path.read_bytes() for path in home.rglob("*") if path.is_file()} == before


def test_a_changed_row_loses_its_old_features_and_the_rest_keep_theirs(tmp_path, capsys):
    mmintent.prepare("mintrec", write_mintrec(tmp_path / "in", sizes=(4, 4, 4)))
    table = write_mintrec(tmp_path / "again", sizes=(4, 4, 4), features=False) / "test.tsv"
    table.write_bytes(table.read_bytes().replace(b"E01\t2\t", b"E01\t2\tnew "))
    mmintent.prepare("mintrec", table.parent)
    assert [key for key, f in stored_frames("audio").items() if f is None] == ["S06_E01_2"]
    assert "have changed: S06_E01_2" in capsys.readouterr().err
