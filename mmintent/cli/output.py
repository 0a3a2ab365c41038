"""Results on stdout. Users' text is printed as it is, never as markup."""

import json
import shlex
import sys
from collections.abc import Iterable, Sequence
from dataclasses import asdict, is_dataclass
from typing import TYPE_CHECKING, Any

import click

from mmintent.features.settings import TRANSCRIBER
from mmintent.runtime.console import for_terminal

if TYPE_CHECKING:
    from mmintent.llm.budget import Estimate

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
transcriber_option = click.option(
    "--transcriber", default=TRANSCRIBER, metavar="MODEL", help="For clips that come without text."
)
ensemble_option = click.option("--ensemble", is_flag=True, help="Average all of the run's seeds.")
ray_option = click.option(
    "--ray", metavar="ADDRESS", help="Spread the work over a Ray cluster; `auto` finds a local one."
)


def print_json(value: Any) -> None:
    def plain(other: Any) -> Any:
        return asdict(other) if is_dataclass(other) and not isinstance(other, type) else str(other)

    click.echo(json.dumps(value, indent=2, default=plain))


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for title in header:
        table.add_column(Text(title), overflow="fold")
    for row in rows:
        table.add_row(*(Text(_cell(value)) for value in row))
    console = Console(width=None if sys.stdout.isatty() else 200)
    with console.capture() as rendered:
        console.print(table)
    click.echo("".join(f"{line.rstrip()}\n" for line in rendered.get().splitlines()))


def print_estimate(estimate: "Estimate", price_option: str) -> None:
    from mmintent.store.journal import parts_of

    for prompt in estimate.prompts:
        click.echo(f"==== {prompt.id}")
        for message in prompt.messages if prompt is estimate.prompts[0] else prompt.messages[-1:]:
            shown = (part.get("text", f"({part['type']})") for part in parts_of(message))
            click.echo("\n".join([f"[{message['role']}]", *shown, ""]))
    cost = estimate.cost
    worth = f"cost unknown (give {price_option})" if cost is None else f"about ${cost:.2f}"
    click.echo(
        f"Estimate for {estimate.model}: {estimate.requests:,} requests, {estimate.input_tokens:,} "
        f"tokens in and {estimate.output_tokens:,} out, {worth}. Nothing was sent."
    )


def print_next(*words: Any) -> None:
    click.echo(f"Next: mmintent {shlex.join(map(str, words))}")


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.2f}"
    return f"{value:,}" if isinstance(value, int) else for_terminal(str(value))
