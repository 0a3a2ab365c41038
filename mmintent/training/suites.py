"""`suite`: a table of runs, one for each row and column. Finished runs are not trained again."""

from dataclasses import dataclass
from pathlib import Path

from mmintent.config import Config
from mmintent.errors import UserError, list_briefly
from mmintent.files.recipes import Overrides, Seeds, departures, flat_overrides, load_suite
from mmintent.runtime.cluster import map_tasks, require_ray
from mmintent.runtime.console import notice
from mmintent.store.run import Run
from mmintent.store.suite import write_suite
from mmintent.training.plan import find_inputs, make_plan
from mmintent.training.processes import on_first
from mmintent.training.runner import run_plan


@dataclass(frozen=True)
class SuiteResult:
    """The runs that `suite` trained or found done."""

    name: str
    # By row title, then by column title.
    runs: dict[str, dict[str, Run]]
    # Lists the runs' folders, in the same arrangement.
    index: Path


def suite(
    name: str | Path, overrides: Overrides = (), *, seeds: Seeds = None, ray: str | None = None
) -> SuiteResult:
    """Trains a table of runs, skipping those that are done.

    Args:
        name: A shipped suite, or a YAML file with `rows` and `columns` of settings.
        overrides: Settings for every run, except where its row or column sets the same key.
        seeds: Each run's seeds. By default, the suite's.
        ray: The address of a Ray cluster to spread the work over, or `auto` for a local one. Its
            machines share the workspace.

    Returns:
        The runs by row and column, and the index file that `report` takes.
    """
    require_ray(ray)
    cells = load_suite(name, overrides, seeds).cells
    tasks, problems = [], []
    for number, ((row, column), config) in enumerate(cells.items(), start=1):
        given = {*flat_overrides(overrides), *departures(config)}
        try:
            find_inputs(config, given)
            tasks.append((f"Run {number} of {len(cells)}: {row}, {column}", config, given))
        except UserError as error:
            problems.append(str(error))
    if problems:
        raise UserError(list_briefly(list(dict.fromkeys(problems)), 8, "\n\n"))
    done = dict(map_tasks(_train_cell, tasks, ray))
    runs: dict[str, dict[str, Run]] = {}
    for at, (row, column) in enumerate(cells):
        runs.setdefault(row, {})[column] = done[at]
    title = Path(name).stem
    return SuiteResult(title, runs, on_first(lambda: write_suite(title, runs)))


def _train_cell(task: tuple[str, Config, set[str]]) -> Run:
    title, config, given = task
    notice(title)
    # Two cells can be one run.
    return run_plan(make_plan(config, given), wait=True)
