"""recipes, train, suite, evaluate and report."""

from itertools import groupby
from typing import Any

import click

import mmintent
from mmintent.cli.output import (
    ensemble_option,
    json_option,
    print_estimate,
    print_json,
    print_next,
    print_table,
    ray_option,
)
from mmintent.runtime.console import is_main_process

overrides_argument = click.argument("overrides", nargs=-1, metavar="[KEY=VALUE]...")
seeds_option = click.option("--seeds", metavar="0,1,2", help="One model is trained for each.")
FEW_TEST_ROWS = 100


@click.command()
@click.argument("recipe", required=False)
def recipes(recipe: str | None) -> None:
    """List the recipes, or print one in full to copy and edit."""
    from mmintent.files.recipes import suite_notes

    found = mmintent.recipes(recipe)
    if not isinstance(found, list):
        return click.echo(found.to_yaml(), nl=False)
    by_method = groupby(found, key=lambda name: name.partition("/")[0])
    print_table(["method", "recipes"], ((method, " ".join(names)) for method, names in by_method))
    print_table(["suite", "what it runs"], suite_notes().items())
    click.echo("METHOD/NAME also works for any corpus that you have prepared.")
    print_next("recipes", "sdif-da/mintrec")


@click.command()
@click.argument("recipe")
@overrides_argument
@seeds_option
@click.option("--out", metavar="DIR", help="By default, a folder named after the settings.")
@click.option("--dry-run", is_flag=True, help="For chat: show a prompt and an estimate, and stop.")
@click.option("--max-cost", type=float, metavar="USD", help="For chat: earlier requests count too.")
def train(recipe: str, overrides: tuple[str, ...], **options: Any) -> None:
    """Train a recipe: METHOD/CORPUS or a YAML file."""
    from mmintent.llm.budget import Estimate, Usage

    run = mmintent.train(recipe, overrides, **options)
    if isinstance(run, Estimate):
        return print_estimate(run, "model.price")
    if not is_main_process():
        return
    _print_scores(run.metrics)
    if trials := run.metrics.get("assist"):
        tried = ", ".join(f"{mode} {value:.4f}" for mode, value in trials["validation"].items())
        click.echo(
            f"The assist rows were worth {trials['worth']:+.4f} of validation {trials['measure']} "
            f"({tried}). Kept: {', '.join(trials['chosen'].values())}."
        )
    seeds = run.finished_seeds()
    for seed, figures in seeds.items():
        if mute := [name for name in run.config.media if figures.get("votes", {}).get(name) == 0]:
            click.echo(
                f"Seed {seed} gives {' and '.join(mute)} no say: held-out rows gained nothing."
            )
    if spent := [one["usage"] for one in seeds.values() if "usage" in one]:
        latest = Usage(**max(spent, key=lambda usage: usage["replies"]))
        click.echo("\n".join(latest.account("model.price")))
    if run.manifest.labels.names and (rows := run.manifest.counts["test"]) < FEW_TEST_ROWS:
        click.echo(f"The test split has only {rows} rows, so each is {1 / rows:.2f} of accuracy.")
    click.echo(f"Wrote {run.folder}")
    if any(info.is_imported for info in run.manifest.features.values()):
        print_next("evaluate", run.folder, "--shuffle", next(iter(run.manifest.features)))
    elif run.config.media:
        print_next("predict", run.folder, "CLIP")
    else:
        print_next("predict", run.folder, "--text", "thanks for the help")


@click.command()
@click.argument("name")
@overrides_argument
@seeds_option
@ray_option
def suite(name: str, overrides: tuple[str, ...], seeds: str | None, ray: str | None) -> None:
    """Train a table of runs, skipping those already done."""
    done = mmintent.suite(name, overrides, seeds=seeds, ray=ray)
    if not is_main_process():
        return
    columns = list(dict.fromkeys(column for runs in done.runs.values() for column in runs))
    for split in ("validation", "test"):
        rows = [
            [row, *(_headline(runs[c].metrics, split) if c in runs else "" for c in columns)]
            for row, runs in done.runs.items()
        ]
        print_table([split, *columns], rows)
    click.echo(f"Wrote {done.index}, which names each run's folder.")
    print_next("report", done.index, "--out", f"{done.name}.html")


@click.command()
@click.argument("run")
@click.option("--corpus", metavar="NAME", help="Score on this corpus, not the run's own.")
@click.option(
    "--shuffle",
    type=click.Choice(["text", "audio", "video"]),
    help="Deal this modality out at random, to see how much the model relies on it.",
)
@ensemble_option
@json_option
def evaluate(run: str, as_json: bool, **options: Any) -> None:
    """Score a run on the validation and test splits."""
    scores = mmintent.evaluate(run, **options)
    (print_json if as_json else _print_scores)(scores)


@click.command()
@click.argument("runs", nargs=-1, required=True, metavar="RUN|PREDICTIONS...")
@click.option("--out", required=True, metavar="FILE.html", help="The tables are written beside it.")
def report(runs: tuple[str, ...], out: str) -> None:
    """Compare runs, a suite's, and other systems' predictions."""
    paths = mmintent.report(runs, out)
    click.echo(f"Wrote {', '.join(map(str, paths))}")
    click.echo(f"Next: open {paths[0]} in a browser")


def _figure(metrics: dict[str, Any], split: str, name: str) -> str:
    if name not in metrics[split]:
        return ""
    spread = metrics["std"][split][name] if "std" in metrics else None
    return f"{metrics[split][name]:.4f}" + ("" if spread is None else f" ± {spread:.4f}")


def _headline(metrics: dict[str, Any], split: str) -> str:
    name = next(iter(metrics[split]))
    return f"{name} {_figure(metrics, split, name)}"


def _print_scores(metrics: dict[str, Any]) -> None:
    seeds = list(map(str, metrics.get("seeds") or metrics["ensemble"]))
    fresh = metrics.get("without_copies", {})
    columns = {split: (metrics, split) for split in ("validation", "test") if metrics[split]}
    columns |= {"test without copies": (fresh, "test")} if fresh.get("rows") else {}
    print_table(
        ["", *columns],
        (
            [name, *(_figure(*where, name) for where in columns.values())]
            for name in metrics["test"] | metrics["validation"]
        ),
    )
    for split, count in metrics.get("left_out", {}).items():
        if count:
            click.echo(
                f"Left out {count:,} {split} rows that this run learned from, "
                f"and scored {metrics['rows'][split]:,}."
            )
    if any("unanswered" in metrics[split] for split in ("validation", "test")):
        click.echo(
            "`unanswered` is the share of rows for which it named no intent. They count as wrong."
        )
    if fresh:
        rest = f"{fresh['rows']:,} are not" if fresh["rows"] else "there is no score without them"
        click.echo(
            f"{fresh['copies']:,} test rows are copies of rows that this run learned from; {rest}."
        )
    if "ensemble" in metrics:
        click.echo(f"One model: the ensemble of seeds {', '.join(seeds)}.")
    elif len(seeds) > 1:
        click.echo(f"Mean ± standard deviation over seeds {', '.join(seeds)}.")
    else:
        click.echo("One seed, so the spread is unknown. To measure it, train with --seeds 0,1,2")
