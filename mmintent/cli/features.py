"""extract."""

from typing import Any

import click

import mmintent
from mmintent.cli.output import print_next, ray_option
from mmintent.features.settings import PRESETS


@click.command()
@click.argument("name")
@click.option("--audio", metavar="MODEL", help="A Whisper, wav2vec 2.0 or WavLM model, or none.")
@click.option("--video", metavar="MODEL", help="A DINOv2, Swin or ResNet model, or none.")
@click.option(
    "--preset",
    type=click.Choice(list(PRESETS)),
    default="default",
    help="Start from a paper's encoders, last layer and every frame.",
)
@click.option("--audio-layer", type=int, help="Counted from 1. By default, a middle one.")
@click.option("--audio-stride", type=int, help="How many 20 ms frames are averaged into one.")
@click.option("--fps", type=float, help="Video frames a second.")
@click.option(
    "--detector",
    metavar="MODEL",
    help="yunet or its ONNX file for the speaking face, DETR for the largest person, or none.",
)
@click.option("--contact-sheet", metavar="FILE.png", help="Draw some clips with the chosen boxes.")
@ray_option
def extract(name: str, **options: Any) -> None:
    """Turn a corpus's clips into audio and video features."""
    sets = mmintent.extract(name, **options)
    for modality, done in sets.items():
        origin = ", ".join(f"{k} {v}" for k, v in done.info.origin.items() if k != "weights")
        click.echo(f"{modality}: {done.rows:,} rows, {done.without_features:,} without ({origin}).")
        click.echo(f"Wrote {done.path}")
    if options["contact_sheet"]:
        click.echo(f"Wrote {options['contact_sheet']}")
    overrides = [] if len(sets) == 2 else [f"modalities=text,{next(iter(sets))}"]
    if any(done.without_features for done in sets.values()):
        click.echo("Training refuses rows without features, unless it is told to leave them blank.")
        overrides.append("train.missing_features=blank")
    print_next("train", f"duodn/{name}", *overrides)
