"""`prepare` and `inspect` on the real tables, on large tables and on a 2 GB feature pickle."""

import pickle
import random
import sys
from pathlib import Path

from benchmarks.measure import SHARED, mmintent, run, scratch, write_utterances

CLIPS, FRAMES, WIDTH = 2_200, 296, 768


def write_inputs(folder: Path, kind: str, frames: int) -> None:
    """In a process of its own, since a child's peak memory starts from its parent's."""
    import torch

    from tests.sources import write_mintrec
    from tests.tiny_models import save_tiny_encoder

    sizes = (CLIPS - 400, 200, 200)
    write_mintrec(folder, sizes=sizes, features=False)
    save_tiny_encoder(folder / "encoder")
    keys = [f"S0{season}_E01_{clip}" for season, n in enumerate(sizes, 4) for clip in range(n)]
    clips = (torch.rand(frames, WIDTH) for _ in keys)
    content = dict(zip(keys, (c if kind == "torch" else c.numpy() for c in clips), strict=True))
    with (folder / "audio_feats.pkl").open("wb") as file:
        pickle.dump(content, file)


def edit(table: Path, share: float) -> None:
    """Deletes that share of the rows, adds, relabels and misspells as many, and shuffles all."""
    generator = random.Random(1)
    header, *lines = table.read_text(encoding="utf-8").split("\n")
    generator.shuffle(lines)
    count = round(share * len(lines))
    added = [f"new {line}" for line in lines[:count]]
    relabelled = [f"{line.rpartition('i')[0]}i0" for line in lines[count : 2 * count]]
    misspelled = [line.replace("k", "kk") for line in lines[2 * count : 3 * count]]
    lines = [*added, *relabelled, *misspelled, *lines[3 * count :]]
    generator.shuffle(lines)
    table.write_text("\n".join([header, *lines]), encoding="utf-8")


def time_own_table(folder: Path, rows: int) -> None:
    for share in (0.001, 0.05):
        name = f"own-{rows}-{share}"
        table = write_utterances(folder / "own.tsv", rows, [f"i{n}" for n in range(20)])
        first = mmintent("prepare", name, "--source", table)
        edit(table, share)
        again = mmintent("prepare", name, "--source", table)
        print(
            f"{rows:<9,} rows prepare {first}   with {4 * share:.1%} edited {again} "
            f"({again.seconds / first.seconds:.2f}x)"
        )
    print(f"{rows:<9,} rows inspect {mmintent('inspect', name)}")


def main() -> None:
    with scratch() as folder:
        for name in ("mintrec", "mintrec2", "meld-da", "mosi", "mosei") if SHARED.exists() else ():
            prepared = mmintent("prepare", name, "--source", SHARED / name)
            print(f"{name:<14} prepare {prepared}   inspect {mmintent('inspect', name)}")
        for rows in (25_000, 250_000):
            time_own_table(folder, rows)
    for kind, frames in (("torch", FRAMES // 10), ("torch", FRAMES), ("numpy", FRAMES)):
        with scratch() as folder:
            run(sys.executable, "-m", "benchmarks.corpora", folder, kind, frames)
            size = (folder / "audio_feats.pkl").stat().st_size / 1e6
            imported = mmintent("prepare", "mintrec", "--source", folder)
            settings = ["modalities=text,audio", "assist.data=none", "train.epochs=1"]
            trained = mmintent(
                "train", "sdif-da/mintrec", *settings, f"text.encoder={folder}/encoder"
            )
            ratio = imported.peak_mb / size
            print(
                f"{size:5.0f} MB {kind} pickle: prepare {imported} ({ratio:.2f}x)   train {trained}"
            )


if __name__ == "__main__":
    write_inputs(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3])) if sys.argv[1:] else main()
