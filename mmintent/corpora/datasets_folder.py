"""A prepared corpus as Hugging Face `datasets` sees it: its card, and loading and exporting it."""

import json
from collections import Counter
from pathlib import Path

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from mmintent.corpora.source import Source
from mmintent.errors import UserError
from mmintent.files import atomic
from mmintent.files.digests import short_digest
from mmintent.schema import MEDIA, SPLITS
from mmintent.store.corpus import Corpus, Manifest, open_corpus
from mmintent.store.corpus_writing import arrow_schema, columns_of
from mmintent.store.exports import with_export_note


def load(name: str) -> datasets.DatasetDict:
    """Opens a prepared corpus.

    Args:
        name: The name of a prepared corpus.

    Returns:
        Its `train`, `validation` and `test` splits, with what was corrected in review.
    """
    corpus = open_corpus(name)
    if not corpus.corrected.lines:
        return datasets.DatasetDict.load_from_disk(str(corpus.folder))
    return datasets.DatasetDict({s: datasets.Dataset(rows) for s, rows in _tables(corpus).items()})


def export_corpus(name: str, out: str | Path) -> list[Path]:
    """Writes one Parquet file for each split."""
    corpus = open_corpus(name)
    folder, tables = Path(out).expanduser(), _tables(corpus)
    paths = {split: folder / f"{split}.parquet" for split in SPLITS}
    with atomic.exclusive(paths["train"]):
        for split, path in paths.items():
            if path.exists() and not _holds(path, tables[split]):
                raise UserError(f"{path} holds other rows. Delete it, or choose another --out.")
        for split, path in paths.items():
            with atomic.replacing_file(path) as draft:
                pq.write_table(with_export_note(tables[split], corpus.labels), draft)
    return list(paths.values())


def _tables(corpus: Corpus) -> dict[str, pa.Table]:
    """Review may have changed the labels since their names were stored beside the rows."""
    metadata = arrow_schema(corpus.labels).metadata
    return {split: rows.replace_schema_metadata(metadata) for split, rows in corpus.splits.items()}


def _holds(path: Path, rows: pa.Table) -> bool:
    try:
        return pq.read_table(path).equals(rows)
    except pa.ArrowInvalid:
        return False


def fingerprint_of(source: Source, targets: np.ndarray) -> str:
    """Changes with anything that a run learns from or is scored on, but for the clips."""
    columns = columns_of(source.rows, targets)
    content = [values for column, values in columns.items() if column not in MEDIA]
    parts = [source.labels.names, [row.split for row in source.rows], content]
    # A public corpus's name decides this, and its fingerprint is the same in every release.
    if source.labels.out_of_scope and not source.credit:
        parts.append([source.labels.out_of_scope])
    return short_digest(parts)


def dataset_card(name: str, source: Source, manifest: Manifest) -> str:
    sizes = Counter(row.split for row in source.rows)
    lines = ["---", f"pretty_name: {json.dumps(name)}", "---", f"# {name}", ""]
    if source.credit:
        lines += [source.credit.title, "", *(f"- {line}" for line in source.credit.lines()), ""]
    lines += ["| split | rows |", "|---|---|"]
    lines += [f"| {split} | {sizes[split]:,} |" for split in SPLITS]
    # Indented blocks, where a label or a file name cannot become markup.
    lines += ["", "## Labels", ""]
    lines += [f"    {label}" for label in source.labels.names or ["a real number"]]
    lines += ["", "## Sources (SHA-256)", ""]
    lines += [f"    {sha256}  {file}" for file, sha256 in manifest.sources.items()]
    lines += ["", f"Prepared by mmintent, corpus format {manifest.format_version}.", ""]
    return "\n".join(lines)
