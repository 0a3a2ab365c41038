"""What a run has learned from, as marks, so that it is never scored on the same rows."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from mmintent.files import atomic
from mmintent.files.digests import short_digest
from mmintent.files.json_files import decode_versioned
from mmintent.store.corpus import Corpus
from mmintent.store.features import FeatureSet
from mmintent.store.marks import text_mark, words_mark

FORMAT_VERSION = 1
LEARNED = "learned.json"


@dataclass(frozen=True)
class Learned:
    format_version: int
    # The train rows, the assist rows, and the texts that the assist rows' prompts showed.
    trained: frozenset[str]
    # The validation rows, which chose the epoch, the temperature and perhaps the threshold.
    validated: frozenset[str]

    @classmethod
    def of(
        cls,
        corpus: Corpus,
        train_rows: np.ndarray,
        features: Mapping[str, FeatureSet],
        assist_texts: Iterable[str],
        demonstrations: Iterable[str],
        trains_on_validation: bool = False,
    ) -> "Learned":
        train, validation = (_row_marks(corpus, s, features) for s in ("train", "validation"))
        trained = [*(train[at] for at in train_rows), *map(text_mark, assist_texts)]
        trained += validation if trains_on_validation else []
        return cls(FORMAT_VERSION, frozenset([*trained, *demonstrations]), frozenset(validation))

    def together_with(self, other: "Learned") -> "Learned":
        return Learned(
            FORMAT_VERSION, self.trained | other.trained, self.validated | other.validated
        )

    def finds(
        self, corpus: Corpus, split: str, features: Mapping[str, FeatureSet], as_test: bool
    ) -> np.ndarray:
        """For each row of the split, whether the run has met it, in any wording that it has had.

        A validation row may serve as one again, so it counts only `as_test`.
        """
        known = self.trained | self.validated if as_test else self.trained
        former = corpus.history.former_marks
        columns = corpus.column("id", split), corpus.column("text", split)
        rows = zip(_row_marks(corpus, split, features), *columns, strict=True)
        return np.array(
            [
                not known.isdisjoint(
                    [mark, text_mark(text), words_mark(text), *former.get(key, ())]
                )
                for mark, key, text in rows
            ],
            dtype=bool,
        )


def read_learned(run_folder: Path) -> Learned | None:
    """None for a run in format 1."""
    path = run_folder / LEARNED
    if not path.exists():
        return None
    return decode_versioned(path.read_bytes(), Learned, FORMAT_VERSION, path)


def write_learned(run_folder: Path, learned: Learned, adds: bool) -> None:
    """With `adds`, earlier seeds' marks stay: a prompt may no longer be traceable."""
    if earlier := read_learned(run_folder) if adds else None:
        learned = Learned(FORMAT_VERSION, learned.trained | earlier.trained, learned.validated)
    with atomic.replacing_file(run_folder / LEARNED) as draft:
        draft.write_bytes(msgspec.json.encode(learned, order="deterministic"))


def _row_marks(corpus: Corpus, split: str, features: Mapping[str, FeatureSet]) -> list[str]:
    """A mark for each row: of its text or, for a run with media, of its recording."""
    if not features:
        return list(map(text_mark, corpus.column("text", split)))
    sets = [features[modality] for modality in sorted(features)]
    return [_recording_mark(key, sets) for key in corpus.feature_keys(split)]


def _recording_mark(key: tuple[str, str], sets: Sequence[FeatureSet]) -> str:
    parts: list[object] = []
    for found in sets:
        row = found.rows.get(key)
        if row is None or not len(row.frames):
            parts.append(None)
        elif found.info.is_imported:
            # No clip is at hand, and one frame is enough to tell two recordings apart.
            parts.append([len(row.frames), row.frames[len(row.frames) // 2].tobytes()])
            found.note_read(row.frames.nbytes)
        else:
            parts.append(row.clip)
    return short_digest(parts if any(parts) else ["blank", text_mark(key[1])])
