"""prepare and inspect."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

import mmintent
from mmintent.cli.output import json_option, print_json, print_next, print_table, transcriber_option
from mmintent.errors import bullets, list_briefly
from mmintent.runtime.console import for_terminal
from mmintent.schema import COLUMNS, SPLITS

if TYPE_CHECKING:
    from mmintent.corpora.changes import Change

SHOWN = 10
CHANGES_SHOWN = 3


def _column_options(command: Callable[..., None]) -> Callable[..., None]:
    for column in reversed((*COLUMNS, "split")):
        flag = f"--{column.replace('_', '-')}-column"
        command = click.option(flag, column, metavar="NAME", help=f"Your heading for {column}.")(
            command
        )
    return command


@click.command()
@click.argument("name")
@click.option("--source", metavar="PATH", help="A download of the corpus, or your own table.")
@_column_options
@click.option(
    "--task",
    type=click.Choice(["classification", "regression"]),
    help="Whether numeric labels are classes or scores.",
)
@click.option("--out-of-scope", metavar="LABEL", help="The label of rows that fit no intent.")
@click.option("--encoding", metavar="NAME", help="Of a text file that is not UTF-8, as in cp1252.")
@click.option("--seed", type=click.IntRange(0), help="For a table with no split. At first, 0.")
@click.option("--resplit", is_flag=True, help="Deal all rows to splits anew, not only new ones.")
@transcriber_option
def prepare(name: str, source: str | None, **options: Any) -> None:
    """Turn a corpus or your own table into a dataset.

    NAME is mintrec, mintrec-binary, mintrec2, meld-da, mosi, mosei or sample. Without --source, its
    annotations are downloaded. Any other NAME with --source is your own table of text and label.
    Prepare it again after an edit: each row keeps its id, its split and its features. A column
    that has one of our names and holds something else is left out by giving its heading as none.
    """
    headings = {column: options.pop(column) for column in (*COLUMNS, "split")}
    columns = {column: heading for column, heading in headings.items() if heading}
    done = mmintent.prepare(name, source, columns=columns, **options)
    sizes = ", ".join(f"{size:,} {split}" for split, size in done.sizes.items())
    labels = f"{len(done.labels.names)} labels" if done.labels.names else "real-valued labels"
    outside = f", of which {done.labels.out_of_scope} is out of scope"
    click.echo(f"{done.name}: {sizes}; {labels}{outside if done.labels.out_of_scope else ''}.")
    if done.changes is not None:
        _print_changes(done.changes)
    if done.corrections:
        counts = ", ".join(
            f"{n:,} {kind.replace(' ', ' in ')}" for kind, n in done.corrections.items()
        )
        click.echo(f"Corrections from review: {counts}.")
    if changed := list(done.changed_since_review.values()):
        click.echo(
            f"{len(changed):,} rows changed in the source after they were reviewed, and are at the "
            f"top of `mmintent review {done.name}`:{for_terminal(bullets(changed))}"
        )
    for title, rows in done.features.items():
        click.echo(f"Features: {title}, for {rows:,} rows")
    for line in done.credit.lines() if done.credit else []:
        click.echo(line)
    click.echo(f"Wrote {done.folder}")
    print_next("inspect", done.name)


@click.command()
@click.argument("name")
@json_option
def inspect(name: str, as_json: bool) -> None:
    """Show a corpus's balance, repeats and doubtful labels."""
    report = mmintent.inspect(name)
    if as_json:
        return print_json(report)
    words = {
        f"words, {measure}": {split: report["words"][split][measure] for split in SPLITS}
        for measure in ("mean", "p95", "max")
    }
    overview = {"rows": report["splits"], **words, **report["modalities"]}
    overview["repeats of a text within the split"] = report["duplicates"]
    for title, rows in ((report["name"], overview), ("label", report["labels"])):
        print_table([title, *SPLITS], ([row, *values.values()] for row, values in rows.items()))
    for pair, count in report["shared_texts"].items():
        later, earlier = pair.split("_in_")
        click.echo(f"{count:,} {later} rows have a text that is also in {earlier}.")
    if report["task"] == "regression":
        return print_next("train", f"best/{report['name']}")
    columns = ["text", "labels", "places"]
    _print_findings(report["conflicting_labels"], "texts carry several labels", columns)
    columns = ["id", "place", "text", "label", "suggested", "probability"]
    _print_findings(
        report["likely_mislabelled"], "rows may be mislabelled, by their words", columns
    )
    print_next("review", report["name"])


def _print_changes(changes: dict[str, list["Change"]]) -> None:
    counts = ", ".join(f"{len(rows):,} {kind}" for kind, rows in changes.items())
    click.echo(f"Rows since the last time: {counts or 'none has changed'}.")
    for kind, rows in changes.items():
        for row in rows[:CHANGES_SHOWN]:
            values = " -> ".join(repr(v[:80]) for v in (row.before, row.now) if v is not None)
            click.echo(for_terminal(f"  {kind}, {row.place}: {values}"))


def _print_findings(findings: dict[str, Any], what: str, columns: list[str]) -> None:
    def cell(value: Any) -> Any:
        if isinstance(value, list):
            return list_briefly(value, CHANGES_SHOWN, "; ")
        return ", ".join(f"{k} {n}" for k, n in value.items()) if isinstance(value, dict) else value

    more = " (--json lists more)" if findings["count"] > SHOWN else ""
    click.echo(f"\n{findings['count']:,} {what}{more}.")
    if rows := findings["examples"][:SHOWN]:
        print_table(columns, ([cell(row[column]) for column in columns] for row in rows))
