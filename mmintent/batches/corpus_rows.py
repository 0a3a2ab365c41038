"""Joins a corpus's rows to their features, and accounts for those that have none."""

import shlex

import numpy as np

from mmintent.batches.context import earlier_turns
from mmintent.batches.utterances import Track, Utterances
from mmintent.config import Config
from mmintent.errors import UserError, list_briefly
from mmintent.runtime.console import notice
from mmintent.schema import clip_of
from mmintent.store.corpus import Corpus
from mmintent.store.features import FeatureInfo, FeatureRow, FeatureSet


def _contexts(corpus: Corpus, count: int, marks_speakers: bool) -> dict[str, list[str]]:
    """By id."""
    if not count:
        return {}
    contexts = earlier_turns(corpus.rows_by_split(), count, marks_speakers)
    if not any(contexts):
        raise UserError(
            f"text.context={count} needs dialogues, and {corpus.name} has none. Give its table "
            "dialogue_id and turn columns, or add text.context=0"
        )
    return dict(zip(corpus.column("id"), contexts, strict=True))


def how_to_add(corpus: str, like: FeatureInfo) -> str:
    if like.is_imported:
        return f"Add them and run: mmintent prepare {corpus} --source FOLDER"
    flags = {"model": like.modality, "layer": "audio-layer", "stride": "audio-stride"}
    words = [f"--{flags.get(k, k)}={v}" for k, v in like.origin.items() if k != "weights"]
    other = "video" if like.modality == "audio" else "audio"
    command = shlex.join(["mmintent", "extract", corpus, *words, f"--{other}=none"])
    return f"With the clips in place, run: {command}"


def join_features(
    corpus: Corpus,
    chosen: dict[str, np.ndarray],
    features: dict[str, FeatureSet],
    config: Config,
    marks_speakers: bool,
) -> tuple[dict[str, Utterances], dict[str, int]]:
    """The `chosen` rows of each split, and counts of those that were left blank or cut."""
    splits, contexts = {}, _contexts(corpus, config.text.context, marks_speakers)
    for split, numbers in chosen.items():
        table = corpus.splits[split].take(numbers)
        ids, texts = table["id"].to_pylist(), table["text"].to_pylist()
        earlier = [contexts.get(key, []) for key in ids]
        targets, speakers = table["label"].to_numpy(), table["speaker"].to_pylist()
        clips = {
            name: list(map(clip_of, table[name].to_pylist(), table["video"].to_pylist()))
            for name in config.media
            if name not in features
        }
        splits[split] = Utterances(texts, earlier, {}, targets, ids, speakers, clips)
    counts: dict[str, int] = {}
    for modality, source in features.items():
        limit = config.media[modality].max_frames
        nothing = np.zeros((0, source.info.width), np.float16)
        missing, cut = [], 0
        for split, rows in splits.items():
            found, keys = [], corpus.feature_keys(split)
            for key in (keys[at] for at in chosen[split]):
                row = source.rows.get(key) or FeatureRow(*key, nothing)
                found.append(row.frames)
                if not len(row.frames):
                    cause = row.note.partition(":")[0]
                    named = f"{row.id} ({split}, {cause})" if cause else f"{row.id} ({split})"
                    missing.append(corpus.with_place(row.id, named))
            cut += sum(len(frames) > limit for frames in found)
            rows.media[modality] = Track.of(found, limit, source)
        counts |= {f"{modality}_blank": len(missing), f"{modality}_cut": cut}
        if cut:
            notice(f"{cut:,} rows are cut to {modality}.max_frames={limit}.")
        if not missing:
            continue
        problem = f"{len(missing):,} rows of {corpus.name} have no {modality} features"
        if config.train.missing_features == "error":
            raise UserError(
                f"{problem}: {list_briefly(missing, 12, '; ')}.\n"
                f"{how_to_add(corpus.name, source.info)}\n"
                "Or add train.missing_features=blank, to keep each such row with one blank frame."
            )
        notice(f"{problem}, and get one blank frame each: {list_briefly(missing, 12, '; ')}.")
    return splits, counts
