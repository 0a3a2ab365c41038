"""Small made-up downloads, in the publishers' layouts."""

import csv
import json
import pickle
from pathlib import Path

import numpy as np
import torch

from tests.tiny_models import WORDS

INTENTS = ["Complain", "Praise", "Apologise", "Thank"]
MINTREC_COLUMNS = ["season", "episode", "clip", "text", "label"]


def write_table(path, header, rows, separator=None):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, delimiter=separator or ("\t" if path.suffix == ".tsv" else ","))
        writer.writerows([header, *rows])
    return path


def write_pickle(path, content, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(pickle.dumps(content, **options))
    return path


def read_lines(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]


def write_mintrec(folder, signal="text", sizes=(96, 32, 48), features=True):
    """Four intents, told only by `signal`: text, audio, video, text+audio or text+video."""
    generator = np.random.default_rng(0)
    audio, video = {}, {}
    for season, (split, size) in enumerate(zip(("train", "dev", "test"), sizes, strict=True), 4):
        rows = []
        for clip in range(size):
            label, key = clip % 4, f"S0{season}_E01_{clip}"
            words = list(generator.choice(WORDS[4:], generator.integers(2, 7)))
            sound = generator.normal(size=(generator.integers(3, 12), 12)).astype("float32")
            picture = generator.normal(size=(generator.integers(2, 8), 1, 8)).astype("float32")
            if signal == "text":
                words.append(WORDS[label])
            elif signal == "audio":
                sound[:, label] += 4
            elif signal == "video":
                picture[:, 0, label] += 4
            else:
                # Neither half says anything about the label without the other.
                flip = generator.integers(2)
                words += [WORDS[flip]] * 6
                label %= 2
                (sound if signal == "text+audio" else picture)[..., label ^ flip] += 4
            rows.append([f"S0{season}", "E01", clip, " ".join(words), INTENTS[label]])
            audio[key], video[key] = torch.from_numpy(sound), list(picture)
        write_table(folder / f"{split}.tsv", MINTREC_COLUMNS, rows)
    if features:
        write_pickle(folder / "audio_data" / "audio_feats.pkl", audio)
        write_pickle(folder / "video_data" / "video_feats.pkl", video)
    return folder


def write_dialogues(folder, labels, first=0, size=24, speaker="speakername"):
    """MIntRec 2.0's layout. The text's last word tells the label."""
    header = ["Dialogue_id", "Utterance_id", "Text", "Label", "Start_timestamp", speaker]
    for dialogue, split in enumerate(("train", "dev", "test")):
        rows = []
        for at in range(size):
            label = labels[at % len(labels)]
            word = WORDS[4 + at % 7] if label == "UNK" else WORDS[at % len(labels)]
            rows.append([dialogue, first + 2 * at, word, label, "65", "Amy"])
        write_table(folder / f"{split}.tsv", header, rows)
    return folder


def write_mosi(folder, size=16):
    """MMSA's layout, with both pickles. Row `n` has `2 + n % 3` real frames."""
    header = ["video_id", "clip_id", "text", "label", "label_T", "mode"]
    rows, unaligned, aligned = [], {}, {}
    for mode, video in (("train", "-3g5_ACwYnA"), ("valid", "00123"), ("test", "1e5")):
        rows += [[video, n, WORDS[n % 4].upper(), n % 4 - 1.5, "", mode] for n in range(size)]
        lengths = [2 + n % 3 for n in range(size)]
        real = (np.arange(6) < np.array(lengths)[:, None])[..., None]
        audio, vision = np.ones((size, 6, 5)) * real, np.ones((size, 6, 20)) * real
        audio[0, 0, 0] = -np.inf
        ids = np.array([f"{video}$_${n}" for n in range(size)])
        aligned[mode] = {
            "id": ids,
            "audio": audio,
            "vision": vision,
            "raw_text": ids.astype(object),
        }
        unaligned[mode] = aligned[mode] | {"audio_lengths": lengths, "vision_lengths": lengths}
    write_table(folder / "label.csv", header, rows)
    write_pickle(folder / "Processed" / "aligned_50.pkl", aligned)
    write_pickle(folder / "Processed" / "unaligned_50.pkl", unaligned)
    return folder


def write_assist_set(extra=()):
    rows = [[f"{n} {WORDS[n % 4]}", INTENTS[n % 4].lower()] for n in range(200)]
    return write_table("assist.csv", ["text", "label"], [*rows, *extra])
