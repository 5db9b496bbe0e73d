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
    """Standard deviations of the Gaussian priors. They matter where there are few samples to hold out."""

    shared_slope: float  # Of the log of the slope that all machines share.
    machine_slope: float  # Of the log of the factor by which one machine's slope differs from that.
    shift: float  # Of the shift of one machine's boundary, in units of the root mean square score.


FOR_EACH_MACHINE = Priors(2.0, 0.2, 0.4)
ONE_SLOPE_FOR_ALL = Priors(math.inf, 0.0, 0.0)  # It never changes which class has the highest score.


def assign_folds(labels: NDArray[np.int64], classes: NDArray, random_state: Any) -> NDArray[np.int64]:
    """A stratified fold for each sample, or -1 for the only one of its class, which every fold has to train on."""
    seed = 0 if random_state is None else random_state
    shuffled = check_random_state(seed).permutation(len(labels))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    folds = np.empty(len(labels), np.int64)
    folds[by_class] = np.arange(len(labels)) % N_FOLDS
    is_single = np.bincount(labels) == 1
    if is_single.any():
        warnings.warn(
            f"Classes {classes[is_single].tolist()} have one sample each, which cannot be held out. Their "
            "probabilities rest on the calibration of the others.",
            stacklevel=5,
        )
    return np.where(is_single[labels], -1, folds)


def calibration_samples(folds: NDArray[np.int64], n_machines: int) -> NDArray[np.int64]:
    """The positions of the held-out samples to calibrate on: all, or a fixed random subset if there are many."""
    held_out = np.flatnonzero(folds >= 0)
    count = max(_MOST_SCORES // n_machines, 200)
    if len(held_out) <= count:
        return held_out
    return np.sort(np.random.default_rng(0).choice(held_out, count, replace=False))


@saved_as("Calibration")
@dataclass(frozen=True)
class Calibration:
    """Each machine's log-odds are `slope * score + offset`, and the scheme joins those into the classes' logits."""

    scheme: Scheme
    slopes: NDArray[np.float64]
    offsets: NDArray[np.float64]

    def logits(self, scores: Tensor) -> Tensor:
        """The classes' logits (samples, classes), from the machines' scores (samples, machines)."""
        slopes = torch.from_numpy(self.slopes).to(scores.device, scores.dtype)
        offsets = torch.from_numpy(self.offsets).to(scores.device, scores.dtype)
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
        """Minimise the log loss of held-out `scores` (samples, machines). Slopes are positive by construction.

        The optimiser's point has 1 + 2 * machines entries: the log of the shared slope, the log of each machine's
        factor, and each machine's shift. The last two are in units of their priors' standard deviations.
        """
        n_machines = scores.shape[1]
        if scores.any():
            typical_score = float(np.sqrt(np.mean(scores**2)))
        else:
            typical_score = 1.0
        scaled = np.asfortranarray(scores / typical_score)  # The memory order that scores have in prediction.
        shared_unit = (1 + len(labels)) ** -0.5  # It gives the shared slope about the same curvature as the rest.
        prior_precisions = np.r_[(shared_unit / priors.shared_slope) ** 2, np.ones(2 * n_machines)]
        # As in Platt's method, the labels are smoothed, so that folds with no mistakes give finite slopes.
        smoothing = 1 / (len(labels) + 2)
        smoothed = (1 - smoothing) * np.eye(scheme.n_classes)[labels] + smoothing / scheme.n_classes
        targets = torch.from_numpy(smoothed * (weights * len(weights) / weights.sum())[:, None])

        def slopes_and_shifts(point: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
            log_slopes = 1 + shared_unit * point[0] + priors.machine_slope * point[1 : 1 + n_machines]
            return np.exp(np.minimum(log_slopes, 30)), priors.shift * point[1 + n_machines :]

        def loss_and_gradient(point: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
            slopes, shifts = slopes_and_shifts(point)
            log_odds = (scaled + shifts) * slopes
            with torch.enable_grad():
                variable = torch.from_numpy(log_odds).requires_grad_()
                loss = cross_entropy(scheme.logits(variable), targets, reduction="sum")
                log_odds_gradient = torch.autograd.grad(loss, variable)[0].numpy()
            log_slope_gradient = np.einsum("sm,sm->m", log_odds_gradient, log_odds)
            gradient = np.concatenate(
                [
                    [shared_unit * log_slope_gradient.sum()],
                    priors.machine_slope * log_slope_gradient,
                    priors.shift * slopes * log_odds_gradient.sum(0),
                ]
            )
            return loss.item() + prior_precisions @ point**2 / 2, gradient + prior_precisions * point

        tol = 1e-5 if priors.machine_slope else 1e-12  # A single unknown takes only a few more steps to get exactly.
        with _thread_pools().limit(limits=1, user_api="blas"):  # Or SciPy's threads spin against torch's.
            best = minimize(loss_and_gradient, np.zeros(1 + 2 * n_machines), jac=True, method="L-BFGS-B", tol=tol)
        slopes, shifts = slopes_and_shifts(best.x)
        return cls(scheme, slopes / typical_score, slopes * shifts)


_thread_pools = cache(ThreadpoolController)  # Finding the libraries takes as long as a small fit.
