"""`report`: one self-contained page, and its tables as Markdown, LaTeX and CSV."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from mmintent.errors import UserError, list_briefly
from mmintent.files import atomic
from mmintent.files.tables import format_of
from mmintent.reporting import formats, plots, results
from mmintent.reporting.comparison import Group, ReportedRun, group_runs
from mmintent.reporting.ownership import check_ours, digest_of
from mmintent.reporting.rivals import add_rivals
from mmintent.runtime.console import notice
from mmintent.store.run import CONFIG, Run
from mmintent.store.suite import is_suite_index
from mmintent.version import __version__

TEMPLATE = Path(__file__).with_name("page.html")
CONFUSION_CLASSES = 40
SUFFIXES = (".md", ".tex", ".csv")


def report(runs: str | Path | Run | Sequence[str | Path | Run], out: str | Path) -> list[Path]:
    """Compares runs on one self-contained page, and writes its tables beside it.

    Args:
        runs: One or several runs, their folders, or the index files of suites. Beside them, tables
            of other systems' test predictions, with `id`, `prediction` and perhaps `seed`.
        out: The `.html` file. The tables get its name, with `.md`, `.tex` and `.csv`.

    Returns:
        The page and the three tables.
    """
    page = Path(out).expanduser()
    if page.suffix.lower() != ".html":
        raise UserError(f"--out {page} should end in .html")
    beside = [page.with_suffix(suffix) for suffix in SUFFIXES]
    check_ours(page, beside)
    given = [runs] if isinstance(runs, str | Path | Run) else list(runs)
    others = list(dict.fromkeys(Path(str(item)).expanduser() for item in filter(_is_table, given)))
    groups = group_runs([item for item in given if not _is_table(item)])
    add_rivals(groups, others)
    if len(groups) > 1:
        titles = list_briefly([group.title for group in groups], 10)
        notice(f"The runs have different test rows, and are compared only within: {titles}.")

    for group in (group for group in groups if group.is_narrowed):
        notice(f"The runs have different test rows, so their figures are those of {group.title}.")

    sections = [_section(group) for group in groups]
    tables = [table for section in sections for table in section["tables"]]
    template = jinja2.Template(TEMPLATE.read_text(encoding="utf-8"), autoescape=True)
    contents = [
        write(tables) for write in (formats.markdown, formats.latex, formats.comma_separated)
    ]
    with atomic.exclusive(page, wait=True):
        # The page goes first and lists the earlier tables too, so a kill leaves none disowned.
        digests = sorted({*check_ours(page, beside), *map(digest_of, contents)})
        html = template.render(sections=sections, version=__version__, digests=digests)
        for path, content in zip([page, *beside], [html, *contents], strict=True):
            with atomic.replacing_file(path) as draft:
                draft.write_bytes(content.encode())
    return [page, *beside]


def _is_table(item: str | Path | Run) -> bool:
    if isinstance(item, Run):
        return False
    path = Path(item).expanduser()
    return not (path.is_dir() or is_suite_index(path)) and bool(format_of(path) or path.is_file())


def _section(group: Group) -> dict[str, Any]:
    first = group.entries[0]
    tables = [results.main_table(group), results.metrics_table(group)]
    if edits := results.edits_table(group):
        tables.insert(1, edits)
    if group.rivals:
        tables.insert(1, results.rivals_table(group))
    if first.labels.names:
        tables.append(results.intents_table(group))
    return {
        "title": group.title,
        "rows": first.outcomes.shape[1],
        "is_narrowed": group.is_narrowed,
        "has_classes": bool(first.labels.names),
        "tables": tables,
        "low_resource": plots.low_resource_curves(group),
        "runs": [_details(entry) for entry in group.entries],
    }


def _details(entry: ReportedRun) -> dict[str, Any]:
    return {
        "title": entry.title,
        "choice": entry.run.manifest.choice,
        "curves": plots.learning_curves(entry),
        "subspaces": plots.subspaces(entry),
        "confusion": _confusion(entry) if entry.labels.names else None,
        "mistakes": results.mistakes_table(entry),
        "counts": {name: count for name, count in entry.run.manifest.counts.items() if count},
        "settings": (entry.run.folder / CONFIG).read_text(encoding="utf-8"),
    }


def _confusion(entry: ReportedRun) -> dict[str, Any]:
    counts = entry.confusions.sum(0)
    shown = np.sort(np.argsort(-counts.sum(1), kind="stable")[:CONFUSION_CLASSES])
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    return {
        "names": [entry.labels.names[at] for at in shown],
        "shares": shares[np.ix_(shown, shown)].tolist(),
        "left_out": len(counts) - len(shown),
    }
