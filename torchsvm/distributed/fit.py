"""One fit across the processes that `torchrun` starts."""

import os
import zlib
from typing import Any, TypeVar

import numpy as np
import torch
import torch.distributed as dist
from scipy import sparse

from torchsvm.distributed.link import Link
from torchsvm.distributed.messages import Given
from torchsvm.expression.classifier import ExpressionClassifier
from torchsvm.features import Samples
from torchsvm.features.backed import sparse_view
from torchsvm.features.sharded import WithTeam
from torchsvm.persist.classes import state_of
from torchsvm.runtime.team import Team

Estimator = TypeVar("Estimator")
_ROWS_COMPARED = 16


def fit_distributed(estimator: Estimator, X: Any, y: Any = None, sample_weight: Any = None) -> Estimator:
    """Fit one model with all the processes of a `torchrun` job. Outside `torchrun` it is a plain fit.

    Every process makes this call, with the same arguments. They exchange tensors and plain data, and never code. With
    GPUs, each process takes one. A process group that the caller has started, with any back end, is left as it is.

    Parameters
    ----------
    estimator : estimator
        One of the five kernel SVMs, `LinearSVC`, `LinearSVR`, `LogisticRegression`, `KernelLogisticRegression` or
        `ExpressionClassifier`. Its `cache_size` is for each process. The last shares its work if it is a linear model
        of many sparse cells, and otherwise leaves it all to the first process.
    X : array-like of shape (n_samples, n_features), or sequence of n_samples strings
        All the samples. A `numpy.memmap` or a backed AnnData is best, since each process reads only what it needs.
    y : array-like of shape (n_samples,), default=None
        The classes or the target.
    sample_weight : array-like of shape (n_samples,), default=None
        Each sample's weight. `ExpressionClassifier` takes none.

    Returns
    -------
    estimator : estimator
        The one that was given, fitted, in every process.

    Raises
    ------
    ConnectionError
        If another process ends before the fit does.

    Examples
    --------
    >>> import torchsvm
    >>> from torchsvm.datasets import load_khan
    >>> X, y, X_test, y_test = load_khan()
    >>> model = torchsvm.fit_distributed(torchsvm.SVC(kernel="linear"), X, y)
    >>> model.score(X_test, y_test)
    0.9
    """
    model: Any = estimator
    if not vars(type(model)).get("_can_be_distributed"):
        raise ValueError(
            "fit_distributed takes SVC, NuSVC, SVR, NuSVR, OneClassSVM, LinearSVC, LinearSVR, LogisticRegression, "
            f"KernelLogisticRegression and ExpressionClassifier, and not {type(model).__name__}."
        )
    if isinstance(model, ExpressionClassifier) and sample_weight is not None:
        raise ValueError("ExpressionClassifier takes no sample_weight. Its class_weight weighs the classes.")
    fit_together(model, X, y, sample_weight)
    return estimator


def is_under_torchrun() -> bool:
    """A scheduler may set WORLD_SIZE to 1, and nothing else, for a job that has only one process."""
    return int(os.environ.get("WORLD_SIZE", 1)) > 1


def is_leader() -> bool:
    """Whether this is the first of the processes that `torchrun` started, or is on its own."""
    return not is_under_torchrun() or os.environ.get("RANK", "0") == "0"


def fit_together(model: Any, X: Any, *arguments: Any) -> None:
    """Call `model.fit(X, *arguments)` with all the processes that there are."""
    if not dist.is_initialized():
        if not is_under_torchrun():
            model.fit(X, *arguments)
            return
        backend = "cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo"
        dist.init_process_group(backend)

    if isinstance(model, ExpressionClassifier):
        X = model._data_for_team(X)
        samples = Samples.of(sparse_view(X) or X, numeric=True)
    else:
        is_numeric = not hasattr(model, "kernel") or model._kernel_object().reads_numbers
        samples = Samples.of(X, numeric=is_numeric)
    link = Link(Given(model, X))
    team = Team(link, samples)
    try:
        if str(model.device) != "cpu":
            link.take_gpus()
        _check_agreement(link, samples)
        if team.rank == 0:
            _lead(team, model, WithTeam(X, team), *arguments)
        else:
            _follow(team, model)
    except RuntimeError as error:
        if team.is_whole:
            raise
        raise ConnectionError(f"Another process of this fit has ended, or cannot be reached: {error}") from error
    finally:
        if team.is_whole:
            link.close()


def _lead(team: Team, model: Any, *data: Any) -> None:
    """The first process runs the fit, and then sends the others its fitted state, or its error."""
    try:
        team.dismiss(state_of(model.fit(*data)))
    except Exception as error:
        team.dismiss(error)
        raise


def _follow(team: Team, model: Any) -> None:
    """The other processes do the leader's tasks until it sends the outcome."""
    outcome = team.follow()
    if isinstance(outcome, Exception):
        raise outcome
    vars(model).update(outcome)


def _check_agreement(link: Link, samples: Samples) -> None:
    """Check that all processes have the same X, by its shape and a few rows, and that it is enough to share out."""
    rows = np.linspace(0, len(samples) - 1, _ROWS_COMPARED).astype(np.int64)
    compared = samples.take(rows).on_host().data
    if sparse.issparse(compared):
        values = compared.data
    else:
        values = np.asarray(compared, object)
    checksum = zlib.crc32(repr(values.tolist()).encode())
    fingerprints = link.from_everyone((len(samples), samples.width, checksum))
    if len(set(fingerprints)) > 1:
        raise ValueError("The processes were given different X. Each needs the whole of it, and takes its own share.")
    if len(samples) < 2 * link.size:
        raise ValueError(f"{len(samples)} samples are too few to share among {link.size} processes.")
