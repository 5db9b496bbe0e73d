"""Turns SVM scores into probabilities, by a fit to the scores of samples that were held out."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import minimize
from sklearn.utils import check_random_state
from threadpoolctl import threadpool_limits
from torch import Tensor

from torchsvm.estimators.multiclass import Scheme

N_FOLDS = 5
_MOST_SCORES = 1 << 18  # Samples times machines. More would cost time, and move the few parameters no further.
# Standard deviations of the priors: on the log of the slope that all machines share, on the log of each one's own
# factor, and on the shift of its boundary in typical scores. They matter where there are few samples to hold out.
_SHARED_SLOPE, _OWN_SLOPE, _SHIFT = 2.0, 0.2, 0.4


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
    return held_out if len(held_out) <= count else np.sort(np.random.default_rng(0).choice(held_out, count, False))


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
    def fit(cls, scheme: Scheme, scores: NDArray, labels: NDArray[np.int64], weights: NDArray[np.float64]) -> Self:
        """Minimise the log loss of held-out `scores` (samples, machines). Slopes are positive by construction."""
        n_machines = scores.shape[1]
        unit = float(np.sqrt(np.mean(scores**2))) if scores.any() else 1.0
        scaled = torch.from_numpy(np.asfortranarray(scores / unit))  # Laid out as a prediction's are.
        shared_unit = (1 + len(labels)) ** -0.5  # It makes the shared slope about as stiff as the others.
        # As in Platt's method, a label counts as just short of certain, so that clean folds give finite slopes.
        doubt = 1 / (len(labels) + 2)
        softened = (1 - doubt) * np.eye(scheme.n_classes)[labels] + doubt / scheme.n_classes
        targets = torch.from_numpy(softened * (weights * len(weights) / weights.sum())[:, None])

        def unpack(parameters: Tensor) -> tuple[Tensor, Tensor]:
            shared, own, shifts = parameters.split([1, n_machines, n_machines])
            slopes = (1 + shared_unit * shared + _OWN_SLOPE * own).clamp_max(30).exp()
            return slopes, slopes * _SHIFT * shifts

        def loss_and_gradient(point: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
            with torch.enable_grad():
                parameters = torch.tensor(point, requires_grad=True, device="cpu")
                slopes, offsets = unpack(parameters)
                log_p = scheme.logits(scaled * slopes + offsets).log_softmax(1)
                prior = parameters[1:].square().sum() + (shared_unit * parameters[0] / _SHARED_SLOPE) ** 2
                loss = prior / 2 - (targets * log_p).sum()
                return float(loss.detach()), torch.autograd.grad(loss, parameters)[0].numpy()

        with threadpool_limits(1, "blas"):  # Or SciPy's threads spin against torch's.
            best = minimize(loss_and_gradient, np.zeros(1 + 2 * n_machines), jac=True, method="L-BFGS-B", tol=1e-5)
        slopes, offsets = unpack(torch.from_numpy(best.x))
        return cls(scheme, slopes.numpy() / unit, offsets.numpy())
