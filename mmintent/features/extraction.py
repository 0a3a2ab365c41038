"""`extract`: a corpus's clips into feature sets, in shards that survive a kill."""

import re
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from mmintent.errors import UserError, bullets
from mmintent.features import settings as options
from mmintent.features.clips import NO_CLIP
from mmintent.features.contact_sheet import (
    Strip,
    check_destination,
    rows_to_show,
    write_contact_sheet,
)
from mmintent.features.extractor import Clip, Extractor
from mmintent.files import atomic
from mmintent.files.digests import short_digest
from mmintent.runtime.cluster import map_tasks, require_ray
from mmintent.runtime.console import notice, progress
from mmintent.store import features
from mmintent.store.corpus import Corpus, open_corpus
from mmintent.store.features import FeatureInfo, FeatureRow, FeatureSet

SHARD_CLIPS = {"audio": 64, "video": 32}


@dataclass(frozen=True)
class Extracted:
    """A feature set that `extract` made."""

    info: FeatureInfo
    path: Path
    rows: int
    # By id, why a row has no features, or why its speaker is in doubt.
    notes: dict[str, str]
    without_features: int


def extract(
    name: str,
    *,
    audio: str | Path | None = None,
    video: str | Path | None = None,
    preset: str = "default",
    audio_layer: int | None = None,
    audio_stride: int | None = None,
    fps: float | None = None,
    detector: str | Path | None = None,
    contact_sheet: str | Path | None = None,
    ray: str | None = None,
) -> dict[str, Extracted]:
    """Turns a corpus's clips into audio and video features, and makes those its default.

    A clip that the set already holds is not encoded again.

    Args:
        name: The name of a prepared corpus.
        audio: A Whisper, wav2vec 2.0 or WavLM model, or `none` to leave sound out.
        video: A DINOv2, Swin or ResNet model, or `none` to leave pictures out.
        preset: `default`, `sdif-da` or `duodn`: the models and rates that are not given.
        audio_layer: The audio model's layer that is kept, counted from 1.
        audio_stride: How many of its 20 ms frames are averaged into one.
        fps: Video frames a second.
        detector: `yunet` or its ONNX file for the face that speaks, a DETR model for the largest
            person, or `none` for the whole frame.
        contact_sheet: A `.png` file, for a picture of some clips with the boxes that were chosen.
        ray: The address of a Ray cluster to spread the work over, or `auto` for a local one.

    Returns:
        For each modality, the feature set and the clips that gave trouble.
    """
    corpus, base = open_corpus(name), options.find_preset(preset)
    require_ray(ray)
    plans: list[options.Settings] = []
    if _wanted(corpus, "audio", audio):
        plans.append(options.audio_settings(base, audio, audio_layer, audio_stride))
    if _wanted(corpus, "video", video):
        plans.append(options.video_settings(base, video, fps, detector))
    if not plans:
        raise UserError(
            f"{corpus.name} has no clips to extract from. Put them beside its tables, or name them "
            f"in an audio or video column, and run: mmintent prepare {corpus.name} --source PATH"
        )
    sheet = Path(contact_sheet).expanduser() if contact_sheet else None
    if sheet:
        if not isinstance(plans[-1], options.VideoSettings):
            raise UserError("--contact-sheet shows video, and none is extracted. Drop it.")
        check_destination(sheet)
    # All are loaded first, so that a model which is out of reach costs no work.
    extractors = list(map(Extractor, plans))
    done = [_extract_set(corpus, extractor, ray) for extractor in extractors]
    if sheet:
        _show_speakers(corpus, extractors[-1], done[-1].notes, sheet)
    if not any(one.rows for one in done):
        raise UserError(f"No clip of {corpus.name} could be used. The causes are above.")
    return {one.info.modality: one for one in done if one.rows}


def _wanted(corpus: Corpus, modality: str, model: str | Path | None) -> bool:
    if str(model or "").lower() == "none":
        return False
    has_clips = any(corpus.clips(modality))
    if model and not has_clips:
        raise UserError(f"No row of {corpus.name} has a clip with {modality}. Drop --{modality}.")
    return has_clips


def _show_speakers(corpus: Corpus, extractor: Extractor, notes: dict[str, str], path: Path) -> None:
    clips, boxes = (
        dict(zip(corpus.column("id"), corpus.clips("video"), strict=True)),
        corpus.boxes(),
    )
    strips: list[Strip] = []
    for key in rows_to_show([key for key in clips if clips[key]], notes):
        marked = extractor.marked_frames(Clip(clips[key], boxes.get(key, {})))
        strips.append((f"{key}   {notes.get(key, '')}", marked))
    write_contact_sheet(path, strips)


def _extract_set(corpus: Corpus, extractor: Extractor, ray: str | None) -> Extracted:
    modality, origin = extractor.modality, extractor.origin
    stem = re.sub(r"[^\w-]+", "-", Path(extractor.settings.model).name.lower())
    name = f"{stem}-{short_digest(origin)[:8]}"
    path = features.feature_path(corpus.name, modality, name)
    boxes = corpus.boxes() if modality == "video" else {}
    width, version = extractor.encoder.width, features.FORMAT_VERSION
    info = FeatureInfo(version, modality, name, width, origin, "", annotated=bool(boxes))
    with atomic.exclusive(path):
        earlier = FeatureSet(path) if path.exists() else None
        wanted, clips = _wanted_rows(corpus, info, boxes, earlier)
        info, misread = _check_format_1(extractor, info, earlier, clips)
        # A clip that failed is tried again, since a busy machine can be the cause.
        done = {row.clip for row in earlier or () if len(row.frames)} - misread
        done |= {row.clip for shard in _shards(path) for row in shard if len(row.frames)}
        earlier_info = earlier and earlier.info
        # Windows does not replace a file that is still mapped.
        del earlier
        waiting = {digest: clip for digest, clip in clips.items() if digest not in done}
        if reused := len(clips) - len(waiting):
            notice(f"{modality}: {reused:,} clips are done, and {len(waiting):,} to go.")
        _write_shards(extractor, waiting, _shard_folder(path), info, ray)

        # Each row's frames give way to an array of no width, which still has their number.
        outcomes = [r._replace(frames=np.empty((len(r.frames), 0))) for r in _filled(wanted, path)]
        notes = {row.id: row.note for row in outcomes if row.note}
        usable = sum(len(row.frames) > 0 for row in outcomes)
        _report(corpus, modality, notes)
        info = replace(info, content=features.content_digest(outcomes))
        if usable and earlier_info != info:
            with atomic.replacing_file(path) as draft:
                features.write_features(draft, info, _filled(wanted, path))
        if usable:
            features.make_default(path)
        shutil.rmtree(_shard_folder(path), ignore_errors=True)
    return Extracted(info, path, usable, notes, len(wanted) - usable)


def _check_format_1(
    extractor: Extractor, info: FeatureInfo, earlier: FeatureSet | None, clips: dict[str, Clip]
) -> tuple[FeatureInfo, set[str]]:
    """`info` with the outcome, and the digests of the clips that were decoded wrongly."""
    if earlier is None:
        return info, set()
    unchecked = earlier.unchecked_clips
    at_hand = sorted(unchecked & clips.keys())
    misread = set(compress(at_hand, extractor.were_misread([clips[key] for key in at_hand])))
    if misread:
        notice(f"{info.modality}: an earlier release may have misread {len(misread):,} clips.")
    was_mended = earlier.info.was_mended or bool(misread)
    out_of_reach = sorted(unchecked - clips.keys())
    return replace(info, unchecked_clips=out_of_reach, was_mended=was_mended), misread


def _wanted_rows(
    corpus: Corpus, info: FeatureInfo, boxes: dict[str, Any], earlier: FeatureSet | None
) -> tuple[list[FeatureRow], dict[str, Clip]]:
    """The set's rows, still without frames, and the clips that can be read, by digest."""
    rows, clips = [], {}
    nothing = np.zeros((0, info.width), np.float16)
    for (key, text), path in zip(corpus.feature_keys(), corpus.clips(info.modality), strict=True):
        if path and (digest := features.clip_digest(path, boxes.get(key))):
            clips[digest] = Clip(path, boxes.get(key, {}))
        else:
            # A clip that is out of reach keeps the features that it had.
            before = earlier.rows.get((key, text)) if earlier else None
            digest = before.clip if before else ""
        note = f"missing: there is no file {path}" if path else NO_CLIP
        rows.append(FeatureRow(key, text, nothing, digest, note))
    return rows, clips


def _filled(wanted: list[FeatureRow], path: Path) -> Iterator[FeatureRow]:
    """The rows with their clips' frames, in the order of storage: one shard is open at a time."""
    by_clip = defaultdict(list)
    for row in wanted:
        by_clip[row.clip].append(row)
    yield from by_clip.pop("", [])
    for stored in _stored_rows(path):
        for row in by_clip.pop(stored.clip, []):
            yield stored._replace(id=row.id, text=row.text)


def _stored_rows(path: Path) -> Iterator[FeatureRow]:
    """The newest come first."""
    for shard in _shards(path):
        yield from shard
    if path.exists():
        yield from FeatureSet(path)


def _shards(path: Path) -> Iterator[FeatureSet]:
    """The newest come first. One that an earlier release left is not trusted."""
    shards = map(FeatureSet, sorted(_shard_folder(path).glob("*.arrow"), reverse=True))
    return (shard for shard in shards if shard.info.format_version > 1)


def _shard_folder(path: Path) -> Path:
    return path.with_name(f".{path.stem}.shards")


def _write_shards(
    extractor: Extractor, waiting: dict[str, Clip], folder: Path, info: FeatureInfo, ray: str | None
) -> None:
    size, digests = SHARD_CLIPS[extractor.modality], list(waiting)
    groups = [digests[first : first + size] for first in range(0, len(digests), size)]
    tasks = [[waiting[digest] for digest in group] for group in groups]
    number, done = len(list(folder.glob("*.arrow"))), 0
    with progress(f"Extracting {extractor.modality}", len(digests)) as advance:
        for at, results in map_tasks(extractor, tasks, ray):
            rows = [
                FeatureRow(digest, "", frames, digest, note)
                for digest, (frames, note) in zip(groups[at], results, strict=True)
            ]
            with atomic.replacing_file(folder / f"{number:08}.arrow") as draft:
                features.write_features(draft, info, rows)
            number, done = number + 1, done + len(rows)
            advance(done)


def _report(corpus: Corpus, modality: str, notes: dict[str, str]) -> None:
    for cause, count in Counter(note.partition(":")[0] for note in notes.values()).items():
        named = [
            corpus.with_place(key, f"{key}: {note}")
            for key, note in notes.items()
            if note.startswith(cause)
        ]
        notice(f"{modality}: {count:,} {cause}{bullets(named)}")
