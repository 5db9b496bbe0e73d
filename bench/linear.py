"""The linear models' jobs and targets, at C=1."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from bench import data, quality
from bench.job import Contender, Job
from bench.svc import expression
from torchsvm.datasets import TrainTest, make_cells

LOGISTIC = "sklearn.linear_model.LogisticRegression"
LIBLINEAR = Contender("LIBLINEAR", "sklearn.svm.LinearSVC")
L1_RATIO = 0.5


def cells(n_types: int) -> TrainTest:
    return make_cells(50_000, 2000, n_types, n_test=5000)


def commonest_against_the_rest(load: Callable[[], TrainTest]) -> TrainTest:
    X, y, X_test, y_test = load()
    classes, counts = np.unique(y, return_counts=True)
    return TrainTest(X, y == classes[counts.argmax()], X_test, y_test == classes[counts.argmax()])


def ours(estimator: str, **parameters: Any) -> Contender:
    return Contender("torchsvm", f"torchsvm.{estimator}", {"device": "cpu", **parameters})


def wide_logistic(name: str, **parameters: Any) -> Job:
    peer = Contender("scikit-learn", LOGISTIC, parameters)
    return Job(name, partial(expression, 20), ours("LogisticRegression", **parameters), (peer,), quality.logistic, 4)


def elastic_nets(name: str, load: Callable[[], TrainTest]) -> list[Job]:
    model, judge = ours("LogisticRegression", l1_ratio=L1_RATIO), partial(quality.logistic, l1_ratio=L1_RATIO)
    saga = Contender("saga", LOGISTIC, {"l1_ratio": L1_RATIO, "solver": "saga", "random_state": 0})
    skglm = Contender(
        "skglm", "skglm.SparseLogisticRegression", {"l1_ratio": L1_RATIO}, lambda split: {"alpha": 1 / len(split.y)}
    )
    return [
        Job(f"linear/elastic-net-{name}", load, model, (saga,), judge, 10),
        Job(f"linear/two-class-{name}", partial(commonest_against_the_rest, load), model, (skglm,), judge, 1),
    ]


JOBS = [
    Job(
        "linear/svc-cells",
        partial(cells, 10),
        ours("LinearSVC"),
        (LIBLINEAR,),
        quality.linear_svc,
        2,
    ),
    Job("linear/svc-pbmc3k", data.pbmc3k, ours("LinearSVC"), (LIBLINEAR,), quality.linear_svc),
    wide_logistic("linear/logistic-wide"),
    wide_logistic("linear/logistic-wide-tight", tol=1e-6, max_iter=1000),
    Job(
        "linear/logistic-cells",
        partial(cells, 20),
        ours("LogisticRegression"),
        (
            Contender("scikit-learn", LOGISTIC),
            Contender("scikit-learn-intelex", "sklearnex.linear_model.LogisticRegression"),
        ),
        quality.logistic,
        2,
    ),
    *(job for name in data.TUMOUR_SETS for job in elastic_nets(name.split("-")[0], partial(data.tumours, name))),
    *elastic_nets("pbmc3k", data.pbmc3k),
    Job("gpu/logistic-cells", partial(cells, 20), ours("LogisticRegression", device="cuda"), (), quality.logistic),
]
