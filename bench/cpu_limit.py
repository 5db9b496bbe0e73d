"""Jobs that try the limits of the CPU path: the matrix product, a busy core, and very many or very small problems.

The plain fits with targets for AVX-512 are in `svc`, `svm_family` and `search`.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.datasets import load_digits
from sklearn.preprocessing import StandardScaler

from bench import quality
from bench.classifiers import score
from bench.job import Contender, Job
from bench.linear import LOGISTIC, ours
from bench.svc import expression, fashion, on_cpu
from torchsvm.datasets import TrainTest

SMALL_C = 0.01
_SLOWEST_WHEN_BUSY = 2.2  # Times our own time on a quiet machine.


def split(X: Any, y: Any, n_test: int) -> TrainTest:
    return TrainTest(X[n_test:], y[n_test:], X[:n_test], y[:n_test])


def standardised_expression() -> TrainTest:
    X, y, X_test, y_test = expression(20)
    scaler = StandardScaler().fit(X)
    return TrainTest(scaler.transform(X), y, scaler.transform(X_test), y_test)


def small_classes(n_classes: int, size: int) -> TrainTest:
    """In 30 columns, with one more sample of each class to test on."""
    random = np.random.default_rng(0)
    y = np.tile(np.arange(n_classes), size + 1)
    return split(random.normal(size=(n_classes, 30))[y] + 0.5 * random.normal(size=(len(y), 30)), y, n_classes)


def digits() -> TrainTest:
    return TrainTest(*load_digits(return_X_y=True) * 2)


def sixteen_rows() -> TrainTest:
    """Four bits, of which the sum only shifts the odds, so every row has both classes."""
    random = np.random.default_rng(0)
    X = random.integers(2, size=(21_000, 4)).astype(float)
    return split(X, random.random(len(X)) < 0.3 + 0.1 * X.sum(1), 1000)


def plane(n_samples: int, n_test: int) -> TrainTest:
    """Four quadrants, with noise at their edges."""
    random = np.random.default_rng(0)
    X = random.normal(size=(n_samples + n_test, 2))
    return split(X, X.prod(1) + 0.3 * random.normal(size=len(X)) > 0, n_test)


def logistic_at_small_c(model: Any, data: TrainTest) -> dict[str, float]:
    figures = quality.logistic(model, data)
    penalty = float(np.square(model.coef_, dtype=np.float64).sum()) / 2
    return figures | {"objective": penalty + SMALL_C * (figures["objective"] - penalty)}


def beside_scikit_learn(
    name: str, estimator: str, load: Callable[[], TrainTest], parameters: dict[str, Any] | None = None, **target: Any
) -> Job:
    """`estimator` is scikit-learn's module and class, of which ours has the same name."""
    parameters = parameters or {}
    peer = Contender("scikit-learn", f"sklearn.{estimator}", parameters)
    return Job(name, load, ours(estimator.rpartition(".")[2], **parameters), (peer,), score, **target)


def with_a_busy_core(job: Job) -> Job:
    quiet = replace(job.ours, name="torchsvm, quiet")
    return replace(job, ours=replace(job.ours, busy_cores=1), peers=(quiet,), speed_up=1 / _SLOWEST_WHEN_BUSY)


_THOUSAND_CLASSES = partial(small_classes, 1000, 3)

JOBS = [
    on_cpu("limit/fashion-30000", partial(fashion, lambda y: np.isin(y, (0, 3, 4, 8)), 30_000), speed_up_with_avx512=3),
    on_cpu("limit/expression-2-predict", partial(expression, 2), speed_up_with_avx512=3, action="predict"),
    Job(
        "limit/logistic-standardised",
        standardised_expression,
        ours("LogisticRegression", C=SMALL_C),
        (Contender("scikit-learn", LOGISTIC, {"C": SMALL_C}),),
        logistic_at_small_c,
        speed_up_with_avx512=8,
    ),
    with_a_busy_core(on_cpu("limit/busy-core", partial(fashion, lambda y: y // 5, 8000))),
    beside_scikit_learn("limit/thousand-classes", "svm.SVC", _THOUSAND_CLASSES, speed_up=1),
    beside_scikit_learn("limit/thousand-classes-predict", "svm.SVC", _THOUSAND_CLASSES, speed_up=1, action="predict"),
    beside_scikit_learn("limit/digits", "svm.SVC", digits, speed_up=1),
    beside_scikit_learn("limit/sixteen-rows", "svm.SVC", sixteen_rows, speed_up=1),
    beside_scikit_learn(
        "limit/neighbours-plane",
        "neighbors.KNeighborsClassifier",
        partial(plane, 100_000, 20_000),
        speed_up=0.9,
        action="predict",
    ),
]
