"""`extract` on audio against a plain loop and its encoder's own time, and its memory.

The plain loop is the papers' way: one clip at a time, to wav2vec 2.0's last layer. Models are
loaded before any clock starts, or their loading is subtracted.
"""

import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.measure import SHARED, mmintent, run, scratch

CLIPS = 128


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


def plain_loop(paths: list[Path]) -> float:
    import soundfile
    import torch
    from transformers import AutoFeatureExtractor, AutoModel

    from mmintent.features.settings import PRESETS
    from mmintent.runtime.pretrained import quiet_transformers

    name = PRESETS["sdif-da"].audio
    with quiet_transformers():
        model, front_end = (
            AutoModel.from_pretrained(name),
            AutoFeatureExtractor.from_pretrained(name),
        )
    started = time.perf_counter()
    with torch.no_grad():
        for path in paths:
            model(**front_end(soundfile.read(path)[0], sampling_rate=16_000, return_tensors="pt"))
    return time.perf_counter() - started


def compare(sources: list[Path], count: int) -> None:
    import mmintent as api
    from mmintent.features import extraction
    from mmintent.features.audio import AudioEncoder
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

    clocked(extraction.Extractor, "__init__", "loading")
    clocked(AudioEncoder, "__call__", "encoding")
    with scratch() as folder:
        api.prepare("clips", write_copies(folder, sources, count, "audio"))
        plain = plain_loop(list(folder.glob(f"*{sources[0].suffix}")))
        print(f"{count} clips: plain loop {plain:.1f} s")
        # As the command line does.
        keep_freed_memory()
        for preset in ("sdif-da", "default"):
            spent.update(loading=0, encoding=0)
            seconds = timed(api.extract, "clips", preset=preset) - spent["loading"]
            print(
                f"  --preset {preset:<8} {seconds:5.1f} s, {plain / seconds:4.1f}x the loop, "
                f"{seconds / spent['encoding'] - 1:.0%} over the encoders' own time",
                flush=True,
            )


def main() -> None:
    if not SHARED.exists():
        return print("Skipped: the extraction benchmark needs real clips in ../shared/data.")
    subprocess.run([sys.executable, "-m", "benchmarks.extraction", "audio"], check=True)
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
        compare(sorted((SHARED / "ravdess/audio").iterdir())[::9], CLIPS)
    else:
        main()
