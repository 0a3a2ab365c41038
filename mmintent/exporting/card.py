"""An exported model's card."""

from mmintent.store.run import Run


def model_card(run: Run, seeds: list[int], account: list[str], usage: str) -> str:
    """It names no path and quotes no row, since a model may be shared."""
    config, labels, figures = run.config, run.manifest.labels, run.finished_seeds()
    measure = "accuracy" if labels.names else "mae"
    encoder = config.text.encoder.replace("\\", "/").rpartition("/")[2]
    lines = [
        "---",
        "pipeline_tag: text-classification",
        "---",
        f"# {config.method} on {config.corpus}",
        "",
    ]
    lines += [
        f"Trained with mmintent {run.manifest.versions['mmintent']} on "
        f"{run.manifest.counts['train']:,} rows, from {encoder}. It reads "
        f"{', '.join(config.modalities)}, with at most {config.text.max_tokens} tokens and "
        f"{config.text.context} earlier turns. The licences of that encoder and of the data apply.",
        "",
        usage,
        "",
        "## Scores of the run",
        "",
        f"| seed | validation {measure} | test {measure} |",
        "|---|---|---|",
    ]
    for seed in seeds:
        scores = (f"{figures[seed][split][measure]:.4f}" for split in ("validation", "test"))
        lines.append(f"| {seed} | {' | '.join(scores)} |")
    lines += ["", "## Agreement with the run", "", *account, "", "## Labels", ""]
    # An indented block, where a label cannot become markup.
    lines += [f"    {label}" for label in labels.names or ["a real number"]]
    return "\n".join(lines) + "\n"
