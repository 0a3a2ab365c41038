"""augment and filter."""

import json
from dataclasses import astuple
from typing import Any

import click

import mmintent
from mmintent.cli.output import json_option, print_estimate, print_json, print_next, print_table


def _counts(context: click.Context, option: click.Option, pairs: list[str]) -> dict[str, int]:
    try:
        return {name: int(count) for name, count in (pair.rsplit("=", 1) for pair in pairs)}
    except ValueError:
        raise click.BadParameter("write INTENT=N, as in Joke=2000") from None


def _parameters(context: click.Context, option: click.Option, pairs: list[str]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, equals, value in (pair.partition("=") for pair in pairs):
        if not (name and equals):
            raise click.BadParameter("write NAME=VALUE, as in reasoning_effort=low")
        try:
            found[name] = json.loads(value)
        except ValueError:
            found[name] = value
    return found


@click.command(context_settings={"show_default": True})
@click.option(
    "--intents", required=True, metavar="NAME|FILE", help="A set, a corpus or a YAML file."
)
@click.option("--n", type=int, required=True, help="Utterances for each intent.")
@click.option(
    "--n-for", multiple=True, callback=_counts, metavar="INTENT=N", help="Another N for one."
)
@click.option("--model", help="The chat model.")
@click.option("--base-url", metavar="URL", help="A compatible server, in place of OPENAI_BASE_URL.")
@click.option("--local", is_flag=True, help="Run a model in this process, with no key.")
@click.option("--out", metavar="FILE.jsonl", help="By default, where the recipes look.")
@click.option("--dry-run", is_flag=True, help="Show the prompts and an estimate, and send nothing.")
@click.option("--max-cost", type=float, metavar="USD", help="For the whole job, earlier runs too.")
@click.option("--price", type=(float, float), metavar="IN OUT", help="USD for a million tokens.")
@click.option(
    "--param",
    "parameters",
    multiple=True,
    callback=_parameters,
    metavar="NAME=VALUE",
    help="Sent with every request. A word, or JSON; null leaves a parameter out.",
)
@click.option("--style", help="varied (the default), plain (that for --local), paper, or a file.")
@click.option(
    "--corpus", metavar="NAME", help="Take a YAML file's demonstrations from this corpus."
)
@click.option("--fraction", default=1.0, help="Show only the rows of this train.fraction.")
@click.option("--shots", default=0, help="Show only the rows of this train.shots.")
@click.option("--subset-seed", default=0, help="As train.subset_seed.")
@click.option("--seed", default=0, help="Another seed is another job, with other prompts.")
@click.option("--concurrency", default=256, help="The most requests in flight.")
@click.option("--timeout", default=120.0, help="Seconds to wait for a server's first replies.")
def augment(**options: Any) -> None:
    """Have a chat model write N utterances for each intent."""
    from mmintent.llm.budget import Estimate
    from mmintent.store.corpus import prepared_names

    done = mmintent.augment(**options)
    if isinstance(done, Estimate):
        return print_estimate(done, "--price")
    click.echo("\n".join(done.account()))
    total = sum(done.counts.values())
    click.echo(f"Wrote {total:,} utterances for {len(done.counts)} intents to {done.out}")
    if done.name in prepared_names():
        settings = [f"assist.data={done.out if options['out'] else 'augment'}"]
        if options["fraction"] < 1 or options["shots"]:
            keys = ("shots" if options["shots"] else "fraction", "subset_seed")
            settings += [f"train.{key}={options[key]}" for key in keys]
        print_next("train", f"best/{done.name}", *settings)
    elif options["intents"].lower() == done.name:
        print_next("prepare", done.name)
    else:
        print_next("prepare", "NAME", "--source", "TABLE")


@click.command()
@click.argument("file")
@click.option(
    "--corpus", required=True, metavar="NAME", help="The prepared corpus to clean against."
)
@click.option("--out", required=True, metavar="FILE.jsonl")
@click.option("--check-labels", is_flag=True, help="Also drop rows whose label looks wrong.")
@json_option
def filter(file: str, corpus: str, out: str, check_labels: bool, as_json: bool) -> None:
    """Clean a table of utterances, and compare it with a corpus."""
    done = mmintent.filter(file, corpus, out, check_labels)
    if as_json:
        return print_json(done)
    header = ["intent", "rows", "variety", "real variety", "words", "real words", "label agreement"]
    print_table(header, ([name, *astuple(report)] for name, report in done.intents.items()))
    if done.dropped:
        print_table(["dropped", "rows"], done.dropped.items())
    click.echo(f"Wrote {done.kept:,} utterances to {done.out}")
    print_next("train", f"best/{corpus}", f"assist.data={done.out}")
