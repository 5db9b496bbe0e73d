"""What the expression model does with new samples that differ from those it was trained on. The data is simulated."""

import numpy as np
import pandas as pd
import pytest
from sklearn.svm import SVC

from torchsvm import ExpressionClassifier

pytestmark = pytest.mark.filterwarnings("ignore:.*unlike any")

FIXED = {"C": 3, "n_genes": "all", "standardize": False}


def simulated_logs(n_samples, seed):
    """Logged expression of 60 genes in two classes, which differ in the first 20, and the labels."""
    labels = np.arange(n_samples) % 2
    values = np.linspace(4, 8, 60) + np.random.default_rng(seed).normal(0, 0.5, (n_samples, 60))
    values[:, :20] += np.outer(labels - 0.5, [1.5, -1.5] * 10)
    return pd.DataFrame(values).add_prefix("GENE").add_prefix("S", axis=0), labels


LOGS, LABELS = simulated_logs(40, seed=0)
NEW_LOGS, NEW_LABELS = simulated_logs(12, seed=1)


@pytest.fixture(scope="module")
def on_logs():
    return ExpressionClassifier(**FIXED).fit(LOGS, LABELS)


@pytest.mark.parametrize("background", [0, 100], ids=["positive", "with negative values"])
def test_on_intensities_it_is_scikit_learns_svm_on_their_floored_logarithms(background):
    train = np.exp(LOGS.to_numpy()) - background
    test = np.exp(NEW_LOGS.to_numpy()) - background
    if background:
        floor = -np.median(train[train < 0])
    else:
        floor = np.quantile(train, 0.01)
    logs = np.log(train.clip(floor))
    reference = SVC(kernel="linear", C=3 / logs.var(0).sum(), tol=1e-7).fit(logs, LABELS)
    expected = reference.decision_function(np.log(test.clip(floor)))
    model = ExpressionClassifier(**FIXED).fit(train, LABELS)
    scores = model.decision_function(test)
    assert model.scale_ == "intensities"
    np.testing.assert_allclose(scores / scores.std(), expected / expected.std(), atol=5e-3)


def test_a_samples_score_does_not_depend_on_the_samples_beside_it(on_logs):
    one_class = NEW_LABELS == 1
    expected = on_logs.decision_function(NEW_LOGS)[one_class]
    np.testing.assert_allclose(on_logs.decision_function(NEW_LOGS[one_class]), expected)


def test_the_genes_that_are_there_make_up_for_absent_ones(on_logs):
    with pytest.warns(UserWarning, match="30 of the model's 60 genes are absent"):
        from_half = on_logs.decision_function(NEW_LOGS.iloc[:, ::2])
    from_all = on_logs.decision_function(NEW_LOGS)
    np.testing.assert_array_equal(from_half > 0, NEW_LABELS)
    assert np.abs(from_half).mean() == pytest.approx(np.abs(from_all).mean(), rel=0.15)


def test_under_three_tenths_of_the_genes_are_too_few(on_logs):
    with pytest.raises(ValueError, match=r"Only 17 of the model's 60 genes.*needs 30%"):
        on_logs.predict(NEW_LOGS.iloc[:, :17])


def test_counts_score_alike_at_any_depth_and_with_genes_that_training_lacked():
    counts = np.exp(LOGS - 4).round()
    new_counts = np.exp(NEW_LOGS - 4).round()
    model = ExpressionClassifier(**FIXED).fit(counts, LABELS)
    deeper = new_counts.mul(np.arange(1, 13), axis=0).assign(OTHER=5000)
    assert model.scale_ == "counts"
    np.testing.assert_allclose(model.decision_function(deeper), model.decision_function(new_counts))


@pytest.mark.parametrize(
    ("train", "new", "message"),
    [
        (LOGS, np.exp(NEW_LOGS), "not have been logged"),
        (LOGS, np.log(NEW_LOGS), "logged again"),
        (np.exp(LOGS), NEW_LOGS, "seem to have been logged"),
        (np.exp(LOGS - 4).round(), NEW_LOGS, "seem to have been logged"),
    ],
    ids=["raw for logged", "logged twice", "logged for intensities", "logged for counts"],
)
def test_samples_on_another_scale_are_refused_unless_that_is_turned_off(train, new, message):
    model = ExpressionClassifier(**FIXED).fit(train, LABELS)
    with pytest.raises(ValueError, match=message):
        model.predict(new)
    assert len(model.set_params(check_scale=False).predict(new)) == len(new)


def test_a_sample_of_no_known_class_is_flagged_and_named(on_logs):
    new = NEW_LOGS.copy()
    new.loc["stranger"] = LOGS.mean() + 2 * (np.arange(60) < 20)  # Both classes' markers are high at once.
    table = on_logs.predict_table(new)
    assert list(table.index[table["unusual"]]) == ["stranger"]
    with pytest.warns(UserWarning, match="unlike any.*'stranger'"):
        on_logs.predict(new)
