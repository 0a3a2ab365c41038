from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from mmintent.cli import main
from tests.chat_server import ChatServer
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
