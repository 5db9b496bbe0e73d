"""`SVC`'s jobs and targets. All are RBF and float32, at the default tolerance."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import load_iris

from bench import data, quality
from bench.job import Contender, Job
from torchsvm.datasets import TrainTest, make_expression

CACHE_MB = 4000


def fashion(relabel: Callable[[NDArray], NDArray], n_samples: int = 20_000) -> TrainTest:
    X, y, X_test, y_test = data.fashion_mnist(n_samples)
    return TrainTest(X, relabel(y), X_test, relabel(y_test))


def a9a(*, as_sparse: bool) -> TrainTest:
    X, y, X_test, y_test = data.svmlight("a9a", np.float32)
    for matrix in (X, X_test):  # The peer refuses 64-bit indices.
        matrix.indices, matrix.indptr = matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)
    return TrainTest(X, y, X_test, y_test) if as_sparse else TrainTest(X.toarray(), y, X_test.toarray(), y_test)


def expression(n_classes: int, n_samples: int = 3000) -> TrainTest:
    return make_expression(n_samples, 20_000, n_classes, n_test=500)


def iris() -> TrainTest:
    return TrainTest(*load_iris(return_X_y=True) * 2)


def on_cpu(name: str, load: Callable[[], TrainTest], *, C: float = 10, kernel: str = "rbf", **target: Any) -> Job:
    parameters = {"C": C, "kernel": kernel, "cache_size": CACHE_MB}
    ours = Contender("torchsvm", "torchsvm.SVC", {**parameters, "device": "cpu"})
    return Job(
        name, load, ours, (Contender("scikit-learn-intelex", "sklearnex.svm.SVC", parameters),), quality.svc, **target
    )


def on_gpu(name: str, load: Callable[[], TrainTest], **target: Any) -> Job:
    return Job(name, load, Contender("torchsvm", "torchsvm.SVC", {"C": 10, "device": "cuda"}), (), accuracy, **target)


def accuracy(model: Any, split: TrainTest) -> dict[str, float]:
    return {"score": model.score(split.X_test, split.y_test), "kkt_gap": model.kkt_gap_}


JOBS = [
    on_cpu("svc/fashion-odd-even", partial(fashion, lambda y: y % 2), speed_up=2, speed_up_with_avx512=3),
    on_cpu("svc/fashion-halves", partial(fashion, lambda y: y // 5), speed_up=2, speed_up_with_avx512=3),
    on_cpu("svc/a9a-dense", partial(a9a, as_sparse=False), C=1, speed_up=2),
    on_cpu("svc/a9a-sparse", partial(a9a, as_sparse=True), C=1, speed_up=2),
    on_cpu("svc/expression-2", partial(expression, 2), speed_up=2, speed_up_with_avx512=6),
    on_cpu("svc/fashion-10", partial(fashion, lambda y: y), speed_up=5, speed_up_with_avx512=9),
    on_cpu("svc/expression-20", partial(expression, 20), speed_up=6, speed_up_with_avx512=13),
    on_cpu("svc/expression-20-predict", partial(expression, 20), speed_up=8, speed_up_with_avx512=24, action="predict"),
    on_cpu("svc/iris", iris, C=1, seconds=0.01),
    on_cpu("svc/golub", data.golub, C=1, kernel="linear", seconds=0.01),
    # The times are for an H100.
    on_gpu("gpu/fashion-60000", partial(data.fashion_mnist, 60_000), seconds=0.5),
    on_gpu("gpu/expression-20000", partial(expression, 30, 20_000), seconds=0.5),
    on_gpu("gpu/expression-60000-narrow", partial(make_expression, 60_000, 784, 10, n_test=2000)),
]
