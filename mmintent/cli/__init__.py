"""The command line. Each command parses, calls one function of the Python API, and prints."""

import sys
from typing import Any

import click

from mmintent.cli import answers, corpora, features, review, runs, utterances
from mmintent.errors import UserError
from mmintent.runtime.allocator import keep_freed_memory
from mmintent.runtime.console import for_terminal
from mmintent.version import __version__


class _Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except BrokenPipeError:
            raise
        except (UserError, OSError) as error:
            raise click.ClickException(for_terminal(str(error))) from None
        except MemoryError:
            raise click.ClickException(
                "This machine has too little memory for that input."
            ) from None
        except KeyboardInterrupt:
            click.echo("\nStopped. The same command goes on from here.", err=True)
            sys.exit(130)

    def list_commands(self, context: click.Context) -> list[str]:
        return list(self.commands)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
@click.pass_context
def main(context: click.Context) -> None:
    """Multimodal intent detection. State lives under MMINTENT_HOME (default ./workspace)."""
    if context.invoked_subcommand in ("train", "suite", "extract"):
        keep_freed_memory()


for command in (
    *(corpora.prepare, corpora.inspect, review.review, utterances.augment, utterances.filter),
    *(features.extract, runs.recipes, runs.train, runs.suite, runs.evaluate, runs.report),
    *(answers.predict, answers.export, answers.serve),
):
    main.add_command(command)
