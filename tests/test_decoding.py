import os

import numpy as np
import pytest
import soundfile

from mmintent.features.clips import MAX_SECONDS, SAMPLE_RATE, BadClip
from mmintent.features.decoding import decode_audio
from mmintent.features.transcription import Transcriber
from mmintent.features.workers import Decoders
from mmintent.runtime import workspace
from tests.media import (
    CODECS,
    cut_in_half,
    cut_without_encoding,
    damage,
    pictures,
    tone,
    write_clip,
    write_picture,
)

VIDEOS = [suffix for suffix, (codec, _) in CODECS.items() if codec]


@pytest.fixture(scope="module")
def decoders():
    return Decoders()


@pytest.fixture
def hear(decoders):
    return lambda path: next(decoders.map("decode_audio", [(str(path),)]))


@pytest.fixture
def see(decoders):
    return lambda path, fps=5: next(decoders.map("decode_video", [(str(path), fps, 24, 4)]))


def pitch(samples):
    return np.abs(np.fft.rfft(samples)).argmax() * SAMPLE_RATE / len(samples)


def cause(result):
    assert isinstance(result, BadClip)
    return str(result).partition(":")[0]


@pytest.mark.parametrize("suffix", CODECS)
def test_every_format_gives_the_same_sound(hear, tmp_path, suffix):
    samples = hear(write_clip(tmp_path / f"é: a{suffix}", np.stack([tone()] * 2), pictures()))
    assert len(samples) == pytest.approx(SAMPLE_RATE, rel=0.05)
    assert pitch(samples) == pytest.approx(440, abs=2)
    assert samples.std() == pytest.approx(0.5 / 2**0.5, rel=0.1)


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "FLOAT", "ULAW"])
def test_every_kind_of_wav_is_resampled(hear, tmp_path, subtype):
    soundfile.write(tmp_path / "a.wav", tone()[::6], 8000, subtype)
    samples = hear(tmp_path / "a.wav")
    assert (len(samples), pitch(samples)) == pytest.approx((SAMPLE_RATE, 440), rel=0.01)


@pytest.mark.parametrize("suffix", [".mp4", ".wav"])
def test_surround_sound_gives_its_centre(hear, tmp_path, suffix):
    channels = np.stack([tone(440 if channel == 2 else 100) for channel in range(6)])
    samples = hear(write_clip(tmp_path / f"a{suffix}", channels))
    assert pitch(samples) == pytest.approx(440, abs=2)
    assert np.abs(samples).max() < 1


def test_channels_in_opposite_phase_do_not_cancel(hear, tmp_path):
    assert hear(write_clip(tmp_path / "a.wav", np.stack([tone(), -tone()]))).std() > 0.3


@pytest.mark.parametrize("suffix", VIDEOS)
def test_every_format_gives_frames_in_order(see, tmp_path, suffix):
    frames = see(write_clip(tmp_path / f"a{suffix}", tone(), pictures()))
    assert (frames.pixels.shape, frames.size) == ((5, 24, 32, 3), (64, 48))
    assert frames.pixels[0, 12, 4] == pytest.approx([255, 0, 0], abs=12)
    assert frames.pixels[:, 12, 28, 0] == pytest.approx(frames.numbers * 250 / 9, abs=10)


def test_a_browsers_recording_has_no_length_and_still_opens(see, hear, tmp_path):
    path = write_clip(tmp_path / "a.webm", tone(), pictures(), options={"live": "1"})
    assert see(path).seconds == pytest.approx(1, abs=0.11)
    assert pitch(hear(path)) == pytest.approx(440, abs=2)


@pytest.mark.parametrize(("rotation", "red_row"), [(90, -4), (-90, 4)])
def test_a_rotated_clip_is_set_upright(see, tmp_path, rotation, red_row):
    frames = see(
        write_clip(
            tmp_path / "a.mp4", None, pictures().repeat(4, 1).repeat(4, 2), rotation=rotation
        )
    )
    assert frames.size == (192, 256)
    assert frames.pixels[0, red_row, 12] == pytest.approx([255, 0, 0], abs=12)


def test_a_variable_rate_is_sampled_by_the_clock(see, tmp_path):
    times = [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 1, 2, 2.9]
    frames = see(write_clip(tmp_path / "a.mkv", None, pictures(), times), fps=1)
    assert frames.numbers.tolist()[1:] == [7, 8]


def test_a_very_short_clip_opens(see, hear, tmp_path):
    path = write_clip(tmp_path / "a.mp4", tone(seconds=0.03), pictures(1))
    assert len(see(path).pixels) == 1
    assert 0 < len(hear(path)) < SAMPLE_RATE / 10


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".webm", ".wav", ".flac", ".mp3", ".ogg"])
def test_a_truncated_file_is_named(hear, tmp_path, suffix):
    noise, path = np.random.default_rng(0).uniform(-0.5, 0.5, 48_000 * 8), tmp_path / f"a{suffix}"
    if suffix == ".ogg":
        soundfile.write(path, noise[:100_000], 16_000)
    else:
        write_clip(path, noise, options={"movflags": "faststart"} if suffix == ".mp4" else {})
    assert cause(hear(cut_in_half(path))) == "truncated"


def test_other_bad_files_are_named(hear, see, tmp_path):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "junk.mp4").write_bytes(np.random.default_rng(0).bytes(5000))
    soundfile.write(tmp_path / "long.flac", np.ones(1000 * (MAX_SECONDS + 1)) / 2, 1000)
    write_clip(tmp_path / "silent.wav", tone() * 0)
    write_clip(tmp_path / "soundless.mp4", None, pictures())
    names = ["empty.mp4", "junk.mp4", "long.flac", "silent.wav", "soundless.mp4", "absent.mp4"]
    expected = ["empty", "corrupt", "too long", "silent", "soundless", "missing"]
    assert [cause(hear(tmp_path / name)) for name in names] == expected
    assert cause(see(tmp_path / "silent.wav")) == "no video track"


def test_a_playlist_does_not_reach_other_files(hear, tmp_path):
    write_clip(tmp_path / "private.wav", tone())
    (tmp_path / "a.mp4").write_text("ffconcat version 1.0\nfile private.wav\n", encoding="utf-8")
    assert cause(hear(tmp_path / "a.mp4")) == "corrupt"


def test_a_hanging_decoder_costs_one_clip(tmp_path, monkeypatch):
    """The decoder waits for ever to open a pipe that nobody writes to."""
    os.mkfifo(tmp_path / "hangs.webm")
    good = write_clip(tmp_path / "good.ogg", tone())
    calls = [(str(tmp_path / "hangs.webm"),), (str(good),)]
    hung, after = Decoders(timeout=2).map("is_chained_ogg", calls)
    assert cause(hung) == "unreadable"
    assert after is False


@pytest.mark.parametrize("suffix", [".mp3", ".flac", ".m4a"])
def test_sound_goes_on_after_a_damaged_frame(hear, tmp_path, suffix):
    samples = hear(damage(write_clip(tmp_path / f"a{suffix}", tone(seconds=6))))
    assert len(samples) / SAMPLE_RATE == pytest.approx(6, abs=0.3)
    assert pitch(samples[-SAMPLE_RATE:]) == pytest.approx(440, abs=2)


@pytest.mark.parametrize(("suffix", "rate"), [(".mp3", 48_000), (".mp3", 24_000), (".ogg", 48_000)])
def test_files_that_were_put_end_to_end_are_heard_whole(hear, tmp_path, suffix, rate):
    parts = [tmp_path / f"{name}{suffix}" for name in "ab"]
    soundfile.write(parts[0], tone(440, 2), 48_000)
    soundfile.write(parts[1], tone(880, 2)[:: 48_000 // rate], rate)
    parts[0].write_bytes(b"".join(part.read_bytes() for part in parts))
    samples = hear(parts[0])
    assert len(samples) / SAMPLE_RATE == pytest.approx(4, abs=0.2)
    assert list(map(pitch, np.array_split(samples, 2))) == pytest.approx([440, 880], abs=3)


def test_a_clip_that_was_cut_without_encoding_shows_only_what_is_left(see, tmp_path):
    whole = write_clip(tmp_path / "whole.mp4", None, pictures(90))
    frames = see(cut_without_encoding(whole, tmp_path / "cut.mp4", seconds=6), fps=1)
    assert frames.seconds == pytest.approx(3, abs=0.11)
    assert frames.pixels[:, 12, 28, 0] == pytest.approx(np.array([65, 75, 85]) * 250 / 89, abs=5)


@pytest.mark.parametrize(
    ("suffix", "options"),
    [
        (".mp4", {"x264-params": "open-gop=1:keyint=8:bframes=3:b-adapt=0:scenecut=0"}),
        (".avi", {"x264-params": "bframes=3:b-adapt=0"}),
        (".ts", {}),
    ],
)
def test_frames_that_are_stored_out_of_order_come_in_order(see, tmp_path, suffix, options):
    frames = see(write_picture(tmp_path / f"a{suffix}", pictures(40), options), fps=2.5)
    assert (frames.seconds, len(frames.numbers)) == pytest.approx((4, 10), abs=0.11)
    assert frames.pixels[:, 12, 28, 0] == pytest.approx(frames.numbers * 250 / 39, abs=4)


def test_two_recordings_end_to_end_are_seen_whole(see, tmp_path):
    path = write_picture(tmp_path / "a.ts", pictures(20))
    blue = write_picture(tmp_path / "b.ts", pictures(20, (0, 0, 255)).repeat(2, 1).repeat(2, 2))
    path.write_bytes(path.read_bytes() + blue.read_bytes())
    assert see(path, fps=1).pixels[:, 12, 4].argmax(1).tolist() == [0, 0, 2, 2]


def test_wide_pixels_are_stretched_and_a_mirrored_picture_is_turned_back(see, tmp_path):
    wide = see(write_picture(tmp_path / "a.mp4", pictures(), {"x264-params": "sar=3/2"}))
    assert (wide.pixels.shape[1:3], wide.size) == ((24, 48), (64, 48))
    mirrored = see(write_picture(tmp_path / "b.mp4", pictures(), mirrored=True))
    assert mirrored.pixels[0, 12, -4] == pytest.approx([255, 0, 0], abs=12)


def test_noise_is_wordless_and_faint_speech_is_not(tmp_path):
    """With the real Whisper."""
    speech = decode_audio(workspace.BUNDLED / "sample" / "clips" / "s180.webm")
    noise = np.random.default_rng(0).normal(size=4 * SAMPLE_RATE)
    for name, samples in (("speech", speech), ("noise", noise)):
        soundfile.write(tmp_path / f"{name}.wav", samples / 200, SAMPLE_RATE)
    words, nothing = Transcriber("openai/whisper-tiny")(["speech.wav", "noise.wav"])
    assert len(words.split()) > 1 and cause(nothing) == "wordless"


def test_a_title_that_is_not_utf8_does_not_spoil_a_clip(tmp_path):
    path = tmp_path / "titled.wav"
    with soundfile.SoundFile(path, "w", 16_000, 1) as file:
        file.title = "cafe"
        file.write(np.sin(np.arange(16_000) / 9))
    path.write_bytes(path.read_bytes().replace(b"cafe", b"caf\xe9"))
    assert len(decode_audio(path)) == 16_000
