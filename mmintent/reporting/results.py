"""The report's tables, as text cells that each format then escapes in its own way."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from mmintent.files.yaml_files import read_yaml
from mmintent.language.text import name_key
from mmintent.reporting.comparison import Group, ReportedRun
from mmintent.reporting.scored import Scored
from mmintent.runtime import workspace
from mmintent.stats.metrics import of_predictions
from mmintent.stats.significance import Difference, paired_difference

PUBLISHED = workspace.BUNDLED / "published.yaml"
UNSCALED = ("mae", "correlation")
SIGNIFICANCE = 0.05
MISTAKES = 15
ASSIST_SETS = {"published": "SDIF-DA's, prompted from all three splits"}


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]


def main_table(group: Group) -> Table:
    headline = group.entries[0].headline
    header = ["run", "modalities", "encoder", "seeds", f"validation {headline}", f"test {headline}"]
    header += ["published", "against text only", "p", "verdict"]
    published = read_yaml(PUBLISHED)
    rows = [
        [
            entry.title,
            "+".join(entry.run.config.modalities),
            _model_name(entry),
            str(len(entry.seeds)),
            *(_figure(entry, split, headline) for split in ("validation", "test")),
            _published(entry, published.get(entry.run.config.corpus, {})),
            *_against_control(entry, group.control(entry)),
        ]
        for entry in group.entries
    ]
    sets = [entry.run.config.assist.data for entry in group.entries]
    if set(sets) != {"none"}:
        header.append("assist set")
        for row, data in zip(rows, sets, strict=True):
            row.append(ASSIST_SETS.get(data, Path(data).name))
    if any(entry.run.config.assist.mode != "separate" for entry in group.entries):
        header.append("assist rows taught by")
        for row, entry in zip(rows, group.entries, strict=True):
            mode = entry.run.config.assist.mode
            modes = (seed.get("assist", {}).get("chosen", mode) for seed in entry.seeds.values())
            row.append("" if mode == "separate" else ", ".join(dict.fromkeys(modes)))
    if any(_test_corrections(entry) for entry in group.entries):
        header += ["test labels corrected", "test rows reworded or dropped"]
        for row, entry in zip(rows, group.entries, strict=True):
            relabelled = entry.run.manifest.corrections.get("relabelled test", 0)
            row += [str(relabelled), str(_test_corrections(entry) - relabelled)]
    if group.is_narrowed:
        header += ["own test rows", f"{headline} on its own"]
        for row, entry in zip(rows, group.entries, strict=True):
            figures = [seed["test"] for seed in entry.seeds.values()]
            row += [str(len(entry.own_rows[0])), _over_seeds(figures, headline)]
    copies = [_copies(entry) for entry in group.entries]
    if any(copies):
        header += ["test rows that copy learned ones", f"{headline} without them"]
        for row, entry, ids in zip(rows, group.entries, copies, strict=True):
            fresh = ([one for one in seed if one["id"] not in ids] for seed in entry.predictions)
            figures = [of_predictions(seed, entry.labels) for seed in fresh]
            row += [str(len(ids)), _over_seeds(figures, headline)]
    for rival in group.rivals:
        cells = [
            rival.title,
            "",
            "",
            str(len(rival.outcomes)),
            "",
            _figure(rival, "test", headline),
        ]
        rows.append([*cells, "", "", "", "another system"] + [""] * (len(header) - len(cells) - 4))
    return Table(f"{group.title}: results", header, rows)


def rivals_table(group: Group) -> Table:
    headline, rows = group.entries[0].headline, []
    for entry, rival in product(group.entries, group.rivals):
        *figures, verdict = _verdict(entry, paired_difference(entry.outcomes, rival.outcomes, True))
        if min(len(entry.outcomes), len(rival.outcomes)) == 1:
            verdict += " (a side with one seed is taken as it is)"
        scores = (_figure(one, "test", headline) for one in (entry, rival))
        rows.append([entry.title, rival.title, *scores, *figures, verdict])
    header = ["run", "other system", f"{headline} of the run", f"{headline} of the other"]
    header += ["difference", "p", "the run is"]
    return Table(f"{group.title}: against other systems", header, rows)


def edits_table(group: Group) -> Table | None:
    """Each run against the one with the same settings from before its data changed."""
    headline = group.entries[0].headline
    rows = [
        [
            entry.title,
            before.title,
            *(_figure(one, "test", headline) for one in (before, entry)),
            *_against(entry, before),
        ]
        for entry in group.entries
        if (before := group.before_edit(entry))
    ]
    header = ["run", "earlier run", f"{headline} before", f"{headline} after"]
    header += ["difference", "p", "verdict"]
    return Table(f"{group.title}: what the change of data did", header, rows) if rows else None


def metrics_table(group: Group) -> Table:
    systems = [*group.entries, *group.rivals]
    names = list(dict.fromkeys(name for entry in systems for name in entry.summary["test"]))
    rows = [[e.title, *(_figure(e, "test", name) for name in names)] for e in systems]
    header = ["run", *(name.replace("_", " ") for name in names)]
    return Table(f"{group.title}: every test measure", header, rows)


def intents_table(group: Group) -> Table:
    first, systems = group.entries[0], [*group.entries, *group.rivals]
    support = first.confusions[0].sum(1)
    # By name, since an edit can add or remove an intent.
    f1 = [dict(zip(map(name_key, e.labels.names), e.f1_by_seed.T, strict=True)) for e in systems]
    rows = [
        [name, str(support[at]), *(_mean_and_spread(100 * of[name_key(name)], 1) for of in f1)]
        for at, name in enumerate(first.labels.names)
        if support[at]
    ]
    header = ["intent", "test rows", *(entry.title for entry in systems)]
    return Table(f"{group.title}: F1 for each intent", header, rows)


def mistakes_table(entry: ReportedRun) -> Table:
    """Ranked over all seeds, so that a mistake every seed makes comes before one seed's whim."""
    rows = entry.predictions[0]
    if not entry.labels.names:
        means = np.mean([[row["prediction"] for row in seed] for seed in entry.predictions], axis=0)
        worst = np.argsort(-entry.outcomes.mean(0))[:MISTAKES]
        cells = [
            [rows[at]["id"], rows[at]["text"], f"{rows[at]['label']:.2f}", f"{means[at]:.2f}"]
            for at in worst
        ]
        return Table("Largest errors", ["id", "text", "label", "mean prediction"], cells)
    confidences = defaultdict(list)
    for seed in entry.predictions:
        for at, row in enumerate(seed):
            # The confidence is in the top intent, so it says nothing for an out-of-scope answer.
            if row["prediction"] not in (row["label"], entry.labels.out_of_scope, None):
                confidences[at, row["prediction"]].append(row["confidence"])
    ranked = sorted(confidences.items(), key=lambda item: -sum(item[1]))[:MISTAKES]
    cells = [
        [
            *(rows[at][key] for key in ("id", "text", "label")),
            said,
            f"{np.mean(sure):.2f}",
            str(len(sure)),
        ]
        for (at, said), sure in ranked
    ]
    header = ["id", "text", "label", "prediction", "confidence", "seeds"]
    return Table("Most confident mistakes", header, cells)


def scale(measure: str) -> tuple[int, int]:
    """The factor and the decimals that a measure is shown with."""
    return (1, 3) if measure in UNSCALED else (100, 2)


def _model_name(entry: ReportedRun) -> str:
    config = entry.run.config
    return Path(config.text.encoder if entry.run.has_encoder else config.model.get("name", "")).name


def _figure(entry: Scored, split: str, measure: str) -> str:
    return _over_seeds([seed[split] for seed in entry.summary["seeds"].values()], measure)


def _over_seeds(figures: list[dict[str, float]], measure: str) -> str:
    if not all(measure in seed for seed in figures):
        return ""
    factor, decimals = scale(measure)
    return _mean_and_spread([factor * seed[measure] for seed in figures], decimals)


def _test_corrections(entry: ReportedRun) -> int:
    return sum(n for kind, n in entry.run.manifest.corrections.items() if kind.endswith(" test"))


def _copies(entry: ReportedRun) -> set[str]:
    return {row["id"] for row in entry.predictions[0]}.intersection(entry.run.manifest.test_copies)


def _mean_and_spread(values: Any, decimals: int) -> str:
    spread = f" ± {np.std(values, ddof=1):.{decimals}f}" if len(values) > 1 else ""
    return f"{np.mean(values):.{decimals}f}{spread}"


def _published(entry: ReportedRun, figures: dict[str, Any]) -> str:
    config = entry.run.config
    if (
        config.train.fraction < 1
        or config.train.shots
        or config.text.context
        or _test_corrections(entry)
        or figures.get("rows") != str(entry.outcomes.shape[1])
    ):
        return ""
    without = entry.labels.out_of_scope and not config.train.out_of_scope
    measure = f"{entry.headline}_without_out_of_scope" if without else entry.headline
    return figures.get(measure, {}).get(config.method, "")


def _against_control(entry: ReportedRun, control: ReportedRun | None) -> list[str]:
    if control is None:
        return ["", "", "no text-only run"]
    if control is entry:
        return ["", "", "the control"]
    return _against(entry, control)


def _against(entry: ReportedRun, control: ReportedRun) -> list[str]:
    difference, p, verdict = _verdict(entry, paired_difference(entry.outcomes, control.outcomes))
    encoders = {one.run.manifest.identity["text.encoder"] for one in (entry, control)}
    if p and len(encoders) > 1 and entry.run.has_encoder:
        verdict += " (the control has another encoder)"
    if p and entry.run.config.train.refit and not control.run.config.train.refit:
        verdict += " (the control did not learn from validation)"
    return [difference, p, verdict]


def _verdict(entry: Scored, difference: Difference) -> list[str]:
    """The difference with its margin, p, and what they come to."""
    factor, decimals = scale(entry.headline)
    mean = f"{factor * difference.mean:+.{decimals}f}"
    if difference.p is None or difference.margin is None:
        return [mean, "", "needs 2 seeds or more"]
    better = (difference.mean > 0) == (entry.headline == "accuracy")
    verdict = "within noise" if difference.p >= SIGNIFICANCE else "better" if better else "worse"
    p = f"{difference.p:.3f}" if difference.p >= 0.001 else "<0.001"
    return [f"{mean} ± {factor * difference.margin:.{decimals}f}", p, verdict]
