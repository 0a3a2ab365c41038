import csv
import re

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import f1_score

import mmintent
from mmintent import UserError
from mmintent.stats.significance import paired_difference
from tests.own_rows import made_up_rows, prepare
from tests.sources import write_mintrec, write_table
from tests.tiny_models import WORDS


def read_cells(path):
    with path.open(encoding="utf-8", newline="") as file:
        return {(c["table"], c["row"], c["column"]): c for c in csv.DictReader(file)}


def test_with_no_seed_noise_it_is_scipys_paired_t_test():
    ours, control = np.random.default_rng(0).random((2, 1, 50))
    found = paired_difference(ours.repeat(2, 0), control.repeat(2, 0))
    expected = stats.ttest_rel(ours[0], control[0])
    assert found.p == pytest.approx(expected.pvalue)
    assert found.mean + found.margin == pytest.approx(expected.confidence_interval().high)
    assert paired_difference(ours, control).p is None


def test_lucky_seeds_are_not_taken_for_a_gain_and_a_real_gain_is_found():
    generator = np.random.default_rng(0)

    def significant(gain):
        difficulty = generator.random(445)
        ours, control = (difficulty < generator.normal(m, 0.015, (3, 1)) for m in (0.7 + gain, 0.7))
        return paired_difference(ours.astype(float), control.astype(float)).p < 0.05

    assert np.mean([significant(0) for _ in range(400)]) <= 0.05
    assert np.mean([significant(0.08) for _ in range(100)]) > 0.9


def test_a_report_tells_gain_from_noise_and_keeps_test_sets_apart(tmp_path, quick, cli):
    mmintent.prepare("mintrec", write_mintrec(tmp_path / "in", "audio"))
    text = mmintent.train("text/mintrec", quick, seeds=[0, 1])
    runs = [
        text,
        mmintent.train(
            "duodn/mintrec", quick | {"model.width": 32, "train.epochs": 6}, seeds=[0, 1]
        ),
        mmintent.train("sdif-da/mintrec", quick | {"modalities": "text"}, seeds=[0, 1]),
        mmintent.train("misa/mintrec", quick | {"train.fraction": 0.5}),
    ]
    mmintent.prepare("mintrec", write_mintrec(tmp_path / "in", sizes=(8, 8, 8)))
    runs.append(mmintent.train("mag-bert/mintrec", quick))
    result = cli("report", *(run.folder for run in runs), "--out", "r.html")
    assert "different test rows" in result.stderr

    cells = read_cells(tmp_path / "r.csv")
    verdicts = {
        row: cell["value"] for (_, row, column), cell in cells.items() if column == "verdict"
    }
    assert verdicts == {
        "text": "the control",
        "duodn": "better",
        "sdif-da": "within noise",
        "misa": "no text-only run",
        "mag-bert": "no text-only run",
    }
    cell = next(cell for key, cell in cells.items() if key[1:] == ("text", "test accuracy"))
    assert float(cell["value"]) == round(100 * text.metrics["test"]["accuracy"], 2)
    assert float(cell["plus_minus"]) == round(100 * text.metrics["std"]["test"]["accuracy"], 2)
    f1 = float(next(c["value"] for key, c in cells.items() if key[1:] == ("Thank", "text")))
    columns = (
        [[r[key] for r in text.predictions(s)] for key in ("label", "prediction")] for s in (0, 1)
    )
    expected = [f1_score(*pair, labels=["Thank"], average="macro") for pair in columns]
    assert f1 == pytest.approx(100 * np.mean(expected), abs=0.051)
    # These are not the papers' test rows, so no published figure stands beside them.
    assert {cell["value"] for key, cell in cells.items() if key[2] == "published"} == {""}
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert page.count('alt="Subspaces') == 1 and "With less data" in page
    assert not re.search(r'(?:src|href)="(?!data:)', page)


def test_markup_and_formulas_stay_text(tmp_path, quick):
    labels = ["=1+1", r"<b>{{7*7}}|\input{x}$"]
    rows = [[f"<script>{n}</script> {WORDS[n % 3]}", labels[n % 2]] for n in range(60)]
    mmintent.prepare("own", write_table("own.csv", ["text", "label"], rows))
    run = mmintent.train("text/own", quick)
    with pytest.raises(UserError, match=r"own\.csv would be overwritten"):
        mmintent.report(run, "own.html")
    mmintent.report(run, "r.html")
    page, markdown, latex, _ = (
        p.read_text(encoding="utf-8") for p in mmintent.report(run, "r.html")
    )
    assert "&lt;script&gt;" in page and "<script>" not in page and "&lt;b&gt;{{7*7}}" in page
    assert r"\<b\>{{7\*7}}\|\\input{x}\$" in markdown
    assert r"\textbackslash{}input\{x\}\$" in latex
    assert ("own: F1 for each intent", "'=1+1", "text") in read_cells(tmp_path / "r.csv")


def test_the_published_figure_stands_beside_a_run_on_the_papers_rows(shared, quick, tmp_path):
    mmintent.prepare("mintrec", shared / "mintrec")
    mmintent.report(mmintent.train("text/mintrec", quick | {"train.epochs": 1}), "r.html")
    assert (
        read_cells(tmp_path / "r.csv")["mintrec: results", "text", "published"]["value"] == "70.88"
    )


def test_runs_from_before_and_after_an_edit_are_compared_on_the_rows_they_share(quick, tmp_path):
    rows = made_up_rows(200)
    prepare(rows[:150])
    before = mmintent.train("text/own", quick, seeds=[0, 1])
    tested = [row["text"] for row in before.predictions(0)]
    edited = [row for row in rows if row[0] != tested[0]]
    relabelled, mended = (next(row for row in edited if row[0] == text) for text in tested[1:3])
    relabelled[1], mended[0] = "a" if relabelled[1] != "a" else "b", f"{mended[0]}s"
    prepare(edited)
    after = mmintent.train("text/own", quick, seeds=[0, 1])
    mmintent.report([after, before], "r.html")

    shared = {row["id"] for row in before.predictions(0)[2:]}
    cells = read_cells(tmp_path / "r.csv")
    title = f"own, on the {len(shared)} test rows that all its runs share"
    for run, column in ((before, "accuracy before"), (after, "accuracy after")):
        found = [row for seed in (0, 1) for row in run.predictions(seed) if row["id"] in shared]
        cell = cells[f"{title}: what the change of data did", "text edition 2", column]
        right = np.mean([row["label"] == row["prediction"] for row in found])
        assert float(cell["value"]) == round(100 * right, 2)


@pytest.mark.parametrize("suffix", [".html", ".md", ".tex", ".csv"])
def test_a_file_that_report_did_not_write_is_never_overwritten(mintrec, quick, tmp_path, suffix):
    run = mmintent.train("text/mintrec", quick | {"train.epochs": 1})
    mmintent.report(run, "r.html")
    mine = tmp_path / f"r{suffix}"
    mine.write_bytes(content := b"mine" if suffix == ".html" else mine.read_bytes() + b"my note")
    with pytest.raises(UserError, match=f"^r{suffix}.* would be overwritten"):
        mmintent.report(run, "r.html")
    assert mine.read_bytes() == content
