import numpy as np
import pandas as pd
import pytest
from scipy.stats import false_discovery_control
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold

from tests.research.panels import labels, samples, values, with_gaps, wrapped
from torchsvm import SVC, SVR, GridSearchCV, KernelRidge, LogisticRegression, evaluate, write_report

X = samples(60)
NAMES = ["<a>", "b", "c"]
SPLITS = list(KFold(3, shuffle=True, random_state=0).split(X))


@pytest.mark.parametrize(
    ("inner", "Y"),
    [(SVC(gamma=0.2, tol=1e-9), labels(X)), (LogisticRegression(), labels(X)), (SVR(gamma=0.2, tol=1e-9), values(X))],
    ids=["scores", "probabilities", "values"],
)
def test_a_row_is_the_evaluation_of_that_target_alone(inner, Y):
    Y = pd.DataFrame(with_gaps(Y), columns=NAMES)
    result = evaluate(wrapped(inner), pd.DataFrame(X), Y.sample(frac=1, random_state=0), cv=SPLITS)
    assert list(result) == result.table.index.tolist() == NAMES
    for name, y in Y.items():
        known = y.notna().to_numpy()
        splits = [[np.isin(np.flatnonzero(known), side) for side in split] for split in SPLITS]
        alone = evaluate(inner, X[known], y[known].to_numpy(), cv=splits)
        assert result.table.loc[name, "samples"] == known.sum()
        assert result[name].samples.tolist() == np.flatnonzero(known).tolist()
        assert result[name].estimates.keys() == alone.estimates.keys()
        for measure, estimate in alone.estimates.items():
            np.testing.assert_allclose(result.intervals.loc[name, measure], estimate, atol=1e-5)


def test_a_fitted_model_is_matched_to_a_cohort_by_the_targets_names():
    model = wrapped(SVC()).fit(X, pd.DataFrame(labels(X), columns=NAMES))
    new = samples(40, seed=1)
    Y = pd.DataFrame(with_gaps(labels(new)), columns=NAMES).assign(b=np.nan)
    result = evaluate(model, new, Y[NAMES[::-1]], cv="prefit", permutations=19)
    assert list(result) == ["c", "<a>"]
    assert "No sample has a value for 'b'" in repr(result)
    known = Y["c"].notna()
    alone = evaluate(model.estimators_[2], new[known], Y["c"][known].to_numpy(), cv="prefit", permutations=19)
    assert result["c"].to_dict() == alone.to_dict()
    with pytest.raises(ValueError, match="not fitted to 'd'"):
        evaluate(model, new, Y.rename(columns={"c": "d"}), cv="prefit")


def test_p_values_of_noise_are_uniform_and_a_signal_is_found():
    noise = np.random.default_rng(3).normal(size=(60, 40))
    result = evaluate(wrapped(SVR()), X, with_gaps(np.c_[X[:, 0], noise]), cv=2, permutations=4)
    p_values = result.table["p_value"]
    assert p_values[0] == 0.2
    assert result[0].permutation_scores.max() < 0.3 < result[0].r2
    assert p_values[1:].mean() == pytest.approx(0.6, abs=0.13)  # Three standard errors.
    np.testing.assert_allclose(result.table["q_value"], false_discovery_control(p_values))


def test_rare_labels_are_spread_over_the_folds_and_the_rarest_stop_nothing():
    Y = pd.DataFrame({"common": X[:, 0] > 0, "three": np.isin(range(60), [3, 4, 5]), "one": np.arange(60) == 9})
    result = evaluate(wrapped(SVC()), X, Y, cv=3, permutations=1)
    table = result["three"].table
    assert sorted(table["fold"][table["truth"]]) == [0, 1, 2]
    assert result["one"].sensitivity == 0
    assert "For 'one': The classes 'True' are too rare" in repr(result)
    assert result["common"].roc_auc > 0.9


def test_groups_and_replicates_share_a_fold():
    wide = np.random.default_rng(0).normal(size=(20, 600)).repeat(2, 0)
    Y = with_gaps(np.random.default_rng(1).normal(size=(20, 2)).repeat(2, 0))
    found = evaluate(wrapped(SVR()), wide, Y, cv=3)
    given = evaluate(wrapped(SVR()), wide, Y, cv=3, groups=np.arange(40) // 4, permutations=1)
    assert "replicates" in found.notes[0]
    for result, size in ((found, 2), (given, 4)):
        table = result[1].table
        assert table.groupby(table["sample"] // size)["fold"].nunique().max() == 1
    search = GridSearchCV(wrapped(SVC()), {"estimator__C": [1]}, cv=2)
    assert len(evaluate(search, X, with_gaps(labels(X)), cv=2, groups=np.arange(60) // 3)) == 3
    assert given[1].by_group["samples"].sum() == np.isfinite(Y[:, 1]).sum()


def test_searches_and_models_that_take_many_targets_themselves():
    search = GridSearchCV(wrapped(SVR()), {"estimator__C": [1e-3, 3]}, cv=2)
    compared = evaluate(
        {"search": search, "ours": KernelRidge(), "theirs": Ridge(fit_intercept=False)}, X, values(X), cv=2
    )
    assert compared[0]["search"].best_params == [{"estimator__C": 3}] * 2
    np.testing.assert_allclose(*(compared.table.xs(name, level="model") for name in ("ours", "theirs")), atol=1e-8)
    assert compared[2].difference("ours", "search", "r2").value > 0
    assert evaluate(ExtraTreesClassifier(5), X, labels(X), cv=2).table["roc_auc"].min() > 0.6


def test_the_report_has_a_row_for_each_target(tmp_path):
    Y = pd.DataFrame(labels(X), columns=NAMES).assign(b=np.where(X[:, 0] > 0, "normal", "cancer"))
    batches = pd.DataFrame({"batch": Y["b"].str[0]})
    result = evaluate(wrapped(SVC()), X, Y, cv=2, permutations=1, annotations=batches)
    write_report(result, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "3 targets of 60 samples in 2 folds" in page
    assert "<tr><th>&lt;a&gt;</th>" in page
    assert f'<td>cancer</td><td class="number">{result["b"].balanced_accuracy:.2f}' in page
    assert any(caution.startswith("For 'b': The column 'batch'") for caution in result.cautions)


def test_what_cannot_be_evaluated_is_refused():
    with pytest.raises(ValueError, match="wrap the model in MultiOutput"):
        evaluate(SVR(), X, values(X))
    Y = values(X)
    Y[1:, 2] = np.nan
    with pytest.raises(ValueError, match="Target 2 has a value for 1 samples"):
        evaluate(wrapped(SVR()), X, Y)
