"""What a GPU, a Mac, Windows or a shared server would show, as far as one CPU can."""

import gc
import os
import subprocess
import sys
import weakref
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

import mmintent
from mmintent import UserError
from mmintent.config import Text
from mmintent.features.audio import AudioEncoder
from mmintent.features.clips import Frames
from mmintent.features.settings import AUDIO_TYPES, VIDEO_TYPES, AudioSettings, VideoSettings
from mmintent.features.video import VideoEncoder
from mmintent.models.interface import Batch, Steps
from mmintent.models.registry import network_names
from mmintent.models.text_encoder import TextEncoder
from mmintent.training import gradient, loop
from tests.media import tone, write_clip, write_clip_table
from tests.sources import write_assist_set, write_pickle
from tests.test_models import build, make_batch
from tests.tiny_models import SMALL

ROOT = Path(__file__).parents[1]
RECURRENT = ["mag-bert", "misa", "tcl-map"]


def lstms_of(model):
    return [module for module in model.modules() if isinstance(module, nn.LSTM)]


@pytest.mark.parametrize("method", RECURRENT)
def test_lstm_weights_that_share_a_buffer_are_saved(mintrec, quick, monkeypatch, method):
    def build_as_cudnn_would(*arguments):
        model = build_model(*arguments)
        for lstm in lstms_of(model):
            weights = list(lstm.parameters())
            nn.utils.vector_to_parameters(nn.utils.parameters_to_vector(weights), weights)
        return model

    build_model = gradient.build_model
    monkeypatch.setattr(gradient, "build_model", build_as_cudnn_would)
    run = mmintent.train(f"{method}/mintrec", quick | {"train.epochs": 1, "model": SMALL[method]})
    assert mmintent.evaluate(run)["test"] == run.metrics["test"]


@pytest.mark.parametrize("method", RECURRENT)
def test_lstms_run_in_32_bits_under_autocast(encoder, method):
    model, seen = build(method, encoder), set()
    for lstm in lstms_of(model):
        lstm.register_forward_pre_hook(
            lambda _, given: seen.add((given[0].dtype, torch.is_autocast_enabled("cpu")))
        )
    with torch.autocast("cpu", torch.bfloat16):
        model(make_batch(model))
    assert seen == {(torch.float32, False)}


@pytest.mark.parametrize("method", network_names())
def test_a_step_runs_on_a_device_with_no_data(encoder, method, monkeypatch):
    """So our code makes no tensor on the wrong device, and never waits for a value."""
    model = build(method, encoder).train()
    # transformers reads the mask, to see whether it can do without.
    monkeypatch.setattr("transformers.masking_utils._ignore_bidirectional_mask_sdpa", lambda *_: 0)
    batch = make_batch(model)

    def moved(steps):
        return Steps(*(part.to("meta") for part in steps))

    media = {name: moved(frames) for name, frames in batch.media.items()}
    batch = Batch(moved(batch.tokens), media, batch.targets.to("meta"))
    sum(loop.Objective(model.to("meta"))(batch).values()).backward()
    assert all(p.grad.is_meta for p in model.parameters() if p.requires_grad)


def test_attention_is_never_cudnns(encoder):
    model, enabled = build("text", encoder), []
    model.text.register_forward_hook(
        lambda *_: enabled.append(torch.backends.cuda.cudnn_sdp_enabled())
    )
    model(make_batch(model))
    assert enabled == [False] and torch.backends.cuda.cudnn_sdp_enabled()


def test_on_a_mac_frozen_layers_do_not_ask_fused_attention_for_dropout(encoder, monkeypatch):
    from transformers import AutoConfig, AutoModel, AutoTokenizer

    def as_on_mps(query, key, value, *rest, dropout_p=0.0, **options):
        assert query.requires_grad or not dropout_p
        return attend(query, key, value, *rest, dropout_p=dropout_p, **options)

    attend = F.scaled_dot_product_attention
    monkeypatch.setattr(F, "scaled_dot_product_attention", as_on_mps)
    monkeypatch.setattr("mmintent.models.text_encoder.best_device", lambda: torch.device("mps"))
    model = AutoModel.from_config(AutoConfig.from_pretrained(encoder, num_hidden_layers=2))
    text = TextEncoder(model, AutoTokenizer.from_pretrained(encoder), Text(frozen_share=0.5))
    _, vector = text.train()(Steps.whole(torch.ones(2, 3, dtype=torch.long)))
    assert vector.requires_grad


def test_a_finished_model_is_freed_before_the_next_is_built(mintrec, quick, monkeypatch):
    """In mixed precision, where accelerate wraps the model, and with no garbage collection."""
    from accelerate.state import AcceleratorState

    build_model, built, alive = gradient.build_model, [], []

    def build_and_count(*arguments):
        alive.append(sum(weights() is not None for weights in built))
        model = build_model(*arguments)
        built.extend(map(weakref.ref, model.parameters()))
        return model

    monkeypatch.setattr(gradient, "build_model", build_and_count)
    monkeypatch.setattr(loop, "fast_precision", lambda: "bf16")
    monkeypatch.setattr(AcceleratorState, "_shared_state", {})
    gc.disable()
    try:
        settings = {"train.epochs": 1, "assist.data": write_assist_set(), "assist.max_rows": 16}
        mmintent.train("sdif-da/mintrec", quick | settings, seeds=[0, 1, 2])
    finally:
        gc.enable()
    assert alive == [0, 0, 0]


@pytest.mark.parametrize("kind", [*AUDIO_TYPES, *VIDEO_TYPES])
def test_features_in_16_bits_are_close_to_those_in_32(media_models, monkeypatch, kind):
    generator = np.random.default_rng(0)
    monkeypatch.setattr("mmintent.features.audio.pack_linear_layers", lambda model: None)
    if kind in AUDIO_TYPES:
        module, encoder = "audio", AudioEncoder(AudioSettings(media_models[kind], 2, 2))
        given = ([generator.normal(size=n).astype("f4") for n in (9000, 4000)],)
    else:
        module, encoder = "video", VideoEncoder(VideoSettings(media_models[kind], 1, "none"))
        pixels = generator.integers(256, size=(2, 224, 224, 3), dtype=np.uint8)
        given = (Frames(pixels, np.arange(2), (224, 224), 2), {})
    full = encoder(*given)[0].astype(float)
    name = f"mmintent.features.{module}.encoding_precision"
    monkeypatch.setattr(name, lambda: torch.autocast("cpu", torch.bfloat16))
    assert 0 < np.linalg.norm(encoder(*given)[0] - full) < 0.05 * np.linalg.norm(full)


def test_extraction_that_runs_out_of_memory_says_so(tmp_path, tiny_encoders, monkeypatch):
    mmintent.prepare("own", write_clip_table(tmp_path, 8, ".wav"))
    monkeypatch.setattr(AudioEncoder, "__call__", lambda *_: torch.empty(2**60, dtype=torch.uint8))
    with pytest.raises(UserError, match=r"out of memory.*--audio a smaller model"):
        mmintent.extract("own", audio=tiny_encoders["audio"])


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_no_file_is_replaced_while_it_is_mapped(tmp_path, tiny_encoders, monkeypatch):
    """Windows refuses that."""

    def unless_mapped(move):
        def checked(source, target):
            mapped = Path("/proc/self/maps").read_text(encoding="utf-8")
            assert not any(str(Path(path).absolute()) in mapped for path in (source, target))
            return move(source, target)

        return checked

    for name in ("replace", "rename"):
        monkeypatch.setattr(Path, name, unless_mapped(getattr(Path, name)))
    table = write_clip_table(tmp_path / "in", 8, ".wav")
    write_pickle(table.with_name("video_feats.pkl"), {f"c{n}": np.ones((2, 2)) for n in range(8)})
    for word in (b"red", b"rred"):
        table.write_bytes(table.read_bytes().replace(b"red", word))
        write_clip(table.parent / "clips/0.wav", tone(100 * len(word)))
        mmintent.prepare("own", table)
        assert mmintent.extract("own", audio=tiny_encoders["audio"])["audio"].rows == 8


def test_the_package_needs_no_symbolic_links():
    folders = (ROOT / name for name in ("mmintent", "prompts", "recipes"))
    assert not [path for folder in folders for path in folder.rglob("*") if path.is_symlink()]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have another OpenMP")
def test_waiting_threads_give_way_to_other_programs():
    environment = {k: v for k, v in os.environ.items() if "OMP_" not in k}
    shown = subprocess.run(
        [sys.executable, "-c", "import mmintent, torch"],
        env=environment | {"OMP_DISPLAY_ENV": "verbose"},
        capture_output=True,
        check=True,
    )
    assert b"GOMP_SPINCOUNT = '2000'" in shown.stderr


def test_the_install_script_refuses_a_gpu_that_torch_has_no_kernels_for(tmp_path):
    torch_module = (
        "class cuda:\n    is_available = lambda: True\n"
        "def __getattr__(name):\n    raise RuntimeError('no kernel image is available')\n"
    )
    for name, content in {
        "torch.py": torch_module,
        "pip.py": "",
        "nvidia-smi": "#!/bin/sh",
    }.items():
        (tmp_path / name).write_text(content, encoding="utf-8")
    (tmp_path / "nvidia-smi").chmod(0o755)
    environment = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    command = ["sh", ROOT / "scripts" / "install-torch.sh", sys.executable]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 1 and "cannot use this GPU" in done.stderr


def test_the_gpu_checks_user_path_runs_without_the_libraries_that_gpu_hosts_lack():
    absent = ["datasets", "openai", "decord", "soundfile", "pydantic", "av", "rapidfuzz"]
    program = (
        f"import sys; sys.modules.update(dict.fromkeys({absent}));"
        "from benchmarks.gpu_user_path import main; main(None)"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count(" ok ") == len(network_names())
