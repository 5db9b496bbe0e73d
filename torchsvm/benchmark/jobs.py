"""What `torchsvm bench` times. Each job gives some numbers to check, and most have a counterpart in scikit-learn."""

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
_REFERENCE_TOL = 1e-6


@dataclass(frozen=True)
class Job:
    name: str
    ours: Callable[[TrainTest, str], Call]  # From the data and a device, to the call that is timed.
    peer: Callable[[TrainTest], Call] | None  # Likewise for scikit-learn.
    answers: Callable[[Any, TrainTest], NDArray]  # From what our call returned, to the numbers that are checked.
    reference: Callable[[TrainTest], NDArray]  # What those numbers should be.
    allowed: float  # The largest difference between those two.
    is_on_strings: bool = False


def _gamma(data: TrainTest) -> float:
    return 0.5 / data.X.shape[1]


def _matrix(data: TrainTest, device: str) -> Call:
    """The call that forms a kernel matrix. Dense data are moved to the device first, so that the copy is not timed."""
    if sparse.issparse(data.X):
        X = data.X
    else:
        X = torch.from_numpy(data.X).to(device)
    return partial(RBF(_gamma(data)), X, device=device)


def _reference_rows(data: TrainTest) -> NDArray:
    """The last rows of the kernel matrix, in float64."""
    return rbf_kernel(data.X[-N_CHECKED:].astype(np.float64), data.X.astype(np.float64), gamma=_gamma(data))


def _fit(
    name: str,
    make: Callable[..., Any],
    make_peer: Callable[[], Any] | None,
    answers: Callable[[Any, TrainTest], NDArray],
    *,
    allowed: float = 1e-2,
    is_on_strings: bool = False,
) -> Job:
    """A job that fits a model to data on the host. Its reference is the same fit on the CPU, to a tight tolerance."""

    def ours(data: TrainTest, device: str) -> Call:
        return partial(make(device=device).fit, data.X, data.y)

    def reference(data: TrainTest) -> NDArray:
        model = make(device="cpu", tol=_REFERENCE_TOL).fit(data.X, data.y)
        return answers(model, data)

    if make_peer is None:
        return Job(name, ours, None, answers, reference, allowed, is_on_strings)

    def peer(data: TrainTest) -> Call:
        return partial(make_peer().fit, data.X, data.y)

    return Job(name, ours, peer, answers, reference, allowed, is_on_strings)


def _search(searcher: type, model: Any) -> Any:
    return searcher(model, {"C": [1, 10, 100], "kernel": ["rbf", "linear"]}, cv=model_selection.KFold(3))


def _scores(model: Any, data: TrainTest) -> NDArray:
    return model.decision_function(data.X_test)


JOBS = [
    Job(
        "kernel matrix",
        ours=_matrix,
        peer=lambda data: partial(rbf_kernel, data.X, gamma=_gamma(data)),
        answers=lambda matrix, data: to_numpy(matrix[-N_CHECKED:]),
        reference=_reference_rows,
        allowed=1e-5,
    ),
    _fit("SVC fit", partial(torchsvm.SVC, C=10, decision_function_shape="ovo"), partial(svm.SVC, C=10), _scores),
    _fit(
        "search",
        lambda **options: _search(torchsvm.GridSearchCV, torchsvm.SVC(**options)),
        lambda: _search(model_selection.GridSearchCV, svm.SVC()),
        lambda search, data: search.cv_results_["mean_test_score"],
        allowed=0.05,  # At the smallest size, one sample on a boundary changes the accuracy by that much.
    ),
    _fit(
        "logistic",
        torchsvm.LogisticRegression,
        linear_model.LogisticRegression,
        lambda model, data: model.predict_proba(data.X_test),
    ),
    _fit("gapped k-mers", partial(torchsvm.SVC, kernel=GappedKmer()), None, _scores, is_on_strings=True),
]
