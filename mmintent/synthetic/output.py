"""Writes a job's utterances, and keeps what the user has made of the earlier ones."""

from itertools import islice
from pathlib import Path

from mmintent.runtime.console import notice
from mmintent.store import utterances
from mmintent.store.utterances import Provenance
from mmintent.synthetic.edits import OutputRow, row_key
from mmintent.synthetic.job import Job
from mmintent.synthetic.tracing import prompt_name, request_of


def partial_path(target: Path) -> Path:
    """Where an unfinished job's rows go, so that no recipe takes them for the finished set."""
    return target.with_suffix(".partial.jsonl")


def output_rows(job: Job, model: str, style: str) -> list[OutputRow]:
    """The user's own rows, and as many of the model's as bring each intent to its number."""
    standing = job.edits.rows
    positions = {key: at for at, key in enumerate(standing)}
    rows = []
    for label, own in job.own_rows.items():
        chosen = {row_key(row["text"]): row | {"label": label} for row in own}
        for one in islice(
            job.pool.kept[label].values(), max(0, job.wanted.get(label, 0) - len(own))
        ):
            prompt = prompt_name(style, job.path.stem, one.origin["request"])
            row = {"text": one.text, "label": label, "model": model, "prompt": prompt}
            key = row_key(one.text)
            chosen[key] = row | standing.get(key, {}) | {"label": label}
        order = sorted(chosen, key=lambda key: positions.get(key, len(positions)))
        rows += [chosen[key] for key in order]
    return rows


def write_output(job: Job, rows: list[OutputRow], target: Path, is_whole: bool) -> Path:
    """Returns the file that the rows are in."""
    name, partial = job.path.stem, partial_path(target)
    out = target if is_whole else partial
    written = {row_key(row["text"]): row["label"] for row in rows}
    lost = len(job.edits.own - written.keys())
    for path in (target, partial) if is_whole else (partial,):
        record = utterances.read_provenance(path)
        is_ours = record is not None and record.job == name
        if path.exists() and is_ours and lost:
            notice(
                f"{lost:,} rows that you edited came from prompts that can no longer be used. "
                f"They are still in {utterances.move_aside(path)}"
            )
        elif path.exists() and not is_ours and path == out:
            notice(f"{out} came from other settings, and is now {utterances.move_aside(out)}")
    requests = {request_of(row.get("prompt")) for row in rows}
    shown = {mark for request in requests for mark in job.demonstrations.get(request or "", ())}
    provenance = Provenance(
        utterances.FORMAT_VERSION,
        name,
        sorted(shown),
        written=written,
        own=sorted(job.edits.own & written.keys()),
        pruned=sorted(job.edits.pruned),
    )
    utterances.write_utterances(out, rows, provenance)
    if is_whole and (record := utterances.read_provenance(partial)) and record.job == name:
        partial.unlink(missing_ok=True)
        utterances.provenance_path(partial).unlink()
    return out
