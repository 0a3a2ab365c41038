"""Writes each input row with its prediction. Answers wait on the disk, so a kill loses few."""

import hashlib
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec

from mmintent.errors import UserError
from mmintent.files import atomic
from mmintent.files.digests import file_sha256, short_digest
from mmintent.files.tables import stream_table
from mmintent.files.tables.writing import check_destination, write_table
from mmintent.inference.inputs import Input, Inputs, Texts, as_texts
from mmintent.inference.predictor import CUT, Prediction, Predictor
from mmintent.language.text import name_key
from mmintent.runtime.console import notice
from mmintent.store.journal import drop_torn_line

OURS = ("prediction", "confidence", "out_of_scope")
FAILURES_KEPT = 10


def check_table_destination(path: Path, clips: Inputs, inputs: list[Input]) -> None:
    """Only an earlier table of predictions is replaced."""
    check_destination(path, sum(one.count for one in inputs))
    given = clips if isinstance(clips, list | tuple) else [clips]
    if any(
        isinstance(one, str | Path) and Path(one).expanduser().resolve() == path.resolve()
        for one in given
    ):
        raise UserError(f"--out {path} would replace the input. Choose another name.")
    if path.exists() and path.stat().st_size:
        try:
            stream_table(path, {name: [name] for name in OURS})
        except UserError:
            raise UserError(
                f"{path} holds something else. Delete it, or choose another --out."
            ) from None


def write_predictions(
    path: Path, predictor: Predictor, inputs: list[Input], context: Texts, top: int | None
) -> tuple[int, int, int, int, list[Prediction]]:
    """Returns the fields of `Predicted` after the first."""
    top = 1 if top is None else min(top, predictor.labels.outputs)
    job = short_digest([predictor.digest, _digest(inputs), as_texts(context), top])
    answers = path.with_name(f".{path.name}.{job}.answers")
    with atomic.exclusive(path):
        drop_torn_line(answers)
        done = sum(1 for _ in _read(answers)) if answers.exists() else 0
        with answers.open("ab") as file:
            for one in predictor.stream(inputs, context, top, done):
                file.write(msgspec.json.encode(one) + b"\n")
        counts, failures = Counter[str](), list[Prediction]()
        for one, (row, _) in zip(
            _read(answers), chain.from_iterable(i.read() for i in inputs), strict=True
        ):
            counts.update(
                rows=1, outside=one.out_of_scope, cut=CUT in one.notes, failed=one.label is None
            )
            counts.update(note=bool(one.notes), transcript=one.text != row.text)
            if one.label is None and len(failures) < FAILURES_KEPT:
                failures.append(one)
        runners_up = [f"{name}_{rank}" for rank in range(2, top + 1) for name in OURS[:2]]
        added = [*OURS, *runners_up, *(name for name in ("transcript", "note") if counts[name])]
        columns = list(dict.fromkeys(name for one in inputs for name in _distinct(one.header)))

        def rows() -> Iterator[Sequence[Any]]:
            found = _read(answers)
            for source in inputs:
                names = _distinct(source.header)
                for _, cells in source.read():
                    own, ours = dict(zip(names, cells, strict=False)), _cells(next(found))
                    yield [*map(own.get, columns), *map(ours.get, added)]

        with _keeping_earlier(path):
            write_table(path, _distinct([*added, *columns], "input")[len(added) :] + added, rows)
        for stale in path.parent.iterdir():
            if stale.name.startswith(f".{path.name}.") and stale.suffix == ".answers":
                stale.unlink()
    return counts["rows"], counts["outside"], counts["cut"], counts["failed"], failures


@contextmanager
def _keeping_earlier(path: Path) -> Iterator[None]:
    """A table that is in the way may have been edited, so it stays unless the new one equals it."""
    if not (path.exists() and path.stat().st_size):
        yield
        return
    sha256 = file_sha256(path)
    kept = path.with_name(f"{path.stem}.earlier-{sha256[:8]}{path.suffix}")
    with atomic.replacing_file(kept) as draft:
        shutil.copyfile(path, draft)
    yield
    if file_sha256(path) == sha256:
        kept.unlink()
    else:
        notice(f"{path} held other predictions, which are now in {kept}")


def _digest(inputs: list[Input]) -> str:
    """Of all that an answer depends on. A clip counts by its size and time."""
    sha256 = hashlib.sha256()
    for row in chain.from_iterable(one.rows() for one in inputs):
        files = [
            Path(clip).stat() for clip in (row.audio, row.video) if clip and Path(clip).is_file()
        ]
        sha256.update(repr((row, [(file.st_size, file.st_mtime_ns) for file in files])).encode())
    return sha256.hexdigest()


def _read(answers: Path) -> Iterator[Prediction]:
    with answers.open("rb") as file:
        yield from map(msgspec.json.Decoder(Prediction).decode, file)


def _cells(one: Prediction) -> dict[str, Any]:
    cells: dict[str, Any] = {"transcript": one.text, "note": "; ".join(one.notes) or None}
    for rank, (name, score) in enumerate(one.scores.items(), start=1):
        cells |= {f"prediction_{rank}": name, f"confidence_{rank}": round(score, 6)}
    is_outside = None if one.label is None else one.out_of_scope
    return cells | dict(zip(OURS, (one.label, cells.get("confidence_1"), is_outside), strict=True))


def _distinct(header: Sequence[str], ending: str = "again") -> list[str]:
    """A heading that is already taken gets an ending, so that no column is lost."""
    names: dict[str, str] = {}
    for name in header:
        while name_key(name) in names:
            name = f"{name}_{ending}"
        names[name_key(name)] = name
    return list(names.values())
