"""Whatever a search shares, it scores as separate fits do."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn import model_selection
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import make_scorer
from sklearn.pipeline import Pipeline, make_pipeline

import torchsvm as t
from tests.support.reference import blobs
from tests.support.words import strings
from torchsvm import kernels as k
from torchsvm.evaluation.permutations import _scores
from torchsvm.kernels.vectors import DistanceKernel, DotProductKernel
from torchsvm.search import SharedSamples
from torchsvm.search.splits import as_positions

N = 42
X, Y = blobs(N, 5, 2, spread=1.5)
X = X * np.linspace(0.5, 2, N)[:, None]  # So that each fold has a scale of its own.
DNA = [bases if i % 3 else bases.replace("G", "Z") for i, bases in enumerate(strings(N, longest=30))]
RING = pd.DataFrame({"source": range(N), "target": np.arange(1, N + 1) % N})


class Cauchy(DistanceKernel):
    def profile(self, squared_distance):
        return 1 / (1 + squared_distance)


class Manhattan(DistanceKernel):
    def statistic(self, left, right):
        return torch.cdist(left.values, right.values, p=1)

    def profile(self, distance):
        return torch.exp(-0.3 * distance)


class LearnsItsWidth(DistanceKernel):
    width: float = 1.0

    def adapted(self, samples):
        return replace(self, width=float(samples.features.squared_norms.max())).centred_on(samples)

    def profile(self, squared_distance):
        return torch.exp(-5 * squared_distance / self.width)


class LearnsItsCentre(DotProductKernel):
    def adapted(self, samples):
        return self.centred_on(samples)

    def profile(self, dot):
        return (dot / 9 + 1) ** 2


KERNELS = {
    "linear": (k.Linear(), X),
    "polynomial": (k.Polynomial(2, coef0=1), X),
    "sigmoid": (k.Sigmoid(0.01), X),
    "rbf": (k.RBF(), X),
    "exponential": (k.Exponential(), X),
    "algebra": ((2 * k.RBF().on([0, 1]) + k.Linear().normalized()) ** 2 * k.Exponential(), X),
    "low rank": (k.RBF().nystroem(4), X),
    "low rank in a sum": (k.Linear() + k.RBF(0.1).nystroem(3), X),
    "function": (k.Function(lambda A, B: (A @ B.T / 9 + 1) ** 2), X),
    "precomputed": ("precomputed", X @ X.T),
    "forest": (k.Forest(t.RandomForestClassifier(4, random_state=0).fit(X[::-1], Y)), X),
    "growing forest": (k.Forest(t.RandomForestClassifier(4, random_state=0)), X),
    "spectrum": (k.Spectrum(2).normalized(), DNA),
    "mismatch": (k.Mismatch(3, 1).normalized(), DNA),
    "gapped": (k.GappedKmer(4, 3, 1), DNA),
    "diffusion": (k.Diffusion(RING), np.arange(N)),
    "laplacian": (k.RegularizedLaplacian(RING), np.arange(N)),
    **{kind.__name__: (kind(), X) for kind in (Cauchy, Manhattan, LearnsItsWidth, LearnsItsCentre)},
}
TIGHT = {"tol": 1e-9}
WITH_KERNELS = [
    (t.SVC(**TIGHT), {"C": [0.3, 3]}),
    (t.SVC(probability=True, class_weight="balanced", **TIGHT), {"C": [0.3, 3]}),
    (t.NuSVC(**TIGHT), {"nu": [0.3, 0.4]}),
    (t.SVR(**TIGHT), {"C": [0.3, 3]}),
    (t.NuSVR(solver="projected_gradient", **TIGHT), {"C": [0.3, 3]}),
    (t.OneClassSVM(**TIGHT), {"nu": [0.3, 0.6]}),
    (t.KernelLogisticRegression(tol=1e-7), {"C": [0.3, 3]}),
    (t.KernelRidge(), {"alpha": [0.3, 3]}),
    (t.FisherDiscriminant(), {"shrinkage": [0.3, 0.6]}),
]
WITHOUT_KERNELS = [
    (t.LinearSVC(**TIGHT), {"C": [0.3, 3]}),
    (t.LinearSVR(**TIGHT), {"C": [0.3, 3]}),
    (t.LogisticRegression(**TIGHT), {"C": [0.3, 3]}),
    (t.KNeighborsClassifier(), {"n_neighbors": [1, 4]}),
    (t.MultipleKernelSVC(**TIGHT), {"C": [0.3, 3]}),
    (t.TransductiveSVC(**TIGHT), {"C": [0.3, 3]}),
    (t.DecisionTreeClassifier(random_state=0), {"max_depth": [1, 3]}),
    (t.RandomForestClassifier(3, random_state=0), {"max_depth": [1, 3]}),
    (make_pipeline(t.SelectGenes(3), t.SVC(**TIGHT)), {"selectgenes__k": [2, 4]}),
]


class ByFirstValue:
    """A splitter that reads X."""

    def get_n_splits(self, X=None, y=None, groups=None):
        return 2

    def split(self, X, y=None, groups=None):
        order = np.argsort([np.ravel(sample)[0] for sample in X], kind="stable")
        yield order[::2], order[1::2]
        yield order[1::2], order[::2]


def bootstraps(n):
    draws = np.random.default_rng(0).integers(n, size=(2, n))
    return [(draw, np.setdiff1d(np.arange(n), draw)) for draw in draws]


SPLITS = {
    "folds": model_selection.KFold(3),
    "from the end": [(np.arange(-30, 0), np.arange(12)), (np.arange(30), np.arange(-12, 0))],
    "bootstrap": bootstraps(N),
    "masks": [(np.arange(N) % 3 != fold, np.arange(N) % 3 == fold) for fold in range(2)],
    "reads X": ByFirstValue(),
}


def fingerprint(y, scores):
    """A score that any change in any sample's output moves."""
    scores = np.reshape(scores, (len(scores), -1))[:, -1]
    return float(np.mean(scores * np.cos(np.arange(len(scores)))))


def assert_scores_of_separate_fits(model, grid, data, cv):
    y = Y if is_classifier(model) else X[:, 0] + Y
    scorer = make_scorer(fingerprint, response_method=("decision_function", "predict_proba", "predict"))
    ours, separate = (
        search(model, grid, scoring=scorer, cv=cv, refit=False, error_score="raise").fit(data, y).cv_results_
        for search in (t.GridSearchCV, model_selection.GridSearchCV)
    )
    for name in (name for name in separate if name.startswith("split")):
        np.testing.assert_allclose(ours[name], separate[name], atol=2e-5, rtol=2e-5)


def combinations():
    """Every kernel with every estimator, and the kinds of split in turn, so that each meets each kind too."""
    for (i, name), (j, (model, grid)) in itertools.product(enumerate(KERNELS), enumerate(WITH_KERNELS)):
        if name != "growing forest" or is_classifier(model):
            split = list(SPLITS)[(i + j) % len(SPLITS)]
            yield pytest.param(name, model, grid, split, id=f"{name}-{type(model).__name__}{j}-{split}")


@pytest.mark.filterwarnings("ignore:.*letters are not among")
@pytest.mark.parametrize(("name", "model", "grid", "split"), list(combinations()))
def test_every_kernel_estimator_and_split_scores_as_separate_fits(name, model, grid, split):
    kernel, data = KERNELS[name]
    assert_scores_of_separate_fits(clone(model).set_params(kernel=kernel), grid, data, SPLITS[split])


@pytest.mark.parametrize("split", SPLITS)
@pytest.mark.parametrize("columns", [5, 120])
@pytest.mark.parametrize(("model", "grid"), WITHOUT_KERNELS, ids=lambda value: type(value).__name__)
def test_so_do_the_other_estimators(model, grid, columns, split):
    assert_scores_of_separate_fits(model, grid, blobs(N, columns)[0], SPLITS[split])


def test_a_class_with_no_weight_is_left_out_of_gamma():
    data, y = blobs(60, 5, 3)
    data[y == 2] *= 9
    model = t.SVC(class_weight={2: 0}, **TIGHT)
    ours = t.GridSearchCV(model, {"C": [1]}, cv=2).fit(data, y).best_estimator_
    assert ours.kernel_.gamma == pytest.approx(clone(model).fit(data, y).kernel_.gamma)


def test_landmarks_never_come_from_held_out_samples():
    data, y = (part[:600] for part in load_digits(return_X_y=True))
    model, cv = t.SVC(kernel=k.RBF(0.003).nystroem(100), C=10), model_selection.KFold(3)
    expected = model_selection.cross_val_score(model, data, y, cv=cv).mean()
    assert t.evaluate(model, data, y, cv=cv).accuracy == pytest.approx(expected) == pytest.approx(0.808, abs=0.002)


def test_frozen_steps_with_equal_parameters_are_told_apart():
    steps = [FrozenEstimator(PCA(2).fit(data)) for data in (X, blobs(N, 5, seed=3)[0])]
    model = Pipeline([("first", "passthrough"), ("svc", t.SVC(**TIGHT))])
    assert_scores_of_separate_fits(model, {"first": steps}, X, 2)


@pytest.mark.parametrize("split", SPLITS)
def test_evaluate_takes_every_kind_of_split(split):
    model = t.SVC(**TIGHT)
    splits = list(model_selection.check_cv(SPLITS[split]).split(X, Y))
    hits = np.concatenate([clone(model).fit(X[train], Y[train]).predict(X[test]) == Y[test] for train, test in splits])
    assert t.evaluate(model, X, Y, cv=SPLITS[split]).accuracy == pytest.approx(hits.mean())


def expression(scale):
    values, y = blobs(N, 300, 3, spread=1.2, seed=4)
    sizes = np.random.default_rng(0).lognormal(0, 0.5, (N, 1))
    by_scale = {
        "log": values,
        "counts": np.floor(sizes * np.exp(values + 1)),
        "intensities": sizes * np.exp(values + 5),
    }
    return by_scale[scale], y


@pytest.mark.parametrize(
    ("model", "data", "cv"),
    [
        (t.SVC(C=0.3), (X, Y), bootstraps(N)),
        (t.GridSearchCV(t.SVC(), {"C": [0.1, 0.3, 9]}, cv=bootstraps(28)), (X, Y), model_selection.KFold(3)),
        *(
            (t.ExpressionClassifier(), expression(own), model_selection.KFold(2))
            for own in ("log", "counts", "intensities")
        ),
    ],
    ids=["bootstrap", "inner bootstrap", "log", "counts", "intensities"],
)
def test_permutations_are_scored_by_the_procedure_that_was_reported(model, data, cv):
    result = t.evaluate(model, *data, cv=cv, permutations=1)
    assert result.observed_score == pytest.approx(result.balanced_accuracy)
    splits = as_positions(model_selection.check_cv(cv).split(*data), N)
    [as_a_permutation] = _scores(model, {}, SharedSamples(data[0]), [data[1]], [splits])
    assert as_a_permutation == pytest.approx(result.balanced_accuracy)
