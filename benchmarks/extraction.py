"""`extract` against its encoders' own time, against a plain loop, and its memory over many clips.

The plain loop is the papers' way, one clip at a time: wav2vec 2.0's last layer, and a detector and
ResNet-50 on every frame. Models are loaded before any clock starts, or their loading is subtracted.
"""

import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.measure import SHARED, mmintent, run, scratch

AUDIO_CLIPS, VIDEO_CLIPS = 128, 2


def timed(work: Callable[..., object], *arguments: object, **options: object) -> float:
    started = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - started


def write_copies(folder: Path, sources: list[Path], count: int, column: str) -> Path:
    """Each copy ends in other bytes, since `extract` encodes equal files once."""
    lines = [f"text,label,{column},split"]
    for at in range(count):
        source = sources[at % len(sources)]
        with Path(shutil.copyfile(source, folder / f"{at}{source.suffix}")).open("ab") as copy:
            copy.write(b"\0\0\0\x0cfree" + at.to_bytes(4))
        splits = ("train", "dev", "test") if at == 0 else ("train",)
        lines += [f"words {at},{at % 2},{at}{source.suffix},{split}" for split in splits]
    (folder / "table.csv").write_text("\n".join(lines), encoding="utf-8")
    return folder / "table.csv"


def plain_loop(modality: str, paths: list[str]) -> float:
    import decord
    import soundfile
    import torch
    import torch.nn.functional as F
    from transformers import AutoFeatureExtractor, AutoModel

    from mmintent.features.people import PersonDetector
    from mmintent.features.settings import DETR, PRESETS
    from mmintent.runtime.pretrained import quiet_transformers

    name = getattr(PRESETS["sdif-da"], modality)
    with quiet_transformers():
        model = AutoModel.from_pretrained(name)
    helper = (
        AutoFeatureExtractor.from_pretrained(name) if modality == "audio" else PersonDetector(DETR)
    )
    started = time.perf_counter()
    with torch.no_grad():
        for path in paths:
            if modality == "audio":
                model(**helper(soundfile.read(path)[0], sampling_rate=16_000, return_tensors="pt"))
                continue
            for frame in decord.VideoReader(path):
                pixels = torch.from_numpy(frame.asnumpy()).movedim(-1, 0)[None] / 255
                pixels = F.interpolate(
                    pixels, scale_factor=224 / min(pixels.shape[2:]), mode="bilinear"
                )
                helper(pixels)
                model(pixels)
    return time.perf_counter() - started


def compare(modality: str, sources: list[Path], count: int) -> None:
    import mmintent as api
    from mmintent.features import extraction
    from mmintent.features.audio import AudioEncoder
    from mmintent.features.video import VideoEncoder
    from mmintent.runtime.allocator import keep_freed_memory

    spent = {"loading": 0.0, "encoding": 0.0}

    def clocked(owner: type, method: str, account: str) -> None:
        real = getattr(owner, method)

        def call(*arguments: object) -> object:
            started = time.perf_counter()
            result = real(*arguments)
            spent[account] += time.perf_counter() - started
            return result

        setattr(owner, method, call)

    def extractor_with_detector(self: VideoEncoder, settings: object) -> None:
        load_video(self, settings)
        assert self.detector

    load_video = VideoEncoder.__init__
    VideoEncoder.__init__ = extractor_with_detector
    clocked(extraction.Extractor, "__init__", "loading")
    clocked(AudioEncoder if modality == "audio" else VideoEncoder, "__call__", "encoding")
    with scratch() as folder:
        api.prepare("clips", write_copies(folder, sources, count, modality))
        plain = plain_loop(modality, [str(path) for path in folder.glob(f"*{sources[0].suffix}")])
        print(f"{modality}, {count} clips: plain loop {plain:.1f} s")
        # As the command line does.
        keep_freed_memory()
        for preset in ("sdif-da", "default"):
            spent.update(loading=0, encoding=0)
            other = {"video" if modality == "audio" else "audio": "none"}
            seconds = timed(api.extract, "clips", preset=preset, **other) - spent["loading"]
            print(
                f"  --preset {preset:<8} {seconds:5.1f} s, {plain / seconds:4.1f}x the loop, "
                f"{seconds / spent['encoding'] - 1:.0%} over the encoders' own time",
                flush=True,
            )


def main() -> None:
    if not SHARED.exists():
        return print("Skipped: the extraction benchmark needs real clips in ../shared/data.")
    for modality in ("audio", "video"):
        subprocess.run([sys.executable, "-m", "benchmarks.extraction", modality], check=True)
    memory()


def memory() -> None:
    sample = sorted((Path(__file__).parents[1] / "mmintent/data/sample/clips").iterdir())
    for count in (200, 2000):
        with scratch() as folder:
            mmintent("prepare", "clips", "--source", write_copies(folder, sample, count, "video"))
            run(sys.executable, "-m", "benchmarks.extraction", "tiny", folder / "resnet")
            options = ["--audio=openai/whisper-tiny", f"--video={folder}/resnet", "--detector=none"]
            print(
                f"{count:>5,} short clips, small encoders: {mmintent('extract', 'clips', *options)}"
            )


if __name__ == "__main__":
    if sys.argv[1:2] == ["tiny"]:
        from tests.tiny_models import save_tiny_media_model

        save_tiny_media_model(sys.argv[2], "resnet")
    elif sys.argv[1:] == ["audio"]:
        compare("audio", sorted((SHARED / "ravdess/audio").iterdir())[::9], AUDIO_CLIPS)
    elif sys.argv[1:] == ["video"]:
        compare("video", [SHARED / "clips/Sqr0AcuoNnk_12.mp4"], VIDEO_CLIPS)
    else:
        main()
