"""Generated utterances: a JSON Lines file, and a record beside it of how it was made."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from mmintent.errors import UserError
from mmintent.files import atomic
from mmintent.files.digests import file_sha256
from mmintent.files.json_files import decode_versioned, write_json, write_json_lines
from mmintent.runtime import workspace
from mmintent.store.corpus import Corpus

FORMAT_VERSION = 2


@dataclass(frozen=True)
class Provenance:
    format_version: int
    # The identity of the settings that made the file.
    job: str
    # The `words_mark` of each text that a prompt behind the file showed.
    demonstrations: list[str]
    sha256: str = ""
    # What tells the user's later edits from our own rows, each known by the digest of its text:
    # every row's label as written, the rows that were already the user's, and those pruned so far.
    written: dict[str, str] = field(default_factory=dict)
    own: list[str] = field(default_factory=list)
    pruned: list[str] = field(default_factory=list)
    # Of the file that this one replaced, which a kill can leave beside this record.
    previous_sha256: str = ""


def default_path(name: str, fraction: float = 1.0, subset_seed: int = 0, shots: int = 0) -> Path:
    """Where `augment` writes and the recipes look. Each low-resource subset has its own file."""
    size = f"{shots}-shots" if shots else f"{fraction:g}"
    subset = f"@{size}-{subset_seed}" if shots or fraction < 1 else ""
    return workspace.home() / "utterances" / f"{name}{subset}.jsonl"


def check_destination(path: Path) -> None:
    if path.suffix.lower() != ".jsonl" or path.is_dir():
        raise UserError(f"--out {path} should be a file that ends in .jsonl")


def provenance_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.meta")


def read_provenance(path: Path) -> Provenance | None:
    """None for a file that mmintent did not write."""
    record = provenance_path(path)
    if not record.exists():
        return None
    return decode_versioned(record.read_bytes(), Provenance, FORMAT_VERSION, record)


def write_utterances(path: Path, rows: list[dict], provenance: Provenance) -> None:
    """Writes the record and then the rows, so that a file of ours never lacks one."""
    with atomic.replacing_file(path) as draft:
        write_json_lines(draft, rows)
        sha256 = file_sha256(draft)
        previous = file_sha256(path) if path.exists() else sha256
        previous = "" if previous == sha256 else previous
        record = replace(provenance, sha256=sha256, previous_sha256=previous)
        write_json(provenance_path(path), record)


def move_aside(path: Path) -> Path:
    """Keeps a file that is in the way under another name, which it returns."""
    record, sha256 = read_provenance(path), file_sha256(path)
    kept = path.with_name(f"{path.stem}.earlier-{sha256[:8]}{path.suffix}")
    if record:
        write_json(provenance_path(kept), record)
    return path.replace(kept)


def is_untouched_output(path: Path, job: str) -> bool:
    record = read_provenance(path)
    return record is not None and (record.job, record.sha256) == (job, file_sha256(path))


def held_out_demonstrations(corpus: Corpus) -> dict[Path, int]:
    """The corpus's usual files whose prompts showed texts that are now held out, with how many."""
    full = default_path(corpus.name)
    paths = [*full.parent.glob(full.name), *full.parent.glob(f"{corpus.name}@*.jsonl")]
    counts = {
        path: len(corpus.held_out_marks.intersection(record.demonstrations))
        for path in paths
        if ".earlier-" not in path.name and (record := read_provenance(path))
    }
    return {path: count for path, count in counts.items() if count}
