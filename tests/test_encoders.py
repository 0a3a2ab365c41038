import numpy as np
import pytest
import torch
from transformers import AutoFeatureExtractor, AutoModel

from mmintent.features.audio import AudioEncoder
from mmintent.features.boxes import interpolate_boxes
from mmintent.features.clips import Frames
from mmintent.features.people import follow_one
from mmintent.features.settings import AUDIO_TYPES, VIDEO_TYPES, AudioSettings, VideoSettings
from mmintent.features.video import VideoEncoder, pool_boxes


def noise(*lengths):
    generator = np.random.default_rng(0)
    return [generator.normal(size=length).astype("float32") / 5 for length in lengths]


@pytest.mark.parametrize("kind", AUDIO_TYPES)
def test_batching_does_not_change_a_clips_features(media_models, kind):
    encoder = AudioEncoder(AudioSettings(media_models[kind], layer=2, stride=3))
    clips = noise(16_000, 50, 7_001, 500_000, 30_000)
    for clip, batched in zip(clips, encoder(clips), strict=True):
        np.testing.assert_allclose(batched, encoder([clip])[0], atol=4e-3)
        assert len(batched) == pytest.approx(len(clip) / 320 / 3, abs=2)


@pytest.mark.parametrize(("kind", "layer"), [("wav2vec2", 2), ("wavlm", 3), ("whisper", 3)])
def test_features_are_the_models_own_hidden_states(media_models, kind, layer):
    name, [clip] = media_models[kind], noise(480_000 if kind == "whisper" else 9_000)
    given = AutoFeatureExtractor.from_pretrained(name)(
        clip, sampling_rate=16_000, return_tensors="pt"
    )
    model = AutoModel.from_pretrained(name)
    output = (model.encoder if kind == "whisper" else model)(**given, output_hidden_states=True)
    expected = output.last_hidden_state if layer == 3 else output.hidden_states[layer]
    [found] = AudioEncoder(AudioSettings(name, layer, stride=1))([clip])
    np.testing.assert_allclose(found, expected[0].detach(), atol=4e-3)


def test_pooling_a_ramp_gives_the_boxs_centre():
    rows, columns = torch.meshgrid(torch.arange(8.0), torch.arange(20.0), indexing="ij")
    maps = torch.stack([columns + 0.5, rows + 0.5])[None]
    pooled = pool_boxes(maps, torch.tensor([[0.1, 0.25, 0.5, 1 - 1 / 8]]))
    assert pooled[0].tolist() == pytest.approx([6, 4.5])


@pytest.mark.parametrize("kind", VIDEO_TYPES)
def test_features_follow_the_annotated_box(media_models, kind):
    encoder = VideoEncoder(VideoSettings(media_models[kind], 5, "none"))
    pixels = np.zeros((6, 224, 448, 3), np.uint8)
    pixels[:, :, :224] = 255, 0, 0
    left, right = {0: [10, 20, 30, 40]}, {0: [70, 20, 90, 40]}

    def features(pixels, box):
        return encoder(Frames(pixels, np.arange(len(pixels)), (100, 50), 1), box)[0].astype(float)

    red, black = features(pixels, left), features(pixels, right)
    moved = features(pixels[:, :, ::-1].copy(), right)
    assert red.shape == (6, encoder.width)
    assert np.abs(red - moved).mean() < np.abs(red - black).mean() / 2
    np.testing.assert_allclose(features(pixels[:1], left), red[:1], atol=4e-3)


def test_the_largest_person_is_followed_while_another_looms():
    speaker, drifted, other = [0, 0, 0.6, 1], [0.1, 0.2, 0.4, 1], [0.6, 0, 1, 1]
    after_a_cut = [[0.9, 0.9, 1, 1], [0.7, 0, 0.9, 1]]
    people = [[other, drifted], [other, speaker], np.zeros((0, 4)), after_a_cut]
    chosen = follow_one(list(map(np.array, people)))
    assert [box if box is None else box.tolist() for box in chosen] == [
        drifted,
        speaker,
        None,
        after_a_cut[1],
    ]


def test_a_box_moves_evenly_between_key_frames():
    boxes = interpolate_boxes({10: [0, 0, 0.4, 1], 20: [0.4, 0, 0.8, 1]}, np.array([0, 15, 30]))
    assert boxes[:, 0].tolist() == pytest.approx([0, 0.2, 0.4])
