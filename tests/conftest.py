from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

import mmintent
from mmintent.cli import main
from mmintent.training import loop
from tests.chat_server import ChatServer
from tests.sources import write_dialogues, write_mintrec, write_mosi, write_pickle
from tests.tiny_models import MEDIA_ARCHITECTURES, save_tiny_encoder, save_tiny_media_model

SHARED = Path(__file__).parents[2] / "shared" / "data"

settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=60,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Each test has a workspace of its own, and no way to a real server."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MMINTENT_HOME", str(tmp_path / "workspace"))
    monkeypatch.setenv("MMINTENT_MIRROR", (tmp_path / "no-mirror").as_uri())
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    return tmp_path / "workspace"


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the real corpora in ../shared/data")
    return SHARED


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    return save_tiny_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture
def quick(encoder):
    return {
        "text.encoder": encoder,
        "assist.data": "none",
        "train.lr": 3e-3,
        "train.new_layers_factor": 1,
        "train.epochs": 3,
        "train.batch_size": 16,
    }


@pytest.fixture
def server(monkeypatch):
    with ChatServer() as running:
        monkeypatch.setenv("OPENAI_BASE_URL", running.url)
        monkeypatch.setenv("OPENAI_API_KEY", "secret-test-key")
        yield running


@pytest.fixture
def cli():
    def run(*arguments, fails=False):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert (result.exit_code != 0) == fails, result.output
        return result

    return run


@pytest.fixture(scope="session")
def media_models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("media-models")
    return {name: str(save_tiny_media_model(folder / name, name)) for name in MEDIA_ARCHITECTURES}


@pytest.fixture(scope="session")
def tiny_encoders(media_models):
    """Options for `extract`."""
    return {"audio": media_models["whisper"], "video": media_models["resnet"], "detector": "none"}


@pytest.fixture(scope="session")
def prepared(tmp_path_factory, tiny_encoders):
    """A workspace with a few made-up rows of every built-in corpus. Their sources lie beside it."""
    folder = tmp_path_factory.mktemp("corpora")
    write_mintrec(folder / "mintrec", sizes=(17, 4, 4))
    write_mosi(folder / "mosi", size=5)
    for name, labels, form in (
        ("mintrec2", ["Doubt", "Thank", "UNK"], "dia{}_utt{}"),
        ("meld-da", ["g", "ans"], "{}_{}"),
    ):
        write_dialogues(folder / name, labels, size=6)
        keys = [form.format(dialogue, turn) for dialogue in range(3) for turn in range(12)]
        for file, shape in (("swin_roi", (3, 1, 6)), ("wavlm_feats", (5, 4))):
            frames = np.random.default_rng(0).normal(size=(len(keys), *shape))
            write_pickle(folder / name / f"{file}.pkl", dict(zip(keys, frames, strict=True)))
    sources = {"mintrec-binary": "mintrec", "mosei": "mosi"}
    with pytest.MonkeyPatch.context() as patch, ChatServer() as server:
        patch.setenv("MMINTENT_HOME", str(folder / "workspace"))
        for name in ("mintrec", "mintrec-binary", "mintrec2", "meld-da", "mosi", "mosei"):
            mmintent.prepare(name, folder / sources.get(name, name))
        mmintent.prepare("sample")
        mmintent.extract("sample", **tiny_encoders, fps=1)
        for name in ("mintrec", "mintrec2", "meld-da", "sample"):
            mmintent.augment(name, 1, base_url=server.url)
    return folder / "workspace"


@pytest.fixture
def interrupt(monkeypatch):
    """A function that has Ctrl-C pressed before that step of training. It returns all steps."""

    def at(stop_at):
        monkeypatch.setattr(loop, "FIRST_CHECKPOINT_SECONDS", 0)
        monkeypatch.setattr(loop, "CHECKPOINT_RATIO", 0)
        real_step, steps = loop.Loop.step, []

        def step(self, rows):
            steps.append(rows)
            if len(steps) == stop_at:
                raise KeyboardInterrupt
            real_step(self, rows)

        monkeypatch.setattr(loop.Loop, "step", step)
        return steps

    return at


@pytest.fixture
def mintrec(tmp_path):
    mmintent.prepare("mintrec", write_mintrec(tmp_path / "in"))
