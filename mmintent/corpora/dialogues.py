"""What MIntRec 2.0 and MELD-DA share: rows known by dialogue and turn."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from mmintent.corpora.download_folder import Download, Layout, Tables
from mmintent.corpora.source import FeatureFile
from mmintent.files.tables import Record
from mmintent.schema import Row

ID_FORM = "dia{}_utt{}"
# `315_8` or `dia315_utt8`
KEY = r"(?:dia)?(\d+)_(?:utt)?(\d+)"


def dialogue_row(record: Record, split: str | None) -> Row:
    row = Row(record.place, "", record["text"], record["label"], split)
    row.speaker = record["speaker"] or None
    spelled = record["id"] or f"{record.digits('dialogue')}_{record.digits('turn')}"
    if match := re.fullmatch(rf"(?:[\w.-]+_)?{KEY}", spelled):
        row.dialogue_id, row.turn = str(int(match[1])), int(match[2])
        row.id = ID_FORM.format(row.dialogue_id, row.turn)
    return row


NUMBERING = {"dialogue": ["Dialogue_id"], "turn": ["Utterance_id"]}
SPEAKER = {"speaker": ["speaker_name", "speaker"]}
LAYOUTS = (
    Layout({**NUMBERING, "text": ["Text", "Utterance"], "label": ["Label"]}, dialogue_row, SPEAKER),
    Layout({name: [name] for name in ("id", "text", "label")}, dialogue_row),
)


def feature_files(download: Download, tables: Tables) -> list[FeatureFile]:
    return [replace(file, entries=_entries) for file in download.feature_files(tables)]


def _entries(content: Any, modality: str) -> Iterator[tuple[str, Any]]:
    for key, frames in content.items():
        match = re.fullmatch(KEY, str(key))
        yield (ID_FORM.format(*match.groups()) if match else str(key)), frames
