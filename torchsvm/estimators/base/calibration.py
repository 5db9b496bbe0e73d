"""Turns SVM scores into probabilities, by a fit to the scores of samples that were held out."""

import math
import warnings
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import minimize
from sklearn.utils import check_random_state
from threadpoolctl import ThreadpoolController
from torch import Tensor
from torch.nn.functional import cross_entropy

from torchsvm.estimators.base.multiclass import Scheme
from torchsvm.runtime import saved_as

N_FOLDS = 5
_MOST_SCORES = 1 << 18  # Samples times machines. More would cost time, and move the few parameters no further.


class Priors(NamedTuple):
    """Standard deviations. They matter where there are few samples to hold out."""

    shared_slope: float  # Of the log of the slope that all machines share.
    own_slope: float  # Of the log of each machine's own factor.
    shift: float  # Of its boundary, in typical scores.


FOR_EACH_MACHINE = Priors(2.0, 0.2, 0.4)
ONE_SLOPE_FOR_ALL = Priors(math.inf, 0.0, 0.0)  # It changes no winner.


def assign_folds(labels: NDArray[np.int64], classes: NDArray, random_state: Any) -> NDArray[np.int64]:
    """A stratified fold for each sample, or -1 for the only one of its class, which every fold has to train on."""
    order = check_random_state(0 if random_state is None else random_state).permutation(len(labels))
    folds = np.empty(len(labels), np.int64)
    folds[order[np.argsort(labels[order], kind="stable")]] = np.arange(len(labels)) % N_FOLDS
    is_single = np.bincount(labels) == 1
    if is_single.any():
        warnings.warn(
            f"Classes {classes[is_single].tolist()} have one sample each, which cannot be held out. Their "
            "probabilities rest on the calibration of the others.",
            stacklevel=5,
        )
    return np.where(is_single[labels], -1, folds)


def to_score(folds: NDArray[np.int64], n_machines: int) -> NDArray[np.int64]:
    """The held-out samples to calibrate on."""
    held_out = np.flatnonzero(folds >= 0)
    count = max(_MOST_SCORES // n_machines, 200)
    if len(held_out) <= count:
        return held_out
    return np.sort(np.random.default_rng(0).choice(held_out, count, False))


@saved_as("Calibration")
@dataclass(frozen=True)
class Calibration:
    """Each machine's log-odds are `slope * score + offset`, and the scheme joins those into the classes' logits."""

    scheme: Scheme
    slopes: NDArray[np.float64]
    offsets: NDArray[np.float64]

    def logits(self, scores: Tensor) -> Tensor:
        slopes, offsets = (
            torch.from_numpy(values).to(scores.device, scores.dtype) for values in (self.slopes, self.offsets)
        )
        return self.scheme.logits(scores * slopes + offsets)

    @classmethod
    def fit(
        cls,
        scheme: Scheme,
        scores: NDArray,
        labels: NDArray[np.int64],
        weights: NDArray[np.float64],
        priors: Priors = FOR_EACH_MACHINE,
    ) -> Self:
        """Minimise the log loss of held-out `scores` (samples, machines). Slopes are positive by construction."""
        n_machines = scores.shape[1]
        if scores.any():
            unit = float(np.sqrt(np.mean(scores**2)))
        else:
            unit = 1.0
        scaled = np.asfortranarray(scores / unit)  # Laid out as a prediction's are.
        shared_unit = (1 + len(labels)) ** -0.5  # It makes the shared slope about as stiff as the others.
        stiffness = np.r_[(shared_unit / priors.shared_slope) ** 2, np.ones(2 * n_machines)]
        # As in Platt's method, a label counts as just short of certain, so that clean folds give finite slopes.
        doubt = 1 / (len(labels) + 2)
        softened = (1 - doubt) * np.eye(scheme.n_classes)[labels] + doubt / scheme.n_classes
        targets = torch.from_numpy(softened * (weights * len(weights) / weights.sum())[:, None])

        def unpack(point: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
            logs = 1 + shared_unit * point[0] + priors.own_slope * point[1 : 1 + n_machines]
            return np.exp(np.minimum(logs, 30)), priors.shift * point[1 + n_machines :]

        def loss_and_gradient(point: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
            slopes, shifts = unpack(point)
            with torch.enable_grad():
                log_odds = torch.from_numpy(values := (scaled + shifts) * slopes).requires_grad_()
                loss = cross_entropy(scheme.logits(log_odds), targets, reduction="sum")
                pulls = torch.autograd.grad(loss, log_odds)[0].numpy()
            by_log = np.einsum("sm,sm->m", pulls, values)
            gradient = [[shared_unit * by_log.sum()], priors.own_slope * by_log, priors.shift * slopes * pulls.sum(0)]
            return loss.item() + stiffness @ point**2 / 2, np.concatenate(gradient) + stiffness * point

        tol = 1e-5 if priors.own_slope else 1e-12  # One unknown takes only a few more steps to pin down.
        with _thread_pools().limit(limits=1, user_api="blas"):  # Or SciPy's threads spin against torch's.
            best = minimize(loss_and_gradient, np.zeros(1 + 2 * n_machines), jac=True, method="L-BFGS-B", tol=tol)
        slopes, shifts = unpack(best.x)
        return cls(scheme, slopes / unit, slopes * shifts)


_thread_pools = cache(ThreadpoolController)  # Finding the libraries takes as long as a small fit.
