"""`suite`: a table of runs, one for each row and column. Finished runs are not trained again."""

from dataclasses import dataclass
from pathlib import Path

from mmintent.cluster import require_ray, spread
from mmintent.config import Config
from mmintent.console import notice
from mmintent.errors import UserError, some
from mmintent.recipe_files import Overrides, Seeds, load_suite
from mmintent.store.run import Run
from mmintent.store.suite import write_suite
from mmintent.training.plan import check_inputs, make_plan
from mmintent.training.processes import on_first
from mmintent.training.runner import run_plan


@dataclass(frozen=True)
class SuiteResult:
    name: str
    # By row title, then by column title.
    runs: dict[str, dict[str, Run]]
    # Lists the runs' folders, in the same arrangement.
    index: Path


def suite(
    name: str | Path, overrides: Overrides = (), *, seeds: Seeds = None, ray: str | None = None
) -> SuiteResult:
    """`overrides` apply to every run, except where a row or column sets the same key.

    `ray` is the address of a cluster to spread the runs over. Its machines share the workspace.
    """
    require_ray(ray)
    cells = load_suite(name, overrides, seeds).cells
    tasks, problems = [], []
    for number, ((row, column), config) in enumerate(cells.items(), start=1):
        try:
            tasks.append(
                (f"Run {number} of {len(cells)}: {row}, {column}", check_inputs(config)[0])
            )
        except UserError as error:
            problems.append(str(error))
    if problems:
        raise UserError(some(list(dict.fromkeys(problems)), 8, "\n\n"))
    done = dict(spread(_train_cell, tasks, ray))
    runs: dict[str, dict[str, Run]] = {}
    for at, (row, column) in enumerate(cells):
        runs.setdefault(row, {})[column] = done[at]
    title = Path(name).stem
    return SuiteResult(title, runs, on_first(lambda: write_suite(title, runs)))


def _train_cell(task: tuple[str, Config]) -> Run:
    title, config = task
    notice(title)
    # Two cells can be one run.
    return run_plan(make_plan(config), wait=True)
