"""One fit across the processes that `torchrun` starts."""

import os
import pickle
import zlib
from typing import Any, TypeVar

import numpy as np
import torch
import torch.distributed as dist
from scipy import sparse

from torchsvm.estimators.kernel_logistic import KernelLogisticRegression
from torchsvm.estimators.linear_svc import LinearSVC
from torchsvm.estimators.logistic import LogisticRegression
from torchsvm.estimators.one_class import OneClassSVM
from torchsvm.estimators.svc import SVC, NuSVC
from torchsvm.estimators.svr import SVR, NuSVR
from torchsvm.features import Samples
from torchsvm.features.sharded import WithTeam
from torchsvm.runtime.team import Team

Estimator = TypeVar("Estimator")
_ESTIMATORS = (SVC, NuSVC, SVR, NuSVR, OneClassSVM, LinearSVC, LogisticRegression, KernelLogisticRegression)
_ROWS_COMPARED = 16


def fit_distributed(estimator: Estimator, X: Any, y: Any = None, sample_weight: Any = None) -> Estimator:
    """Fit an SVM or a logistic regression with all the processes of a `torchrun` job. Each gets the fitted estimator.

    Every process calls this with the same, whole X: best a memmap or a backed AnnData, of which it reads what it
    needs. `cache_size` is for each process. Outside `torchrun` it is a plain fit.
    """
    model: Any = estimator
    if type(estimator) not in _ESTIMATORS:
        raise ValueError(f"fit_distributed takes {', '.join(kind.__name__ for kind in _ESTIMATORS)}.")
    if not dist.is_initialized():
        if "WORLD_SIZE" not in os.environ:
            return model.fit(X, y, sample_weight)
        _join()
    is_numeric = not hasattr(model, "kernel") or model._kernel_object().reads_numbers
    _check_agreement(samples := Samples.of(X, numeric=is_numeric))
    team = Team(samples)
    try:
        if team.rank == 0:
            _lead(team, model, WithTeam(X, team), y, sample_weight)
        else:
            _follow(team, model)
    except RuntimeError as error:
        if team.is_whole:
            raise
        raise ConnectionError(f"Another process of this fit has ended, or cannot be reached: {error}") from error
    return estimator


def _lead(team: Team, model: Any, *data: Any) -> None:
    try:
        outcome = pickle.dumps(vars(model.fit(*data)))
    except Exception as error:
        team.dismiss(error)
        raise
    team.dismiss(outcome)


def _follow(team: Team, model: Any) -> None:
    if isinstance(outcome := team.follow(), Exception):
        raise outcome
    vars(model).update(pickle.loads(outcome))


def _join() -> None:
    if has_gpus := torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count())
    dist.init_process_group("cpu:gloo,cuda:nccl" if has_gpus else "gloo")


def _check_agreement(samples: Samples) -> None:
    some = samples.take(np.linspace(0, len(samples) - 1, _ROWS_COMPARED).astype(np.int64)).on_host().data
    values = some.data if sparse.issparse(some) else np.asarray(some, object)
    marks: list = [None] * dist.get_world_size()
    dist.all_gather_object(marks, (len(samples), samples.width, zlib.crc32(repr(values.tolist()).encode())))
    if len(set(marks)) > 1:
        raise ValueError("The processes were given different X. Each needs the whole of it, and takes its own share.")
    if len(samples) < 2 * len(marks):
        raise ValueError(f"{len(samples)} samples are too few to share among {len(marks)} processes.")
