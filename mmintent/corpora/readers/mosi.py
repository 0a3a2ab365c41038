"""CMU-MOSI and CMU-MOSEI as MMSA ships them: opinion segments scored from -3 to 3."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from mmintent.corpora.download_folder import Download, Layout, choose
from mmintent.corpora.source import Credit, FeatureFile, Source, refuse, split_name
from mmintent.corpora.validation import number
from mmintent.errors import UserError
from mmintent.files.tables import Record
from mmintent.schema import MEDIA, Labels, Row

SIZES = {"CMU-MOSI": (1284, 229, 686), "CMU-MOSEI": (16326, 1871, 4659)}
SDK = "https://github.com/CMU-MultiComp-Lab/CMU-MultimodalSDK"
MEDIA_LINK = "clips and features are linked from https://github.com/thuiar/MMSA"
MOSI = Credit(
    "CMU-MOSI",
    licence="CC BY-NC 4.0",
    citation="Zadeh et al. (2016), MOSI: Multimodal Corpus of Sentiment Intensity and "
    "Subjectivity Analysis in Online Opinion Videos",
    media=MEDIA_LINK,
)
MOSEI = Credit(
    "CMU-MOSEI",
    licence=f"as its publishers state at {SDK}",
    citation="Zadeh et al. (2018), Multimodal Language Analysis in the Wild: CMU-MOSEI Dataset "
    "and Interpretable Dynamic Fusion Graph",
    media=MEDIA_LINK,
)


def _row(record: Record, split: str) -> Row:
    video, clip = record["video_id"], record.digits("clip_id")
    # A spreadsheet turns an id that starts with `-` into a formula, and saves `#NAME?`.
    key = f"{video}_{clip}" if re.fullmatch(r"[\w-]+", video) and clip.isdecimal() else ""
    row = Row(record.place, key, record["text"], record["label"], split_name(record["mode"]))
    row.dialogue_id, row.turn = video, int(clip) if clip.isdecimal() else None
    return row


LAYOUT = Layout({name: [name] for name in ("video_id", "clip_id", "text", "label", "mode")}, _row)


def read(source: Path, credit: Credit) -> Source:
    download = Download(source)
    found = download.tables([LAYOUT], Labels(), stem="label")
    # The two corpora have the same columns, so only their sizes tell them apart.
    other_size = next(size for title, size in SIZES.items() if title != credit.title)
    ours = [tables for tables in found if tables.sizes() != other_size]
    if not ours:
        raise UserError(f"{found[0].files[0]} is not {credit.title}: it is the other CMU corpus.")
    download.foreign_folders |= {t.folder for t in found} - {t.folder for t in ours}
    tables = choose(ours, SIZES[credit.title])
    refuse(
        [
            f"{row.place}: the label {row.label} is outside -3 to 3."
            for row in tables.rows
            if abs(number(row.label) or 0) > 3
        ]
    )
    download.attach_clips(tables, r"/([^/]+)/(\d+)", "{}_{}")
    features = [
        FeatureFile(path, MEDIA, _entries)
        for stem in ("unaligned_50", "aligned_50")
        for path in download.belonging_to(tables, download.named([stem], [".pkl"]))[:1]
    ]
    return Source(tables.rows, Labels(), tables.files, features, credit=credit)


def _entries(content: Any, modality: str) -> Iterator[tuple[str, Any]]:
    key = "vision" if modality == "video" else modality
    for split in content.values():
        lengths = split.get(f"{key}_lengths")
        for at, (spelled, padded) in enumerate(zip(split["id"], split[key], strict=True)):
            if lengths is None:
                # The aligned file gives no lengths; its padding is frames of zeros.
                filled = np.flatnonzero(np.any(padded, axis=-1))
                frames = padded[filled[0] : filled[-1] + 1] if len(filled) else padded[:1]
            else:
                frames = padded[: max(1, int(lengths[at]))]
            yield str(spelled).replace("$_$", "_"), frames


READERS = {"mosi": partial(read, credit=MOSI), "mosei": partial(read, credit=MOSEI)}
