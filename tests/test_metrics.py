import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import pearsonr
from sklearn import metrics as reference

from mmintent.inference.calibration import fit_shared_threshold, fit_temperature, fit_thresholds
from mmintent.inference.decisions import decide
from mmintent.models.interface import Problem
from mmintent.schema import Labels
from mmintent.stats import metrics
from mmintent.stats.sampling import stratified_subset

pairs = st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=1, max_size=40)
OPEN_SET = Labels(("a", "b", "UNK"), out_of_scope="UNK")


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(pairs)
def test_classification_equals_scikit_learn(rows):
    truth, predicted = np.array(rows).T
    scores = metrics.classification(truth, predicted)
    assert scores.pop("accuracy") == reference.accuracy_score(truth, predicted)
    for name, value in scores.items():
        average, measure = name.split("_")
        function = getattr(reference, f"{measure}_score")
        assert value == pytest.approx(function(truth, predicted, average=average, zero_division=0))


@given(st.integers(0, 10_000))
def test_regression_equals_scikit_learn_and_scipy(seed):
    generator = np.random.default_rng(seed)
    truth, predicted = generator.integers(-6, 7, 50) / 2, generator.normal(0, 2, 50)
    scores, nonzero = metrics.regression(truth, predicted), truth != 0
    assert scores["mae"] == pytest.approx(reference.mean_absolute_error(truth, predicted))
    assert scores["correlation"] == pytest.approx(pearsonr(truth, predicted)[0])
    assert scores["acc2_with_zeros"] == reference.accuracy_score(truth >= 0, predicted >= 0)
    expected = reference.f1_score(truth[nonzero] > 0, predicted[nonzero] > 0, average="weighted")
    assert scores["f1_without_zeros"] == pytest.approx(expected)


def test_acc7_and_acc5_clip_and_round_half_to_even():
    scores = metrics.regression(np.array([0.5, 1.5, 3.0, 3.0]), np.array([0.0, 1.0, 9.0, 2.0]))
    assert (scores["acc7"], scores["acc5"]) == (0.5, 0.75)


def test_open_set_scores():
    truth, predicted = np.array([0, 0, 1, 2, 2]), np.array([0, 2, 1, 2, 1])
    scores = metrics.open_set(truth, predicted, closed=np.array([0, 0, 1, 0, 1]), unknown=2)
    assert (scores["accuracy"], scores["in_scope_accuracy"]) == (0.6, 1.0)
    assert (scores["f1_in_scope"], scores["f1_out_of_scope"]) == pytest.approx((2 / 3, 0.5))


def test_a_row_under_its_class_threshold_is_out_of_scope():
    train = torch.tensor([[0.9, 0.5], [0.7, 0.5], [0.5, 0.2], [0.1, 0.1]]).logit().numpy()
    thresholds = fit_thresholds(train, np.array([0, 0, 1, 2]))
    assert thresholds == pytest.approx([1 - 0.05**0.5, 0.5])
    logits = torch.tensor([[0.8, 0.1], [0.7, 0.1], [0.1, 0.6]]).logit().numpy()
    assert decide(logits, OPEN_SET, thresholds).tolist() == [0, 2, 1]


def test_out_of_scope_rows_are_pulled_towards_uniform():
    logits = torch.tensor([[0.8, 0.2], [0.9, 0.1]]).log()
    loss = Problem(OPEN_SET, {}).loss(logits, torch.tensor([0, 2]))
    assert loss.item() == pytest.approx(-np.log(0.8) - (np.log(0.9) + np.log(0.1)) / 2)


def test_one_seed_claims_no_spread():
    one, other = {"test": {"accuracy": 0.5}}, {"test": {"accuracy": 0.7}}
    assert metrics.over_seeds({0: one}, ["test"])["std"] == {"test": {"accuracy": None}}
    both = metrics.over_seeds({0: one, 1: other}, ["test"])
    assert (both["test"]["accuracy"], both["std"]["test"]["accuracy"]) == pytest.approx(
        (0.6, 0.02**0.5)
    )


@given(st.lists(st.integers(0, 4), min_size=1, max_size=200), st.integers(0, 9))
def test_subsets_are_nested_and_hold_every_class(labels, seed):
    labels = np.array(labels)
    small, large, whole = (set(stratified_subset(labels, f, seed)) for f in (0.05, 0.3, 1))
    assert small <= large <= whole == set(range(len(labels)))
    assert set(labels[list(small)]) == set(labels)


@given(st.lists(st.tuples(st.integers(-3, 3), st.integers(-3, 3), st.integers(0, 2)), min_size=1))
def test_no_threshold_does_better_on_validation_than_the_fitted_one(rows):
    logits, targets = np.array(rows, float)[:, :2], np.array(rows)[:, 2]

    def right(thresholds):
        return (decide(logits, OPEN_SET, thresholds) == targets).sum()

    others = (right([cut, cut]) for cut in torch.arange(-3.5, 4).sigmoid().tolist())
    assert right(fit_shared_threshold(logits, targets)) == max(others)


def test_the_temperature_undoes_overconfidence():
    torch.manual_seed(0)
    true_logits = 2 * torch.randn(5000, 4)
    targets = torch.multinomial(true_logits.softmax(-1), 1)[:, 0].numpy()
    assert fit_temperature(3 * true_logits.numpy(), targets) == pytest.approx(3, rel=0.08)


def test_a_few_right_answers_do_not_make_scores_certain():
    logits = 3 * torch.eye(4)
    assert (logits / fit_temperature(logits.numpy(), np.arange(4))).softmax(-1).max() < 0.9
