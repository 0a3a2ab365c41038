"""Finding the face that speaks, in drawn clips whose lips open with a made-up voice."""

from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import mmintent
from mmintent import UserError
from mmintent.features import face_video
from mmintent.features.decoding import decode_speaker
from mmintent.features.extractor import Clip, Extractor
from mmintent.features.faces import Face, cut_out
from mmintent.features.settings import VIDEO_TYPES, VideoSettings
from mmintent.files import downloads
from mmintent.files.digests import file_sha256
from mmintent.runtime import devices
from tests.media import RATE, write_clip
from tests.sources import write_table
from tests.tiny_models import SKIN, save_tiny_face_detector

FRAMES, FPS = 75, 25
LEFT, RIGHT = 64, 192
STILL = np.zeros(FRAMES)


@pytest.fixture(scope="module")
def detector(tmp_path_factory):
    return save_tiny_face_detector(tmp_path_factory.mktemp("detector") / "faces.onnx")


def syllables(seed):
    """How far a mouth is open in each frame, from 0 to 1."""
    steps = np.random.default_rng(seed).random(FRAMES // 3 + 1)
    return np.interp(np.arange(FRAMES) / 3, np.arange(len(steps)), steps)


def voice(opening, delay=0.0):
    seconds = np.arange(FRAMES * RATE // FPS) / RATE
    loudness = np.interp((seconds - delay) * FPS, np.arange(FRAMES), opening) ** 2
    return 0.5 * loudness * np.sin(2 * np.pi * 1500 * seconds)


def scene(mouths, background=90, count=FRAMES):
    """`mouths` gives each face's openings by the column of its centre."""
    frames = np.full((count, 192, 256, 3), background, float)
    rows = np.abs(np.arange(64) - 47.5)[:, None, None]
    for centre, openings in mouths.items():
        for frame, opening in zip(frames, openings, strict=False):
            face = frame[64:128, centre - 32 : centre + 32]
            face[:] = SKIN
            face[:, 20:44] *= 1 - 0.7 * np.clip(2 + 5 * opening - rows, 0, 2) / 2
    return frames.astype(np.uint8)


def look(detector, frames, sound, annotations=None, suffix=".mp4"):
    """The clip's note, and for each sampled frame the column of the chosen box's centre."""
    path = write_clip(f"clip{suffix}", sound, frames, rate=FPS)
    crops = decode_speaker(path, 4, 28, str(detector), annotations or {})
    boxes = [mark.chosen for mark in crops.marks.values()]
    assert len(crops.pixels) == sum(box is not None for box in boxes)
    centres = [None if box is None else round(2 * (box[0] + box[2])) * 64 for box in boxes]
    return crops.note.partition(":")[0], centres


@pytest.mark.parametrize("delay", [-0.08, 0, 0.2])
@pytest.mark.parametrize("speaker", [LEFT, RIGHT])
def test_of_two_who_talk_the_one_that_is_heard_is_chosen(detector, speaker, delay):
    mouths = {LEFT: syllables(0), RIGHT: syllables(1)}
    assert look(detector, scene(mouths), voice(mouths[speaker], delay)) == ("", [speaker] * 12)


def test_the_speaker_is_followed_over_a_cut_and_a_listeners_shot_is_left_out(detector):
    said = syllables(2)
    shots = [
        scene({LEFT: said[:30], RIGHT: STILL}, 40, 30),
        scene({LEFT: STILL}, 200, 14),
        scene({LEFT: STILL, RIGHT: said[44:]}, 110, 31),
    ]
    found = look(detector, np.concatenate(shots), voice(said))
    assert found == ("", [LEFT] * 5 + [None] * 2 + [RIGHT] * 5)


def test_a_note_says_when_nobody_visible_speaks(detector):
    sound, whole = voice(syllables(3)), [128] * 12
    assert look(detector, scene({LEFT: STILL}), sound) == ("off-screen", whole)
    assert look(detector, scene({}), sound) == ("faceless", whole)
    chewing = np.arange(FRAMES) % 2
    assert look(detector, scene({LEFT: chewing}), sound) == ("unmatched", [LEFT] * 12)


def test_without_sound_the_mouth_that_moves_is_chosen(detector):
    frames = scene({LEFT: STILL, RIGHT: syllables(4)})
    assert (
        look(detector, frames, None)
        == look(detector, frames, 0 * voice(STILL))
        == ("", [RIGHT] * 12)
    )


def test_an_annotated_box_decides_whoever_is_heard(detector):
    mouths = {LEFT: syllables(0), RIGHT: syllables(1)}
    frames, sound = scene(mouths), voice(mouths[LEFT])
    assert look(detector, frames, sound, {0: [130, 0, 256, 192]}) == ("", [RIGHT] * 12)
    # With no face in it, the box itself is encoded.
    assert look(detector, frames, sound, {0: [108, 0, 148, 50]}) == ("", [128] * 12)


def test_a_tilted_face_is_cut_out_upright_even_at_the_edge():
    pixels = np.zeros((300, 300, 3), np.uint8)
    pixels[:, 150:] = 255
    # Lying on its side, with the eyes to the right.
    points = np.array([[180, 10], [180, 70], [150, 40], [120, 20], [120, 60]], float)
    crop = cut_out(Image.fromarray(pixels), Face(np.array([50, -60, 250, 140.0]), points), 20)
    assert crop[:9, 5:].min() == 255 and crop[11:].max() == 0 and crop[:, :2].max() == 0


@pytest.mark.parametrize("kind", VIDEO_TYPES)
def test_features_do_not_depend_on_the_batch_or_much_on_the_precision(
    detector, media_models, kind, monkeypatch
):
    clips = [
        Clip(
            str(write_clip(f"{n}.mp4", voice(syllables(n)), scene({LEFT: syllables(n)}), rate=FPS))
        )
        for n in range(2)
    ]
    for module in (devices, face_video):
        monkeypatch.setattr(module, "fast_precision", lambda: "no")
    extractor = Extractor(VideoSettings(media_models[kind], 4, str(detector)))
    (_, _), (nothing, note), (frames, _) = extractor([clips[0], Clip("gone.mp4"), clips[1]])
    assert frames.shape == (12, extractor.encoder.width) and len(nothing) == 0 and "missing" in note
    np.testing.assert_allclose(extractor(clips[1:])[0][0], frames, atol=4e-3)
    if torch.ops.mkldnn._is_mkldnn_bf16_supported():
        for module in (devices, face_video):
            monkeypatch.setattr(module, "fast_precision", lambda: "bf16")
        [(narrow, _)] = Extractor(extractor.settings)(clips[1:])
        assert 0 < np.abs(narrow - frames).max() < 0.05 * np.abs(frames).max()


def test_the_default_fetches_its_detector_and_shows_what_it_chose(
    detector, media_models, quick, cli, monkeypatch
):
    rows = []
    for n in range(8):
        said = syllables(n)
        frames = scene({LEFT: said if n else STILL})
        clip = write_clip(f"{n}.mp4", voice(said), frames, rate=FPS)
        rows.append([f"c{n}", "red", "ab"[n % 2], clip, ("train", "train", "dev", "test")[n // 2]])
    mmintent.prepare("own", write_table("t.csv", ["id", "text", "label", "video", "split"], rows))
    command = ["extract", "own", "--audio=none", f"--video={media_models['dinov2']}"]
    assert "--detector yunet_n_dynamic.onnx" in cli(*command, fails=True).stderr
    pin = [f"yunet/{face_video.YUNET_FILE}", detector.name, file_sha256(detector)]
    monkeypatch.setattr(downloads, "PINS", write_table("p.tsv", ["file", "path", "sha256"], [pin]))
    monkeypatch.setenv("MMINTENT_MIRROR", detector.parent.as_uri())

    assert "c0: off-screen" in cli(*command, "--contact-sheet", "sheet.png").stderr
    is_green = (np.asarray(Image.open("sheet.png")) == (0, 224, 96)).all(-1)
    # The second row of the sheet has a box around the left quarter of its first frame.
    assert np.flatnonzero(is_green[152:304, :176].any(0))[[0, -1]].tolist() == [20, 60]
    run = mmintent.train("duodn/own", quick | {"modalities": "text,video"})
    stored, [answer] = run.predictions(0)[0], mmintent.predict(run, "6.mp4", text="red")
    assert answer.scores[stored["prediction"]] == pytest.approx(stored["confidence"], abs=1e-3)

    Path("photo.png").write_bytes(b"mine")
    Path("other.onnx").write_bytes(b"no model")
    for options, message in [
        ({"contact_sheet": "photo.png"}, "is no contact sheet"),
        ({"contact_sheet": "sheet.jpg"}, "name a .png"),
        ({"detector": "other.onnx"}, "not a YuNet model"),
        ({"detector": "gone.onnx"}, "no face detector"),
    ]:
        with pytest.raises(UserError, match=message):
            mmintent.extract("own", audio="none", video=media_models["dinov2"], **options)
