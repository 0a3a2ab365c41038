"""The report's plots, each as an SVG image that needs no other file."""

import base64
import io
from collections import defaultdict
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mmintent.reporting.comparison import Group, ReportedRun
from mmintent.reporting.results import scale

STYLE: Any = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 9,
    "legend.frameon": False,
    # A `$` in a run's name is not mathematics.
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "mmintent",
}


@matplotlib.rc_context(STYLE)
def learning_curves(entry: ReportedRun) -> str | None:
    if not all(figures.get("history") for figures in entry.seeds.values()):
        return None
    figure = Figure(figsize=(9, 2.6))
    loss, merit = figure.subplots(1, 2)
    factor, _ = scale(entry.headline)
    for at, (seed, stored) in enumerate(entry.seeds.items()):
        history, colour = stored["history"], f"C{at}"
        epochs = range(1, len(history) + 1)
        loss.plot(epochs, [epoch["task_loss"] for epoch in history], "--", color=colour)
        loss.plot(epochs, [epoch["validation_loss"] for epoch in history], color=colour)
        scores = [factor * abs(epoch["validation_merit"]) for epoch in history]
        chosen = [stored["best_epoch"] - 1]
        merit.plot(epochs, scores, "o-", markevery=chosen, color=colour, label=f"seed {seed}")
    measure = (
        entry.run.config.train.choose_by.replace("_f1", " F1") if entry.labels.names else "MAE"
    )
    measure = f"in-scope {measure}" if entry.labels.out_of_scope else measure
    loss.set_title("Task loss: train (dashed) and validation")
    merit.set_title(f"Validation {measure}, and the epoch that was kept")
    merit.legend()
    for axes in (loss, merit):
        axes.set_xlabel("epoch")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return _image(figure)


@matplotlib.rc_context(STYLE)
def low_resource_curves(group: Group) -> str | None:
    lines = defaultdict(list)
    for entry in sorted(group.entries, key=lambda entry: entry.run.config.train.fraction):
        lines[entry.series].append(entry)
    percents = sorted({100 * entry.run.config.train.fraction for entry in group.entries})
    if len(percents) < 2:
        return None
    figure = Figure(figsize=(6.5, 3.4))
    axes, measure = figure.subplots(), group.entries[0].headline
    factor, _ = scale(measure)
    for series, entries in lines.items():
        axes.errorbar(
            [100 * entry.run.config.train.fraction for entry in entries],
            [factor * entry.summary["test"][measure] for entry in entries],
            [factor * (entry.summary["std"]["test"][measure] or 0) for entry in entries],
            marker="o",
            capsize=3,
            label=series,
        )
    axes.set(xscale="log", xlabel="part of the train split", ylabel=f"test {measure}")
    axes.set_xticks(percents, [f"{percent:g}%" for percent in percents])
    axes.minorticks_off()
    axes.legend()
    return _image(figure)


@matplotlib.rc_context(STYLE)
def subspaces(entry: ReportedRun) -> str | None:
    seed = next(iter(entry.seeds))
    stored = {moment: entry.run.subspaces(seed, moment) for moment in ("before", "after")}
    if not all(stored.values()):
        return None
    figure = Figure(figsize=(9, 3.6))
    for axes, (moment, found) in zip(figure.subplots(1, 2), stored.items(), strict=True):
        named = dict(sorted(found.items()))
        vectors = np.concatenate(list(named.values())).astype(np.float32)
        # On the unit sphere, since the contrastive loss compares directions.
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9
        vectors -= vectors.mean(0)
        points = vectors @ np.linalg.eigh(vectors.T @ vectors)[1][:, [-1, -2]]
        for name, part in zip(named, np.split(points, len(named)), strict=True):
            axes.scatter(*part.T, s=9, alpha=0.7, linewidths=0, label=name)
        axes.set(title=f"{moment.capitalize()} training", xticks=[], yticks=[])
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), markerscale=2)
    return _image(figure)


def _image(figure: Figure) -> str:
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", bbox_inches="tight", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
