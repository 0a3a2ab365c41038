"""MIntRec: 2,224 clips from Superstore, under 20 intents or the two groups that they fall into."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from mmintent.corpora.download_folder import Download, Layout, choose
from mmintent.corpora.source import Box, Credit, Source
from mmintent.errors import UserError, list_briefly
from mmintent.files.tables import Record
from mmintent.runtime.console import notice
from mmintent.schema import Labels, Row

NAMES = (
    *("Complain", "Praise", "Apologise", "Thank", "Criticize", "Agree", "Taunt", "Flaunt", "Joke"),
    *("Oppose", "Comfort", "Care", "Inform", "Advise", "Arrange", "Introduce", "Leave", "Prevent"),
    *("Greet", "Ask for help"),
)
GOALS = ("Comfort", *NAMES[-8:])
LABELS = Labels(NAMES)
BINARY_LABELS = Labels(
    ("Emotion", "Goal"), {name: "Goal" if name in GOALS else "Emotion" for name in NAMES}
)
SIZES = (1334, 445, 445)
CREDIT = Credit(
    "MIntRec",
    licence="as its publishers state at https://github.com/thuiar/MIntRec",
    citation="Zhang et al. (2022), MIntRec: A New Dataset for Multimodal Intent Recognition",
    media="clips and features are linked from https://github.com/thuiar/MIntRec",
)
ID = r"S(\d+)_E(\d+)_(\d+)"


def _row(record: Record, split: str) -> Row:
    spelled = record["id"] or f"{record['season']}_{record['episode']}_{record.digits('clip')}"
    match = re.fullmatch(f"(?:MIntRec_)?{ID}", spelled, re.IGNORECASE)
    key = "S{}_E{}_{}".format(*match.groups()) if match else ""
    return Row(record.place, key, record["text"], record["label"], split)


LAYOUTS = (
    Layout({name: [name] for name in ("season", "episode", "clip", "text", "label")}, _row),
    Layout({name: [name] for name in ("id", "text", "label")}, _row),
)


def read(source: Path) -> Source:
    download = Download(source)
    tables = choose(download.tables(LAYOUTS, LABELS), SIZES)
    download.attach_clips(tables, r"S(\d+)[/_]E(\d+)[/_](\d+)", "S{}_E{}_{}")
    annotations = download.belonging_to(tables, download.named(["speaker_annotations"], [".json"]))
    boxes = _boxes(annotations[0]) if annotations else []
    files = tables.files + annotations[:1]
    return Source(tables.rows, LABELS, files, download.feature_files(tables), boxes, CREDIT)


def read_binary(source: Path) -> Source:
    return replace(read(source), labels=BINARY_LABELS)


@dataclass(frozen=True)
class _Annotation:
    bbox: list[float] | None = None


def _boxes(path: Path) -> list[Box]:
    try:
        annotations = msgspec.json.decode(path.read_bytes(), type=dict[str, _Annotation | None])
    except msgspec.DecodeError as error:
        raise UserError(f"{path} does not hold speaker boxes: {error}.") from None
    boxes, unusable = [], []
    for key, annotation in annotations.items():
        match = re.match(rf"({ID})_(?:frame_)?(?P<frame>\d+)", key)
        if match and annotation and annotation.bbox and len(annotation.bbox) >= 4:
            left, top, right, bottom = annotation.bbox[:4]
            boxes.append(Box(match[1], int(match["frame"]), (left, top, right, bottom)))
        else:
            unusable.append(repr(key))
    if unusable:
        problem = (
            f"{path}: {len(unusable):,} entries lack a key like S04_E01_103_FRAME_X.jpg or a bbox "
            f"of four numbers: {list_briefly(unusable, 3)}."
        )
        if not boxes:
            raise UserError(problem)
        notice(f"{problem} They are passed over.")
    return boxes


READERS = {"mintrec": read, "mintrec-binary": read_binary}
