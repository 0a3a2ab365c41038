"""Finds one public corpus in a download, however its archive nested it."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mmintent.corpora.source import FeatureFile, split_name
from mmintent.errors import UserError, bullets, list_briefly
from mmintent.features.clips import VIDEO_SUFFIXES
from mmintent.files.tables import SUFFIXES, Headings, MissingColumns, Record, read_table
from mmintent.language.text import name_key
from mmintent.runtime.console import notice
from mmintent.schema import SPLITS, Labels, Row

MAX_FILES = 2_000_000
# The publishers' names first, then the repacks'.
FEATURE_NAMES = {
    "audio_feats": "audio",
    "wavlm_feats": "audio",
    "video_feats": "video",
    "swin_roi": "video",
    "swin_feats": "video",
    "wavlm_feats_binary": "audio",
    "swin_roi_binary": "video",
}


class NoTables(UserError):
    """The download holds no table of this corpus at all."""


@dataclass(frozen=True)
class Layout:
    """One set of columns in which a corpus is shipped."""

    required: Headings
    # The row, with an empty id where the record's is not of this corpus's form.
    to_row: Callable[[Record, str], Row]
    optional: Headings = field(default_factory=dict)


@dataclass
class Tables:
    """A folder's tables of one corpus."""

    folder: Path
    files: list[Path] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)

    def sizes(self) -> tuple[int, ...]:
        return tuple(sum(row.split == split for row in self.rows) for split in SPLITS)


class Download:
    def __init__(self, source: Path) -> None:
        self.root = source if source.is_dir() else source.parent
        self.files = _list_files(self.root)
        self.foreign_folders: set[Path] = set()

    def named(self, stems: Iterable[str], suffixes: Sequence[str]) -> list[Path]:
        wanted = {f"{stem}{suffix}" for stem in stems for suffix in suffixes}
        return [path for path in self.files if path.name.lower() in wanted]

    def tables(self, layouts: Sequence[Layout], labels: Labels, stem: str = "") -> list[Tables]:
        """Each folder with this corpus's split tables, or with its one table named `stem`."""
        by_folder: dict[Path, Tables] = {}
        passed_over: dict[Path, list[UserError]] = defaultdict(list)
        for path in self.files:
            split = split_name(path.stem)
            named_so = path.stem.lower() == stem if stem else split in SPLITS
            if not named_so or path.suffix.lower() not in SUFFIXES:
                continue
            try:
                rows = _read_rows(path, split, layouts, labels)
            except UserError as error:
                passed_over[path.parent].append(error)
                continue
            tables = by_folder.setdefault(path.parent, Tables(path.parent))
            # The same split saved again in another format is one table, not two.
            if _content(rows) != _content([r for r in tables.rows if stem or r.split == split]):
                tables.files.append(path)
                tables.rows += rows
        for folder, errors in passed_over.items():
            if folder in by_folder and not all(by_folder[folder].sizes()):
                raise errors[0]
        self.foreign_folders = passed_over.keys() - by_folder.keys()
        if not by_folder:
            wanted = f"{stem}.csv" if stem else "train.tsv, dev.tsv and test.tsv"
            reasons = [str(errors[0]) for errors in passed_over.values()]
            found = (
                reasons or [str(path.relative_to(self.root)) for path in self.files] or ["no files"]
            )
            raise NoTables(f"Looked for {wanted} under {self.root}, and found:{bullets(found)}")
        return list(by_folder.values())

    def belonging_to(self, tables: Tables, paths: Iterable[Path]) -> list[Path]:
        """Leaves out what lies nearer to another corpus's tables. The nearest comes first."""
        by_folder = defaultdict(list)
        for path in paths:
            by_folder[path.parent].append(path)
        return [
            path
            for folder in sorted(by_folder, key=lambda f: -_shared_depth(f, tables.folder))
            if all(
                _shared_depth(folder, other) <= _shared_depth(folder, tables.folder)
                for other in self.foreign_folders
            )
            for path in by_folder[folder]
        ]

    def feature_files(self, tables: Tables) -> list[FeatureFile]:
        nearest = (
            (self.belonging_to(tables, self.named([stem], [".pkl"])), modality)
            for stem, modality in FEATURE_NAMES.items()
        )
        return [FeatureFile(paths[0], (modality,)) for paths, modality in nearest if paths]

    def attach_clips(self, tables: Tables, pattern: str, id_form: str) -> None:
        """`pattern` matches the end of a clip's path, and its groups fill in `id_form`."""
        matcher = re.compile(f"(?:{pattern})\\.\\w+$", re.IGNORECASE)
        videos = (path for path in self.files if path.suffix.lower() in VIDEO_SUFFIXES)
        clips: dict[str, str] = {}
        for path in self.belonging_to(tables, videos):
            if match := matcher.search(path.absolute().as_posix()):
                parts = [part for part in match.groups() if part is not None]
                clips.setdefault(id_form.format(*parts), os.path.abspath(path))  # noqa: PTH100
        for row in tables.rows:
            row.audio = row.video = clips.get(row.id)
        missing = [f"{row.place}: {row.id}" for row in tables.rows if not row.video]
        if 0 < len(missing) < len(tables.rows):
            notice(f"{len(missing):,} rows have no clip, and are kept:{bullets(missing, 20)}")


def choose(found: list[Tables], published: tuple[int, ...]) -> Tables:
    """The one complete copy. Among several, the one of the published size."""
    complete = [tables for tables in found if all(tables.sizes())]
    if not complete:
        tables = max(found, key=lambda tables: len(tables.rows))
        missing = [s for s, size in zip(SPLITS, tables.sizes(), strict=True) if not size]
        raise UserError(
            f"{tables.folder} has no {' or '.join(missing)} split "
            "(looked for train, dev and test; "
            f"read {list_briefly([file.name for file in tables.files])}). "
            "Add it, or leave out --source to download the annotations."
        )
    best = [tables for tables in complete if tables.sizes() == published] or complete
    if any(_content(tables.rows) != _content(best[0].rows) for tables in best[1:]):
        folders = [tables.folder for tables in best]
        raise UserError(f"These copies differ. Give one as --source:{bullets(folders)}")
    if best[0].sizes() != published:
        ours, theirs = (" / ".join(f"{n:,}" for n in s) for s in (best[0].sizes(), published))
        notice(f"This copy has {ours} rows and the published corpus {theirs}: scores will differ.")
    return best[0]


def _read_rows(path: Path, split: str, layouts: Sequence[Layout], labels: Labels) -> list[Row]:
    errors = []
    for layout in layouts:
        try:
            records = read_table(path, layout.required, layout.optional)
        except MissingColumns as error:
            errors.append(error)
            continue
        rows = [layout.to_row(record, split) for record in records]
        known = labels.indices()
        ours = sum(bool(row.id) and (not known or name_key(row.label) in known) for row in rows)
        if ours <= len(rows) / 2:
            raise UserError(f"{path} has the ids or labels of another corpus.")
        return rows
    others = (", ".join(names[0] for names in other.required.values()) for other in layouts[1:])
    raise UserError(" ".join([str(errors[0]), *(f"It could also have {o}." for o in others)]))


def _content(rows: list[Row]) -> list[tuple[str, str, str]]:
    return sorted((row.id, row.text, name_key(row.label)) for row in rows)


def _shared_depth(first: Path, second: Path) -> int:
    return len(Path(os.path.commonpath([first, second])).parts)


def _list_files(root: Path) -> list[Path]:
    files: list[Path] = []
    visited = set()
    for folder, subfolders, names in os.walk(root, followlinks=True):
        here = Path(folder)
        # A prepared corpus inside the source is a result, and a link can lead in a circle.
        if here.resolve() in visited or "dataset_dict.json" in names:
            subfolders.clear()
            continue
        visited.add(here.resolve())
        subfolders[:] = sorted(n for n in subfolders if not n.startswith((".", "__MACOSX")))
        files += [here / name for name in sorted(names) if not name.startswith((".", "~$"))]
        if len(files) > MAX_FILES:
            raise UserError(f"{root} has over {MAX_FILES:,} files. Give the corpus's own folder.")
    return files
