"""Class weights, lists of genes, small signatures, and the tuning."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.metrics import recall_score, roc_auc_score
from sklearn.svm import SVC

from tests.expression.simulated import FIXED, arrays, named
from torchsvm import ExpressionClassifier, evaluate, load, save
from torchsvm.expression.blending import Blending

pytestmark = pytest.mark.filterwarnings("ignore:.*(unlike any|shifted batch)")

X, Y = arrays(60, seed=0)
RARE = arrays(150, seed=0, share=0.12, effect=0.22)
NEW_RARE, NEW_RARE_Y = arrays(1000, seed=1, share=0.12, effect=0.22)


@pytest.mark.parametrize("class_weight", ["balanced", {"sick": 4}])
def test_with_a_fixed_C_class_weights_are_scikit_learns(class_weight):
    model = ExpressionClassifier(n_genes="all", standardize=False, C=0.5, class_weight=class_weight).fit(*RARE)
    reference = SVC(kernel="linear", C=0.5 / RARE[0].var(ddof=0).sum(), class_weight=class_weight, tol=1e-7).fit(*RARE)
    found = model.decision_function(NEW_RARE)
    expected = reference.decision_function(NEW_RARE)
    np.testing.assert_allclose(found / found.std(), expected / expected.std(), atol=2e-2)


@pytest.mark.parametrize(
    "options", [{}, {"model": "logistic", "n_genes": "all"}, {"model": "fisher", "n_genes": "all"}], ids=str
)
def test_class_weights_reach_the_predictions_and_the_probabilities(options):
    recalls = []
    for class_weight in (None, "balanced", {"sick": 40}):
        model = ExpressionClassifier(class_weight=class_weight, **options).fit(*RARE)
        calls = model.predict(NEW_RARE)
        np.testing.assert_array_equal(calls, model.classes_[model.predict_proba(NEW_RARE).argmax(1)])
        recalls.append(recall_score(NEW_RARE_Y, calls, pos_label="sick"))
    assert recalls[0] + 0.1 < recalls[1] < recalls[2]


def test_a_rare_outcome_is_ranked_well_and_its_probabilities_are_calibrated():
    probabilities = ExpressionClassifier().fit(*RARE).predict_proba(NEW_RARE)[:, 0]
    mean_difference = RARE[0][RARE[1] == "sick"].mean() - RARE[0][RARE[1] == "well"].mean()  # Bayes' rule, estimated.
    is_sick = NEW_RARE_Y == "sick"
    assert roc_auc_score(is_sick, probabilities) > roc_auc_score(is_sick, NEW_RARE @ mean_difference) - 0.03
    assert probabilities.mean() == pytest.approx(0.12, abs=0.04)


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({"class_weight": {"ill": 2}}, Y, "names 'ill'"),
        ({"class_weight": {"sick": 0}}, Y, "above 0"),
        ({"class_weight": "balanced"}, X["GENE0"], "needs classes"),
        ({"genes": ["TP53"]}, Y, "None of the genes"),
        ({"genes": "GENE1"}, Y, "'genes' parameter"),
        ({"genes": X}, Y, "takes names"),
        ({"model": "lasso", "kernel": "rbf"}, Y, "neither a kernel"),
    ],
)
def test_bad_settings_are_named(options, y, message):
    with pytest.raises(ValueError, match=message):
        ExpressionClassifier(**options).fit(X, y)


@pytest.mark.parametrize("size", [1e-2, 1, 300])
def test_the_calibration_finds_the_best_slope(size):
    random = np.random.default_rng(0)
    truth = random.choice(3, 90, p=[0.7, 0.2, 0.1])
    sizes = np.bincount(truth)
    scores = size * (np.eye(3)[truth] + random.normal(0, 0.7, (90, 3)))
    targets = (np.eye(3)[truth] * 91 + 1 / 3) / 92  # Platt's smoothing.

    def loss(slope):
        return -np.mean(np.sum(targets * log_softmax(slope * scores / size + np.log(sizes), 1), 1))

    best = minimize_scalar(loss, bounds=(0, 50))
    blend = Blending(machine_weight="balanced").fit(scores[None], truth, sizes)
    assert (blend.factors[0] * size, blend.qualities[0]) == pytest.approx((best.x, -best.fun), rel=1e-4)


def test_genes_is_training_on_those_columns_and_evaluate_names_them():
    wanted = [f"GENE{number}" for number in range(120, 10, -3)]
    model = ExpressionClassifier(genes=[*map(str.lower, wanted[:1]), *wanted[1:], "OTHER"]).fit(X, Y)
    save(model, "model.tsvm")
    expected = ExpressionClassifier().fit(X[wanted], Y).predict_proba(X)
    np.testing.assert_allclose(load("model.tsvm").predict_proba(X[wanted]), expected, atol=1e-3)
    assert any("'OTHER'" in note for note in model.notes_)
    assert set(evaluate(model, X, Y, cv=2).genes.index) <= set(wanted)


@pytest.mark.parametrize(("model", "most"), [("svm", 20), ("lasso", 8)])
def test_a_signature_of_five_genes_is_found_and_is_all_that_new_samples_need(model, most):
    random = np.random.default_rng(0)
    y = np.arange(400) % 2
    values = named(random.normal(8, 1, (400, 600)) + 1.3 * np.outer(y, np.arange(600) < 5))
    fitted = ExpressionClassifier(model=model).fit(values[:200], y[:200])
    signature = fitted.genes_.index
    assert len(signature) <= most
    assert fitted.best_params_["n_genes"] == {"svm": 5, "lasso": "all"}[model]
    assert set(signature[:5]) == set(values.columns[:5])
    assert fitted.score(values[200:][signature], y[200:]) > 0.85


@pytest.mark.parametrize("options", [{}, {"class_weight": "balanced", "scale": "ranks", "genes": X.columns[20:90]}])
def test_permutations_are_scored_as_separate_fits_are(options):
    values, y = arrays(45, seed=3, share=0.3)
    y[:1] = "odd"  # Half of the folds lack this class.
    plan = {"cv": 2, "permutations": 3}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("torchsvm.search.stacked.Study.among", lambda *_, **__: None)
        separate = evaluate(ExpressionClassifier(**options), values, y, **plan)
    stacked = evaluate(ExpressionClassifier(**options), values, y, **plan)
    np.testing.assert_allclose(stacked.permutation_scores, separate.permutation_scores)
    assert stacked.observed_score == pytest.approx(separate.observed_score)


def test_unlabelled_samples_are_dropped_with_a_note():
    labels = pd.Series(Y, X.index).mask(np.arange(60) % 6 == 0)
    groups = np.arange(60) // 2
    model = ExpressionClassifier(**FIXED).fit(X, labels, groups)
    known = labels.notna().to_numpy()
    expected = ExpressionClassifier(**FIXED).fit(X[known], Y[known], groups[known])
    np.testing.assert_allclose(model.predict_proba(X), expected.predict_proba(X))
    assert "Dropped 10 samples with no label" in model.notes_[0]
    assert model.score(X, labels) == expected.score(X[known], Y[known])
    numbers = [None if pd.isna(label) else int(label == "sick") for label in labels]
    assert ExpressionClassifier(**FIXED).fit(X, numbers).classes_.tolist() == [0, 1]


def test_a_model_keeps_both_kinds_of_gene_name():
    import anndata

    ids = [f"ENSG{number:011}" for number in range(200)]
    reference = anndata.AnnData(X.to_numpy(), var=pd.DataFrame({"symbol": X.columns, "chromosome": "X"}, ids))
    save(ExpressionClassifier(**FIXED).fit(reference, Y), "model.tsvm")
    model = load("model.tsvm")
    np.testing.assert_allclose(model.predict_proba(X.iloc[:, ::-1]), model.predict_proba(reference))
