import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics, model_selection, svm
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from bench import data
from tests.support.reference import blobs
from torchsvm import SVC, SVR, ExpressionClassifier, GridSearchCV, LogisticRegression, SelectGenes, evaluate
from torchsvm.evaluation.folds import shuffled
from torchsvm.evaluation.permutations import label_donors
from torchsvm.kernels import RBF
from torchsvm.search.splits import QuickSplitter
from torchsvm.search.stacked import Study

X, CODES = blobs(48, 20, 3, spread=1.3)
Y = np.array(["b", "c", "a"])[CODES]
FOLDS = model_selection.StratifiedKFold(4, shuffle=True, random_state=3)


def selecting(*steps, k=4, **svc):
    return make_pipeline(*steps, SelectGenes(k), SVC(tol=1e-8, **svc))


def test_scores_are_those_of_scikit_learns_out_of_fold_predictions(device):
    model = LogisticRegression(tol=1e-9, device=device)
    result = evaluate(model, X, Y, cv=FOLDS)
    predicted = model_selection.cross_val_predict(model, X, Y, cv=FOLDS)
    probabilities = model_selection.cross_val_predict(model, X, Y, cv=FOLDS, method="predict_proba")
    np.testing.assert_array_equal(result.predictions, predicted)
    np.testing.assert_array_equal(result.confusion_matrix, metrics.confusion_matrix(Y, predicted))
    np.testing.assert_allclose(result.table.sort_values("sample").filter(like="p("), probabilities, atol=1e-6)
    assert result.accuracy == metrics.accuracy_score(Y, predicted)
    assert result.balanced_accuracy == pytest.approx(metrics.balanced_accuracy_score(Y, predicted))
    assert result.log_loss == pytest.approx(metrics.log_loss(Y, probabilities), abs=1e-6)
    by_fold = model_selection.cross_val_score(model, X, Y, cv=FOLDS, scoring="roc_auc_ovr")
    assert result.roc_auc == pytest.approx(by_fold.mean())
    assert (result.baseline, result.p_value, result.r2) == (1 / 3, None, None)
    low = result.estimates["accuracy"].low
    assert f"Accuracy               {result.accuracy:.3f}  ({low:.3f} to" in str(pickle.loads(pickle.dumps(result)))


def test_svm_folds_that_are_solved_together_are_scikit_learns(device):
    result = evaluate(SVC(tol=1e-8, device=device), X, Y == "a", cv=FOLDS)
    scores = model_selection.cross_val_predict(svm.SVC(tol=1e-8), X, Y == "a", cv=FOLDS, method="decision_function")
    np.testing.assert_allclose(result.held_out.scores[:, 1], scores[result.held_out.rows], atol=1e-5)
    assert result.log_loss is result.genes is None


def test_regression():
    y, cv = X[:, 0] - 2 * X[:, 1], model_selection.KFold(4)
    result = evaluate(SVR(kernel="linear", tol=1e-8), X, y, cv=cv, permutations=9)
    predicted = model_selection.cross_val_predict(svm.SVR(kernel="linear", tol=1e-8), X, y, cv=cv)
    np.testing.assert_allclose(result.predictions, predicted, atol=1e-4)
    expected = [
        measure(y, result.predictions)
        for measure in (metrics.r2_score, metrics.root_mean_squared_error, metrics.mean_absolute_error)
    ]
    assert [result.r2, result.rmse, result.mae] == pytest.approx(expected)
    assert (result.p_value, result.accuracy) == (0.1, None)
    assert result.genes["direction"].head(2).to_dict() == {1: -1, 0: 1}
    assert "R²" in str(result)


def test_nesting_is_scikit_learns():
    grid = {"svc__C": [0.1, 10], "selectkbest__k": [2, 9]}
    ours = evaluate(GridSearchCV(make_pipeline(SelectKBest(), SVC(tol=1e-8)), grid, cv=3), X, Y, cv=FOLDS)
    search = model_selection.GridSearchCV(make_pipeline(SelectKBest(), svm.SVC(tol=1e-8)), grid, cv=3)
    theirs = model_selection.cross_validate(search, X, Y, cv=FOLDS, return_estimator=True)
    assert ours.accuracy == pytest.approx(theirs["test_score"].mean())
    assert ours.best_params == [fitted.best_params_ for fitted in theirs["estimator"]]


STACKED = {
    "plain": SVC(tol=1e-8, class_weight="balanced"),
    "scaled, one against the rest": make_pipeline(StandardScaler(), SVC(kernel="poly", tol=1e-8, multiclass="ovr")),
    "uncentred": selecting(StandardScaler(with_mean=False), kernel="poly", gamma="auto", coef0=1, degree=2),
    "sigma": make_pipeline(SelectKBest(k=3), StandardScaler(), SVC(kernel=RBF(sigma=2), tol=1e-8)),
    "rfe": make_pipeline(StandardScaler(), SelectGenes(3, method="rfe", step=0.5), SVC(kernel="linear", tol=1e-8)),
    "nested": GridSearchCV(selecting(kernel="linear"), {"selectgenes__k": [2, "all"], "svc__C": [0.03, 3]}, cv=2),
    "nested, balanced": GridSearchCV(
        SVC(tol=1e-8), {"C": [1, 30], "gamma": ["scale", 0.3]}, cv=2, scoring="balanced_accuracy"
    ),
}


@pytest.mark.filterwarnings("ignore:Classes .* too rare|The least populated|y_pred contains")
@pytest.mark.parametrize("name", STACKED)
def test_stacked_permutations_score_as_separate_fits_do(name, device, monkeypatch):
    y = np.where(np.arange(48) == 5, "rare", Y)
    options = {"cv": 2, "permutations": 3, "groups": np.arange(48) // 2 if name == "nested" else None}
    assert Study.of(STACKED[name], len(X))
    stacked = evaluate(STACKED[name], X * 3 + 1, y, devices=[device], **options)
    monkeypatch.setattr(Study, "of", lambda *_: None)
    separate = evaluate(STACKED[name], X * 3 + 1, y, **options)
    np.testing.assert_allclose(stacked.permutation_scores, separate.permutation_scores)


def test_p_values_are_small_for_signal_and_even_for_noise():
    assert evaluate(selecting(), X, Y, permutations=99).p_value == 0.01
    random = np.random.default_rng(0)
    p = [
        evaluate(selecting(), X, random.permutation(Y), cv=3, permutations=39, random_state=i).p_value
        for i in range(20)
    ]
    assert stats.kstest(p, "uniform").pvalue > 0.02


@pytest.mark.parametrize("splitter", [FOLDS, model_selection.StratifiedKFold(3)], ids=repr)
def test_remembered_folds_are_the_splitters_own(splitter):
    quick = QuickSplitter(splitter)
    for seed in range(30):
        y = np.random.default_rng(seed).permutation(np.repeat([5, 0, 2], [9, 4, 6]))
        for ours, theirs in zip(quick.split(None, y, None), splitter.split(y, y), strict=True):
            np.testing.assert_array_equal(np.concatenate(ours), np.concatenate(theirs))


def test_permutations_keep_the_design():
    groups, y = np.array([2, 0, 1, 0, 1, 2, 2, 3, 3]), np.array(list("aabbbaacc"))
    drawn = {"".join(y[label_donors(y, groups, np.random.default_rng(seed))]) for seed in range(200)}
    assert len(drawn) == 2 * 6  # The pair's two orders, times the orders of the three other groups' labels.
    for labels in map(np.array, map(list, drawn)):
        assert sorted(labels[groups == 0]) == ["a", "b"]
        assert [len(set(labels[groups == group])) for group in (1, 2, 3)] == [1, 1, 1]


def test_random_labels_on_golub_score_at_chance_unless_genes_leak():
    X, honest, leaked = np.log(data.golub().X.clip(100)), [], []
    for seed in range(12):
        y = np.random.default_rng(seed).permutation(38) % 2
        honest.append(evaluate(selecting(k=50, kernel="linear"), X, y).accuracy)
        leaked.append(evaluate(SVC(kernel="linear"), SelectGenes(50).fit_transform(X, y), y).accuracy)
    assert abs(np.mean(honest) - 0.5) < 0.08
    assert np.mean(leaked) > 0.8


def test_grouped_replicates_score_at_chance_and_widen_the_interval():
    random, patients = np.random.default_rng(0), np.repeat(np.arange(38), 3)
    X = np.log(data.golub().X.clip(100))[patients] + random.normal(0, 0.1, (114, 7129))
    model, labels = SVC(kernel="linear"), [random.permutation(38)[patients] % 2 for _ in range(10)]
    grouped = [evaluate(model, X, y, groups=patients) for y in labels]
    assert abs(np.mean([result.accuracy for result in grouped]) - 0.5) < 0.08
    assert evaluate(model, X, labels[0], cv=FOLDS).accuracy > 0.85
    _, low, high = grouped[0].estimates["accuracy"]
    assert high - low > 0.25  # As for 38 samples, and not for 114.


def test_repeats_do_not_pass_for_more_samples():
    once, often = (evaluate(SVC(), X, Y, repeats=repeats) for repeats in (1, 6))
    assert (len(often.table), len(often.predictions), often.held_out.folds.max()) == (6 * 48, 48, 29)
    widths = [result.estimates["accuracy"].high - result.estimates["accuracy"].low for result in (once, often)]
    assert widths[1] == pytest.approx(widths[0], abs=0.04)


def test_patients_whose_visits_differ_a_little_swap_their_labels():
    random = np.random.default_rng(0)
    patients = np.repeat(np.arange(40), 2)
    age = random.uniform(20, 80, 40)[patients] + np.arange(80) % 2
    X = np.outer(age, [1, -1]) + random.normal(size=(80, 2))
    result = evaluate(Ridge(), X, age, groups=patients, permutations=19)
    assert result.p_value == 0.05
    assert result.permutation_scores.max() < 0.3


@pytest.mark.parametrize(("n_groups", "n_folds"), [(3, 5), (8, 5), (30, 20), (3000, 5)])
def test_folds_of_groups_test_each_sample_once_and_spread_the_classes(n_groups, n_folds):
    groups = np.random.default_rng(0).permutation(np.arange(2 * n_groups + 1) % n_groups)
    y = groups % 3 == 0
    splits = list(shuffled(n_folds, True, True, 0).split(y, y, groups))
    assert len(splits) == min(n_groups, n_folds)
    np.testing.assert_array_equal(np.sort(np.concatenate([test for _, test in splits])), np.arange(len(y)))
    assert not any(set(groups[train]) & set(groups[test]) for train, test in splits)
    assert np.ptp([len(set(groups[test][y[test]])) for _, test in splits]) <= 1


def test_an_expression_model_is_scored_on_the_labelled_samples():
    result = evaluate(ExpressionClassifier(C=1), X, np.where(np.arange(48) < 40, Y, None))
    np.testing.assert_array_equal(result.predictions, evaluate(ExpressionClassifier(C=1), X[:40], Y[:40]).predictions)
    assert result.notes == ["8 samples have no label, and are not scored."]


@pytest.mark.parametrize("model", [GridSearchCV(SVC(), {"C": [1, 9]}), ExpressionClassifier()], ids=["grid", "tuning"])
def test_a_search_can_be_nested_in_two_donors(model):
    result = evaluate(model, X, Y, groups=np.arange(48) // 24)
    assert len(result.best_params) == len(result.by_group) == 2


def test_there_may_be_more_folds_than_any_class_has_samples():
    assert evaluate(SVC(), X, Y, cv=20).table["fold"].nunique() == 20


def test_a_genes_direction_is_the_class_with_its_highest_mean():
    random = np.random.default_rng(0)
    grade = np.repeat([1, 2, 3], 20)
    frame = pd.DataFrame(random.normal(size=(60, 8)) + random.normal(size=(60, 1)) + grade[:, None] ** 2 / 3)
    frame.iloc[3, 2] = np.nan
    genes = evaluate(make_pipeline(SimpleImputer(), LogisticRegression()), frame, grade).genes.sort_index()
    trained = ExpressionClassifier(n_genes="all").fit(frame, grade).genes_.sort_index()
    means = frame.groupby(grade).mean().T
    np.testing.assert_allclose(genes[["mean(1)", "mean(2)", "mean(3)"]], means)
    np.testing.assert_allclose(trained.filter(like="mean"), means, atol=0.1)  # Its missing value is filled in.
    assert trained["direction"].tolist() == genes["direction"].tolist() == means.idxmax(axis=1).tolist() == [3] * 8


@pytest.mark.parametrize(
    ("function", "keeps_columns"),
    [
        (np.arcsinh, True),
        (lambda X: np.asarray(X) - np.asarray(X).mean(1, keepdims=True), True),
        (lambda X: np.asarray(X)[:, ::-1], False),
        (lambda X: np.roll(X, 1, axis=1), False),
        (lambda X: X[sorted(X.columns)], False),
    ],
)
def test_genes_are_named_only_if_each_step_keeps_its_columns(function, keeps_columns):
    frame = pd.DataFrame(X).add_prefix("g")
    frame["g7"] += 9 * (Y == "a")
    genes = evaluate(selecting(FunctionTransformer(function), k=1), frame, Y == "a").genes
    assert (None if genes is None else list(genes.index)) == (["g7"] if keeps_columns else None)


def test_masked_values_are_missing():
    masked = np.ma.masked_array(np.where(X > 2, 1e6, X), X > 2)
    model = make_pipeline(SimpleImputer(), SVC())
    expected = evaluate(model, masked.filled(np.nan), Y).held_out.scores
    np.testing.assert_array_equal(evaluate(model, masked, Y).held_out.scores, expected)
    searches = [GridSearchCV(model, {"svc__C": [1]}).fit(held, Y) for held in (masked, masked.filled(np.nan))]
    assert searches[0].best_score_ == searches[1].best_score_
    np.testing.assert_array_equal(*(search.best_estimator_[0].statistics_ for search in searches))
    with pytest.raises(ValueError, match="contains NaN"):
        SVC().fit(masked, Y)
    with pytest.raises(ValueError, match="missing value at row 2"):
        SVC().fit(X, np.ma.masked_array(Y, np.arange(48) == 2))


def test_a_categorical_is_classes_to_every_step():
    X, codes = blobs(150, 6, 25, spread=5)
    by_name = evaluate(selecting(k=2), X, (codes + 100).astype(str), permutations=2)
    by_number = evaluate(selecting(k=2), X, pd.Series(codes + 100, dtype="category"), permutations=2)
    np.testing.assert_array_equal(by_number.held_out.predicted, by_name.held_out.predicted)
    np.testing.assert_allclose(by_number.permutation_scores, by_name.permutation_scores)


def test_a_default_index_joins_by_id_only_if_both_sides_have_the_same_ids():
    expected = evaluate(SVC(), X, Y).predictions
    elsewhere = pd.Series(Y, np.arange(48)[::-1] + 5)
    for held, y in ((pd.DataFrame(X), pd.Series(Y).sort_values()), (pd.DataFrame(X), elsewhere), (X, elsewhere)):
        np.testing.assert_array_equal(evaluate(SVC(), held, y).predictions, expected)
    renamed = pd.Series(Y).add_prefix("S.")[::-1]
    result = evaluate(SVC(), pd.DataFrame(X).add_prefix("S-", axis=0), renamed)
    np.testing.assert_array_equal(result.predictions, expected)


def test_genes_come_with_weight_direction_and_frequency():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(48, 30))).add_prefix("g")
    frame["g7"] += 4 * (Y == "a")
    frame["g2"] += 3 * (Y == "c")
    for kernel in ("linear", "rbf"):
        genes = evaluate(selecting(StandardScaler(), k=3, kernel=kernel), frame, Y).genes
        assert genes.loc[["g7", "g2"], ["frequency", "direction"]].to_numpy().tolist() == [[1, "a"], [1, "c"]]
        assert genes["frequency"].sum() == pytest.approx(3)
        assert genes["weight"].notna().all() == (kernel == "linear")


def test_models_are_compared_on_the_same_folds():
    compared = evaluate({"svm": SVC(), "tree": DecisionTreeClassifier(), "again": SVC()}, X, Y, permutations=3)
    np.testing.assert_array_equal(compared["svm"].held_out.rows, compared["tree"].held_out.rows)
    assert compared.difference("svm", "again") == (0, 0, 0)
    assert compared.difference("svm", "tree").value == pytest.approx(
        compared["svm"].accuracy - compared["tree"].accuracy
    )
    assert list(compared.table.index) == ["svm", "tree", "again"]
    assert "Accuracy less svm's" in str(compared)
    assert list(evaluate([SVC(), SVC(C=2), LogisticRegression()], X, Y)) == ["SVC 1", "SVC 2", "LogisticRegression"]


def test_labels_are_joined_by_id():
    anndata = pytest.importorskip("anndata")
    ids, expected = [f"s{i}" for i in range(48)], evaluate(selecting(StandardScaler()), X, Y).predictions
    labels, cells = pd.Series(Y, ids).sample(frac=1, random_state=0), anndata.AnnData(X, pd.DataFrame({"type": Y}, ids))
    for held, y in ((pd.DataFrame(X, ids), labels), (cells, labels), (cells, "type"), (X, pd.Series(Y, ids))):
        np.testing.assert_array_equal(evaluate(selecting(StandardScaler()), held, y).predictions, expected)
    assert evaluate(selecting(), cells, "type", permutations=3).p_value == 0.25
    with pytest.raises(ValueError, match=r"lacks 1 of X's ids, such as \['s3'\]"):
        evaluate(SVC(), cells, labels.drop("s3"))


def test_a_class_of_one_runs_and_is_named():
    X, y = blobs(101)
    with pytest.warns(UserWarning, match=r"Classes \[2\] are too rare") as caught:
        result = evaluate(LogisticRegression(), X, np.r_[y[:100], 2])
    assert len(caught) == 1
    assert result.recalls[2].value == 0
    assert np.isfinite(result.log_loss)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": np.arange(48) // 2, "cv": FOLDS}, "both sides"),
        ({"groups": [1, 2]}, "each of the 48"),
        ({"cv": FOLDS, "repeats": 2}, "repeats=2"),
        ({"groups": np.zeros(48)}, "at least two groups"),
        ({"positive": "a"}, "needs two classes"),
        ({"y": Y == "a", "positive": "a"}, "not among the classes"),
        ({"permutations": -1}, "whole numbers"),
        ({"estimator": [SVC(), Ridge()]}, "classifiers, or else regressors"),
        ({"y": np.r_[np.nan, CODES[1:]]}, "row 0"),
        ({"X": np.where(X[40, 3] == X, np.nan, X)}, "row 40, column 3"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        evaluate(**{"estimator": SVC(), "X": X, "y": Y, **options})


def test_a_seed_gives_the_same_result_on_any_workers(monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr("torchsvm.evaluation.permutations._STACKED_AT_ONCE", 5)  # So that a few make several jobs.
    inner = model_selection.StratifiedKFold(2, shuffle=True)
    models = {
        "stacked": GridSearchCV(selecting(), {"svc__C": [1, 9]}, cv=inner),
        "tree": DecisionTreeClassifier(max_features=1),
    }

    def outcome(**options):
        found = evaluate(models, X, Y, cv=2, permutations=12, **options)
        return [(own.predictions.tolist(), own.permutation_scores.tolist()) for own in found.values()]

    expected = outcome()
    assert outcome(random_state=1) != expected
    assert outcome(n_jobs=2) == expected
    cluster = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with (
        distributed.Client(**cluster) as client,
        joblib.parallel_config("dask"),
        distributed.get_task_stream(client) as tasks,
    ):
        assert outcome() == expected
    assert len({task["worker"] for task in tasks.data}) == 2
