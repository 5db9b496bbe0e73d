"""The scores, against scikit-learn's, and their intervals, by simulation."""

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.linear_model import LogisticRegression as TheirLogisticRegression
from sklearn.model_selection import LeaveOneGroupOut

from bench import coverage
from tests.support.reference import blobs
from torchsvm import SVC, LogisticRegression, evaluate
from torchsvm.evaluation import measures
from torchsvm.evaluation.held_out import HeldOut

X, CODES = blobs(90, 5, 2, spread=0.6)
Y = np.array(["tumour", "wt"])[CODES]


def test_what_diagnostic_papers_report():
    result = evaluate(LogisticRegression(), X, Y)
    table = result.table
    is_tumour = table["truth"] == "tumour"
    is_called = table["prediction"] == "tumour"
    assert result.positive == "tumour"
    assert result.sensitivity == pytest.approx(metrics.recall_score(is_tumour, is_called))
    assert result.specificity == pytest.approx(metrics.recall_score(~is_tumour, ~is_called))
    assert result.ppv == pytest.approx(metrics.precision_score(is_tumour, is_called))
    assert result.npv == pytest.approx(metrics.precision_score(~is_tumour, ~is_called))
    assert result.average_precision == pytest.approx(metrics.average_precision_score(is_tumour, table["p(tumour)"]))
    assert result.brier_score == pytest.approx(metrics.brier_score_loss(is_tumour, table["p(tumour)"]))
    assert all(low <= value <= high for value, low, high in result.estimates.values())
    flipped = evaluate(LogisticRegression(), X, Y, positive="WT")
    assert (flipped.positive, flipped.sensitivity, flipped.ppv) == ("wt", result.specificity, result.npv)


def test_each_of_several_classes_is_scored_against_the_rest():
    X, y = blobs(90, 5, 3, spread=1)
    result = evaluate(LogisticRegression(), X, y)
    truth = result.table["truth"]
    probabilities = result.table.filter(like="p(")
    ppv, sensitivity, *_ = metrics.precision_recall_fscore_support(truth, result.table["prediction"])
    np.testing.assert_allclose(result.by_class[["ppv", "sensitivity"]].T, [ppv, sensitivity])
    assert result.average_precision == pytest.approx(metrics.average_precision_score(truth, probabilities))
    assert result.brier_score == pytest.approx(metrics.brier_score_loss(truth, probabilities))
    assert result.sensitivity is result.positive is None


def test_a_fitted_model_gets_wilsons_interval_and_cross_validation_a_wider_one():
    fixed = evaluate(SVC().fit(X[::2][:30], Y[::2][:30]), X, Y, cv="prefit")
    wilson = stats.binomtest(round(90 * fixed.accuracy), 90).proportion_ci(method="wilson")
    assert fixed.estimates["accuracy"][1:] == pytest.approx(tuple(wilson), abs=1e-3)
    value, low, high = evaluate(SVC(), X, Y).estimates["accuracy"]
    wilson = stats.binomtest(round(90 * value), 90).proportion_ci(method="wilson")
    assert low < wilson.low < wilson.high < high


@pytest.mark.parametrize("name", ["roc_auc", "average_precision", "brier_score", "ppv", "balanced_accuracy"])
def test_an_influence_is_what_leaving_that_prediction_out_changes(name):
    random = np.random.default_rng(0)
    truth = random.integers(2, size=600)
    positive = stats.norm.cdf(random.normal(truth - 0.5))
    probabilities = np.c_[1 - positive, positive]

    def measured(rows):
        some = probabilities[rows]
        return measures.of_classes(HeldOut(rows, 0 * rows, None, truth[rows], some.argmax(1), some, some), 2, 1)[name]

    everyone = np.arange(600)
    whole = measured(everyone)
    changes = [whole.estimate.value - measured(np.delete(everyone, row)).estimate.value for row in range(20)]
    np.testing.assert_allclose(whole.influences[:20], changes, atol=0.03 * np.abs(changes).max())


@pytest.mark.parametrize("has_classes", [True, False])
@pytest.mark.parametrize("has_groups", [False, True])
def test_intervals_hold_the_truth_in_simulated_studies(has_classes, has_groups):
    scenario = coverage.Scenario(coverage.known_signal, 40, 4, has_groups, has_classes)
    for name, share in scenario.coverage(seed=1, n_studies=80).items():
        assert share > 0.87, name


def test_the_auc_of_noise_is_missed_in_one_study_of_twenty():
    random = np.random.default_rng(0)
    n_missed = 0
    for seed in range(200):
        noise = random.normal(size=(40, 50))
        _, low, high = evaluate(SVC(kernel="linear"), noise, np.arange(40) % 2, random_state=seed).estimates["roc_auc"]
        n_missed += not low <= 0.5 <= high
    assert 3 <= n_missed <= 17


def test_every_sample_counts_in_the_auc_when_folds_lack_a_class():
    patients = np.r_[np.arange(60), 0]
    y = np.r_[np.arange(60) % 2, 1]  # Only the first patient has both classes.
    areas = []
    for seed in range(6):
        noise = np.random.default_rng(seed).normal(size=(61, 20))
        areas.append(evaluate(LogisticRegression(C=0.001), noise, y, groups=patients, cv=LeaveOneGroupOut()).roc_auc)
    assert 0.2 < min(areas) <= max(areas) < 0.8
    assert abs(np.mean(areas) - 0.5) < 0.1  # Pooling the raw probabilities would give nearly 0.


def test_three_donors_are_three_folds_and_their_agreement_narrows_the_interval():
    X, y = blobs(720, 5, 3, spread=6)
    donors = np.repeat(["c", "a", "b"], 240)
    y[[3, 300, 600]] = (y[[3, 300, 600]] + 1) % 3
    agreeing = evaluate(SVC(), X, y, groups=donors)
    assert agreeing.table["fold"].nunique() == 3
    is_right = agreeing.predictions == y
    assert agreeing.by_group["accuracy"].to_dict() == {name: is_right[donors == name].mean() for name in "abc"}
    assert agreeing.estimates["accuracy"].low > 0.9
    y[:100] = (y[:100] + 1) % 3
    assert evaluate(SVC(), X, y, groups=donors).estimates["accuracy"].low < 0.5


def test_models_are_compared_by_any_measure():
    models = {"weak": TheirLogisticRegression(C=1e-3), "strong": LogisticRegression(), "svm": SVC()}
    compared = evaluate(models, X, Y)
    for name, estimate in compared["weak"].estimates.items():
        value, low, high = compared.difference("weak", "strong", name)
        assert value == pytest.approx(estimate.value - compared["strong"].estimates[name].value)
        assert low < value < high
    assert compared.difference("weak", "strong", "log_loss").low > 0
    with pytest.raises(ValueError, match=r"'log_loss' is not among.*roc_auc"):
        compared.difference("svm", "strong", "log_loss")
