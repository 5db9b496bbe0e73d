"""What `torchsvm bench` times. Each job gives some numbers to check, and has a twin in scikit-learn if there is one."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from sklearn import linear_model, model_selection, svm
from sklearn.metrics.pairwise import rbf_kernel

import torchsvm
from torchsvm.datasets import TrainTest
from torchsvm.features import to_numpy
from torchsvm.kernels import RBF, GappedKmer

Call = Callable[[], Any]
N_CHECKED = 200
_TIGHT = 1e-6


@dataclass(frozen=True)
class Job:
    name: str
    ours: Callable[[TrainTest, str], Call]  # For the data and a device.
    peer: Callable[[TrainTest], Call] | None
    answers: Callable[[Any, TrainTest], NDArray]  # From what our run returned.
    reference: Callable[[TrainTest], NDArray]
    allowed: float  # The largest difference between those two.
    is_on_strings: bool = False


def _gamma(data: TrainTest) -> float:
    return 0.5 / data.X.shape[1]


def _matrix(data: TrainTest, device: str) -> Call:
    """With the data on the device already."""
    if sparse.issparse(data.X):
        X = data.X
    else:
        X = torch.from_numpy(data.X).to(device)
    return partial(RBF(_gamma(data)), X, device=device)


def _fit(name: str, make: Callable[..., Any], peer: Callable[[], Any] | None, answers: Callable, **more: Any) -> Job:
    """From the host's data, and against a fit to a tight tolerance on the CPU."""
    return Job(
        name,
        lambda data, device: partial(make(device=device).fit, data.X, data.y),
        None if peer is None else lambda data: partial(peer().fit, data.X, data.y),
        answers,
        lambda data: answers(make(device="cpu", tol=_TIGHT).fit(data.X, data.y), data),
        **{"allowed": 1e-2, **more},
    )


def _search(searcher: type, model: Any) -> Any:
    return searcher(model, {"C": [1, 10, 100], "kernel": ["rbf", "linear"]}, cv=model_selection.KFold(3))


def _scores(model: Any, data: TrainTest) -> NDArray:
    return model.decision_function(data.X_test)


JOBS = [
    Job(
        "kernel matrix",
        _matrix,
        lambda data: partial(rbf_kernel, data.X, gamma=_gamma(data)),
        lambda matrix, data: to_numpy(matrix[-N_CHECKED:]),
        lambda data: rbf_kernel(data.X[-N_CHECKED:].astype(np.float64), data.X.astype(np.float64), gamma=_gamma(data)),
        1e-5,
    ),
    _fit("SVC fit", partial(torchsvm.SVC, C=10, decision_function_shape="ovo"), partial(svm.SVC, C=10), _scores),
    _fit(
        "search",
        lambda **options: _search(torchsvm.GridSearchCV, torchsvm.SVC(**options)),
        lambda: _search(model_selection.GridSearchCV, svm.SVC()),
        lambda search, data: search.cv_results_["mean_test_score"],
        allowed=0.05,  # One sample that lies on a boundary is that much of the smallest size.
    ),
    _fit(
        "logistic",
        torchsvm.LogisticRegression,
        linear_model.LogisticRegression,
        lambda model, data: model.predict_proba(data.X_test),
    ),
    _fit("gapped k-mers", partial(torchsvm.SVC, kernel=GappedKmer()), None, _scores, is_on_strings=True),
]
