"""The labelled video that the video benchmarks run on.

It is `dataset-resize/` of github.com/2black0/video-emotion-recognition-javanese at commit 7050133:
240 clips with sound, in which 10 actors say 4 sentences with 6 emotions. It states no licence, so
none of it is in this project. Name your copy of that folder in ACTED_CLIPS.
"""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

FOLDS = 5


@dataclass(frozen=True)
class ActedClip:
    path: Path
    actor: int
    sentence: int
    emotion: int


def acted_clips() -> list[ActedClip]:
    if not (folder := os.environ.get("ACTED_CLIPS")):
        print("Skipped: it needs the clips that benchmarks/acted_clips.py describes.")
        sys.exit()
    paths = sorted(Path(folder).resolve().glob("*.mp4"))
    return [ActedClip(path, *map(int, path.stem[:8].split("-"))) for path in paths]


def write_fold(path: Path, clips: list[ActedClip], fold: int) -> Path:
    """Two actors are the test split, and the next is validation. The words give no label away."""
    lines = ["id,text,label,video,speaker,split"]
    for clip in clips:
        place = (clip.actor - 1 - 2 * fold) % (2 * FOLDS)
        split = "test" if place < 2 else "validation" if place == 2 else "train"
        cells = [clip.path.stem, f"sentence {clip.sentence}", f"emotion {clip.emotion}"]
        lines.append(",".join([*cells, str(clip.path), f"actor {clip.actor}", split]))
    path.write_text("\n".join(lines), encoding="utf-8")
    return path
