"""predict, export and serve."""

import json
import sys
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

import click

import mmintent
from mmintent.cli.output import ensemble_option, json_option, print_next, transcriber_option
from mmintent.errors import UserError, bullets
from mmintent.runtime.console import for_terminal

if TYPE_CHECKING:
    from mmintent.inference.predictor import Prediction

seed_option = click.option(
    "--seed", type=int, help="By default, the seed that did best on validation."
)
SCORES_SHOWN, FAILURES_SHOWN = 5, 10
# More inputs than this get a line each.
SHOWN_IN_FULL = 5


@click.command()
@click.argument("run", metavar="RUN|MODEL")
@click.argument("clips", nargs=-1, metavar="[CLIP|TABLE|-]...")
@click.option("--text", multiple=True, help="An utterance, or a clip's words. Can be repeated.")
@click.option("--context", multiple=True, help="An earlier turn. Repeat it, oldest first.")
@click.option("--text-column", metavar="NAME", help="Your heading for text.")
@click.option("--top", type=int, help="Give only this many of the highest scores.")
@click.option("--out", metavar="FILE", help="A table: the input's columns, and the predictions.")
@seed_option
@ensemble_option
@transcriber_option
@json_option
def predict(
    run: str, clips: tuple[str, ...], as_json: bool, out: str | None, **options: Any
) -> None:
    """Name the intent of texts, tables or clips. - is standard input."""
    from mmintent.inference.prediction import Predicted, each_prediction

    if not (clips or options["text"] or sys.stdin.isatty()):
        clips = ("-",)
    if out and as_json:
        raise UserError("Give --json or --out, not both. For JSON in a file: --out FILE.jsonl")
    if out:
        done = mmintent.predict(run, clips, out=out, **options)
        assert isinstance(done, Predicted)
        cut = f" {done.cut:,} texts were cut; see the note column." if done.cut else ""
        click.echo(
            f"Wrote {done.rows:,} rows to {done.out}; {done.out_of_scope:,} are out of scope.{cut}"
        )
        _fail_for(done.failures, done.failed, done.rows)
        return print_next("review", "NAME", "--unlabelled", "TABLE")
    shown = options["top"]
    options["top"] = shown if as_json or shown is not None else SCORES_SHOWN
    predictions = each_prediction(run, clips, **options)
    first = list(islice(predictions, SHOWN_IN_FULL + 1))
    everything, is_brief = chain(first, predictions), shown is None and len(first) > SHOWN_IN_FULL
    rows, failed, failures = 0, 0, list["Prediction"]()
    for one in _as_json(everything) if as_json else _as_lines(everything, is_brief):
        rows, failed = rows + 1, failed + (one.label is None)
        if one.label is None and failed <= FAILURES_SHOWN:
            failures.append(one)
    _fail_for(failures, failed, rows)


@click.command()
@click.argument("name", metavar="NAME|RUN")
@click.option("--out", required=True, metavar="DIR", help="The folder to write into.")
@click.option(
    "--format",
    type=click.Choice(["onnx", "transformers", "chat"]),
    help="transformers: a run, for its pipeline. chat: a corpus, for LLaMA-Factory and ms-swift.",
)
@click.option(
    "--bits", type=click.Choice([8, 32]), help="By default 8, if validation shows no loss."
)
@seed_option
@ensemble_option
@click.option("--context", default=0, help="For chat: how many earlier turns a prompt shows.")
@click.option("--descriptions", metavar="FILE.yaml", help="For chat: what each intent means.")
def export(name: str, out: str, **options: Any) -> None:
    """Write a corpus as Parquet or chats, or a run as a model that needs no torch."""
    done = mmintent.export(name, out, **options)
    if isinstance(done, list):
        click.echo(f"Wrote {', '.join(map(str, done))}")
        if options["format"] == "chat":
            return click.echo(
                f"Next: give LLaMA-Factory dataset_dir={out} and dataset={name.lower()}_train, "
                f"or ms-swift --dataset {done[0]}"
            )
        return click.echo(f"Next, in Python: datasets.load_dataset('parquet', data_dir={out!r})")
    click.echo("\n".join(done.account))
    click.echo(f"Wrote {done.folder}: {done.bits}-bit weights, {done.megabytes:,.0f} MB.")
    if options["format"] == "transformers":
        return click.echo(f"Next: {done.folder / 'README.md'} has the line that opens it.")
    print_next("serve", done.folder)


@click.command(context_settings={"show_default": True})
@click.argument("run", metavar="RUN|MODEL")
@click.option("--port", default=8000, help="0 is any that is free.")
@click.option("--host", default="127.0.0.1", help="Any other lets other machines ask, with no key.")
@seed_option
@ensemble_option
@transcriber_option
def serve(run: str, **options: Any) -> None:
    """Answer texts and clips over HTTP."""

    def on_ready(address: str) -> None:
        click.echo(
            f"Serving at {address}, with its documentation at {address}/docs. Ctrl-C ends it."
        )

    mmintent.serve(run, **options, on_ready=on_ready)


def _as_json(predictions: Iterable["Prediction"]) -> Iterator["Prediction"]:
    """Prints one list, an item at a time."""
    opening = "["
    for one in predictions:
        click.echo(f"{opening}\n  {json.dumps(vars(one))}", nl=False)
        opening = ","
        yield one
    click.echo("\n]")


def _as_lines(predictions: Iterable["Prediction"], is_brief: bool) -> Iterator["Prediction"]:
    for one in predictions:
        label = f"{one.label:.2f}" if isinstance(one.label, float) else one.label
        if one.out_of_scope and one.label == next(iter(one.scores)):
            label = f"out of scope (the nearest intent is {label})"
        line = f"{f'{one.source}: ' if one.source else ''}{one.text} -> {label or 'no prediction'}"
        if is_brief:
            lines = [
                " ".join([line, *(f"{score:.3f}" for score in islice(one.scores.values(), 1))])
            ]
        else:
            lines = [line, *(f"  {score:.3f}  {name}" for name, score in one.scores.items())]
        click.echo(for_terminal("\n".join([*lines, *(f"  {note}" for note in one.notes)])))
        yield one


def _fail_for(failures: list["Prediction"], failed: int, rows: int) -> None:
    def name(one: "Prediction") -> str:
        has_id = one.place and one.source != one.place
        return f"id {one.source} at {one.place}" if has_id else one.source or repr(one.text[:60])

    if failed:
        named = [f"{name(one)}: {'; '.join(one.notes)}" for one in failures]
        named += [f"and {failed - len(failures):,} more"] * (failed > len(failures))
        raise UserError(f"{failed:,} of {rows:,} have no prediction:{bullets(named, len(named))}")
