"""review."""

from typing import Any

import click

import mmintent
from mmintent.cli.output import print_next


@click.command()
@click.argument("name")
@click.option("--run", metavar="RUN", help="Also judges the rows that it did not learn from.")
@click.option("--port", default=0, help="Of the page. By default, any that is free.")
@click.option("--sheet", metavar="FILE", help="Write a queue as .csv or .xlsx, and serve nothing.")
@click.option("--apply", metavar="FILE", help="Read such a sheet's edits back.")
@click.option("--unlabelled", metavar="TABLE", help="Rows to label, which then join train.")
@click.option("--synthetic", metavar="FILE", help="By default, what augment wrote for NAME.")
@click.option(
    "--queue", type=click.Choice(["real", "synthetic", "unlabelled"]), help="The one for --sheet."
)
@click.option(
    "--by", type=click.Choice(["person", "model"]), default="person", help="Who edited the sheet."
)
@click.option("--encoder", metavar="MODEL", help="The sentence encoder that judges the rows.")
def review(name: str, **options: Any) -> None:
    """Correct doubtful rows and label new ones, on a page or in a sheet."""

    def on_ready(address: str) -> None:
        click.echo(f"Open {address} in a browser. Each decision is saved at once; Ctrl-C ends it.")

    done = mmintent.review(name, **options, on_ready=on_ready)
    if options["sheet"]:
        click.echo(f"Wrote {done.counts['rows']:,} rows to {done.path}")
        click.echo("Edit a label or a text, or write accept or drop under decision.")
        return print_next("review", name, "--apply", done.path)
    counts = ", ".join(f"{count:,} {kind}" for kind, count in done.counts.items() if count)
    click.echo(f"Wrote {counts} to {done.path}" if counts else "Nothing was changed.")
    print_next("train", f"best/{name}")
