"""A dozen shapes that no other job has, each beside scikit-learn. They have no targets, and show what to mend next."""

from functools import partial

import numpy as np

from bench.cpu_limit import beside_scikit_learn, digits, plane, small_classes, split
from bench.svc import fashion
from torchsvm.datasets import TrainTest, make_expression

NEIGHBOURS = "neighbors.KNeighborsClassifier"


def in_float64(n_samples: int, n_columns: int, n_classes: int) -> TrainTest:
    X, y, X_test, y_test = make_expression(n_samples, n_columns, n_classes, n_test=500)
    return TrainTest(np.asfortranarray(X, np.float64), y, X_test.astype(np.float64), y_test)


def wave(n_samples: int) -> TrainTest:
    random = np.random.default_rng(0)
    X = random.uniform(-3, 3, (n_samples + 500, 1))
    return split(X, np.sin(2 * X[:, 0]) + 0.3 * random.normal(size=len(X)), 500)


def genotypes() -> TrainTest:
    """Counts of 0, 1 or 2 at 12 loci, with one case in 50."""
    random = np.random.default_rng(0)
    X = random.binomial(2, 0.2, (21_000, 12)).astype(float)
    risk = X[:, :4].sum(1) + random.logistic(size=len(X))
    return split(X, risk > np.quantile(risk, 0.98), 1000)


def one_query() -> TrainTest:
    X, y, X_test, y_test = fashion(lambda y: y, 4000)
    return TrainTest(X, y, X_test[:1], y_test[:1])


JOBS = [
    beside_scikit_learn("shapes/plane", "svm.SVC", partial(plane, 20_000, 1000)),
    beside_scikit_learn("shapes/plane-many-queries", "svm.SVC", partial(plane, 500, 200_000), action="predict"),
    beside_scikit_learn("shapes/one-query", "svm.SVC", one_query, action="predict"),
    beside_scikit_learn("shapes/one-column", "svm.SVR", partial(wave, 10_000)),
    beside_scikit_learn("shapes/rare-cases", "svm.SVC", genotypes, {"class_weight": "balanced"}),
    beside_scikit_learn("shapes/hundred-classes", "svm.SVC", partial(small_classes, 100, 100)),
    beside_scikit_learn("shapes/nu-small-classes", "svm.NuSVC", partial(small_classes, 300, 5)),
    beside_scikit_learn("shapes/digits-probabilities", "svm.SVC", digits, {"probability": True}),
    beside_scikit_learn("shapes/very-wide", "svm.SVC", partial(in_float64, 100, 100_000, 2)),
    beside_scikit_learn(
        "shapes/tight-polynomial", "svm.SVC", partial(in_float64, 4000, 500, 3), {"kernel": "poly", "tol": 1e-6}
    ),
    beside_scikit_learn(
        "shapes/ridge", "kernel_ridge.KernelRidge", partial(in_float64, 5000, 2000, 5), {"kernel": "rbf"}
    ),
    beside_scikit_learn(
        "shapes/many-neighbours", NEIGHBOURS, partial(in_float64, 50_000, 6, 3), {"n_neighbors": 100}, action="predict"
    ),
]
