"""`suite`: a table of runs, one for each row and column. Finished runs are not trained again."""

from dataclasses import dataclass
from pathlib import Path

from mmintent.console import notice
from mmintent.recipe_files import Overrides, Seeds, load_suite
from mmintent.store.run import Run
from mmintent.store.suite import write_suite
from mmintent.training.plan import check_inputs, make_plan
from mmintent.training.runner import run_plan


@dataclass(frozen=True)
class SuiteResult:
    name: str
    # By row title, then by column title.
    runs: dict[str, dict[str, Run]]
    # Lists the runs' folders, in the same arrangement.
    index: Path


def suite(name: str | Path, overrides: Overrides = (), *, seeds: Seeds = None) -> SuiteResult:
    """`overrides` apply to every run, except where a row or column sets the same key."""
    cells = load_suite(name, overrides, seeds).cells
    for config in cells.values():
        check_inputs(config)
    runs: dict[str, dict[str, Run]] = {}
    for number, ((row, column), config) in enumerate(cells.items(), start=1):
        notice(f"Run {number} of {len(cells)}: {row}, {column}")
        runs.setdefault(row, {})[column] = run_plan(make_plan(config))
    title = Path(name).stem
    return SuiteResult(title, runs, write_suite(title, runs))
