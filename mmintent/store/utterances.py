"""Generated utterances: a JSON Lines file, and a record beside it of how it was made."""

from dataclasses import dataclass
from pathlib import Path

from mmintent import workspace
from mmintent.errors import UserError
from mmintent.store.corpus import Corpus
from mmintent.text import text_key

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Provenance:
    format_version: int
    # The identity of the settings that made the file.
    job: str
    sha256: str
    # The `fingerprint` of each corpus text that a prompt could show.
    demonstrations: list[str]


def default_path(name: str, fraction: float = 1.0, subset_seed: int = 0) -> Path:
    """Where `augment` writes and the recipes look. Each low-resource subset has its own file."""
    subset = "" if fraction == 1 else f"@{fraction:g}-{subset_seed}"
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
    return workspace.decode_versioned(record.read_bytes(), Provenance, FORMAT_VERSION, record)


def write_utterances(path: Path, rows: list[dict], job: str, demonstrations: list[str]) -> None:
    """The record goes first, so that a file of ours is never without one."""
    with workspace.replacing_file(path) as draft:
        workspace.write_json_lines(draft, rows)
        sha256 = workspace.file_sha256(draft)
        provenance = Provenance(FORMAT_VERSION, job, sha256, demonstrations)
        workspace.write_json(provenance_path(path), provenance)


def make_way(path: Path, job: str) -> Path | None:
    """Moves aside what other settings, or an editor, left at `path`. Returns where it went."""
    if not path.exists() or _is_output_of(path, job):
        return None
    earlier, sha256 = read_provenance(path), workspace.file_sha256(path)
    kept = path.with_name(f"{path.stem}.earlier-{sha256[:8]}{path.suffix}")
    if earlier:
        workspace.write_json(provenance_path(kept), earlier)
    return path.replace(kept)


def discard(path: Path, job: str) -> None:
    """Deletes a file that `job` wrote and nobody has changed."""
    if path.exists() and _is_output_of(path, job):
        path.unlink()
        provenance_path(path).unlink()


def _is_output_of(path: Path, job: str) -> bool:
    record = read_provenance(path)
    return record is not None and (record.job, record.sha256) == (job, workspace.file_sha256(path))


def fingerprint(text: str) -> str:
    return workspace.digest(text_key(text))


def unseen_demonstrations(path: Path, train_texts: list[str]) -> int:
    """How many of the corpus rows behind the file's prompts are not among `train_texts`."""
    provenance = read_provenance(path)
    if provenance is None:
        return 0
    return len(set(provenance.demonstrations) - set(map(fingerprint, train_texts)))


def stale_utterances(corpus: Corpus) -> list[Path]:
    full = default_path(corpus.name)
    paths = [*full.parent.glob(full.name), *full.parent.glob(f"{corpus.name}@*.jsonl")]
    return [
        path
        for path in paths
        if ".earlier-" not in path.name
        and unseen_demonstrations(path, corpus.column("text", "train"))
    ]
