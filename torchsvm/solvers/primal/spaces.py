"""Where the weights live. A vector is a tensor (rows, outputs), whose last row is the intercept."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from torchsvm.features import Features
from torchsvm.features.pieces import Pieces
from torchsvm.gram import Gram
from torchsvm.runtime import thresholds
from torchsvm.solvers.primal.goal import Penalty
from torchsvm.solvers.primal.losses import Local

Preconditioner = Callable[[Tensor], Tensor]
_LEADING_DIRECTIONS = 64
_MOST_LEVERAGE_OF_A_STAND_IN = 0.3


class Space(ABC):
    """How a vector of weights gives scores, and how vectors are measured.

    With `allows_float32`, products with the Hessian may be in float32. Those only ever shape a Newton direction, and
    never decide what the optimum is.
    """

    n_rows: int
    allows_float32 = False

    def __init__(self, penalty: Penalty) -> None:
        self.penalty = penalty

    @abstractmethod
    def scores(self, vector: Tensor, *, in_float32: bool = False) -> Tensor:
        """(samples, outputs): the scores that a vector gives."""

    @abstractmethod
    def backpropagate(self, by_score: Tensor) -> Tensor:
        """The gradient with respect to a vector, from `by_score` (samples, outputs), in at least its precision."""

    @abstractmethod
    def inner(self, first: Tensor, second: Tensor) -> Tensor:
        """(outputs,): the inner product of two vectors."""

    @abstractmethod
    def largest_entry(self, gradient: Tensor) -> Tensor:
        """The largest absolute entry of a gradient with respect to the weights, or a bound on it."""

    @abstractmethod
    def preconditioner(self, curvature: Tensor) -> Preconditioner:
        """An approximate inverse of the Hessian, given the loss's diagonal (samples, outputs)."""

    def where_curved(self, local: Local) -> tuple[Self, Local]:
        """The space and the loss without the samples that add nothing to the Hessian, if that saves time."""
        return self, local

    def ridge(self, vector: Tensor) -> Tensor:
        """The gradient of the L2 penalty."""
        return self.penalty.ridge(vector)


class ColumnSpace(Space):
    """A weight for each column of X."""

    def __init__(self, features: Features, penalty: Penalty, *, allows_float32: bool = True) -> None:
        super().__init__(penalty)
        if features.n_entries < thresholds.LEAST_ENTRIES_FOR_A_FLOAT32_COPY and features.dtype != torch.float64:
            features = features.prepared(torch.float64, None)  # Once, and not in every product.
        self.features = features
        self.n_rows = features.shape[1] + 1
        self._is_wanted: Tensor | None = None  # (samples, outputs): the scores that count, if not all do.
        means, variances = features.column_moments()
        self.means = means[:, None]
        self.variances = variances[:, None]
        self.allows_float32 = allows_float32 and features.n_entries >= thresholds.LEAST_ENTRIES_FOR_A_FLOAT32_COPY
        if self.allows_float32:
            centre = features.centre
            self._float32_features = features.prepared(torch.float32, centre)
            if centre is None:
                self._centre = torch.zeros_like(self.means)
            else:
                self._centre = centre.double()[:, None]

    def scores(self, vector: Tensor, *, in_float32: bool = False) -> Tensor:
        weights = vector[:-1]
        intercept = vector[-1]
        if not in_float32:
            return self.features.times_where(weights, self._is_wanted).add_(intercept)
        shifted_intercept = intercept + self._centre.T @ weights  # The float32 copy is centred.
        return self._float32_features.times_where(weights.float(), self._is_wanted).add_(shifted_intercept.float())

    def backpropagate(self, by_score: Tensor) -> Tensor:
        total = by_score.sum(0, keepdim=True).double()
        if by_score.dtype == torch.float64:
            weights = self.features.transposed_times(by_score)
        else:
            weights = self._float32_features.transposed_times(by_score) + self._centre * total
        return torch.cat([weights, self.penalty.intercept_gradient(total)])

    def where_curved(self, local: Local) -> tuple[Self, Local]:
        if isinstance(self.features, Pieces) or self.features.n_entries < thresholds.LEAST_ENTRIES_TO_SKIP_ROWS:
            return self, local
        if self.features.can_skip_rows:
            local = self._thinned(local)
            space = copy(self)
            space._is_wanted = local.curvature != 0
            return space, local
        rows = local.curvature.any(1).nonzero()[:, 0]
        if not 0 < len(rows) <= thresholds.MOST_CURVED_ROWS * len(self.features):
            return self, local
        space = copy(self)
        if self.allows_float32:
            space._float32_features = self._float32_features.take(rows)
        else:
            space.features = self.features.take(rows)
        shares = None if local.shares is None else local.shares[rows]
        return space, local._replace(curvature=local.curvature[rows], shares=shares)

    def inner(self, first: Tensor, second: Tensor) -> Tensor:
        return (first * second).sum(0)

    def largest_entry(self, gradient: Tensor) -> Tensor:
        return gradient.abs().max()

    def preconditioner(self, curvature: Tensor) -> Preconditioner:
        """It standardises the columns implicitly, centring them as far as the intercept is free to make up for it."""
        total = curvature.sum(0).clamp_min(1e-100)
        intercept_curvature = total + self.penalty.on_intercept[1]
        # The share of the centring that the intercept can absorb: 1 if it is free, and 0 if there is none.
        if self.penalty.has_intercept:
            freedom = total / intercept_curvature
        else:
            freedom = torch.zeros_like(total)
        if sum(self.features.shape) * self.n_rows**2 * len(total) <= thresholds.MOST_WORK_FOR_HESSIANS:
            means, solve_for_weights = self._inverse_hessians(curvature, total, 1 - freedom)
        else:
            spreads = self.variances + self.means.square() * (1 - freedom + 1e-14)
            means = self.means
            inverse_diagonal = (total * spreads + self.penalty.l2 + 1e-200).reciprocal_()
            solve_for_weights = inverse_diagonal.mul
        centre = means * freedom

        def apply(gradient: Tensor) -> Tensor:
            weights = solve_for_weights(gradient[:-1] - centre * gradient[-1])
            intercept = gradient[-1:] / intercept_curvature - (centre * weights).sum(0)
            return torch.cat([weights, intercept])

        return apply

    def _thinned(self, local: Local) -> Local:
        """The loss with a random few, weighted up, standing for the samples that are all but flat beside the ridge.

        The logistic loss is curved everywhere, but hardly so far from a margin. The Hessian stays right on average, and
        no sample that is kept for others adds more than a share of the ridge to it. It only shapes a direction.
        """
        if not self.penalty.l2:
            return local
        leverages = local.diagonal.amax(1) * self.features.squared_norms / self.penalty.l2
        chances = (leverages / _MOST_LEVERAGE_OF_A_STAND_IN).clamp_max(1)
        draws = torch.from_numpy(np.random.default_rng(0).random(len(chances)))
        factors = torch.where(draws < chances, 1 / chances, 0.0)
        return local._replace(curvature=local.curvature * factors[:, None])

    def _inverse_hessians(self, curvature: Tensor, total: Tensor, uncentred: Tensor) -> tuple[Tensor, Preconditioner]:
        """Each output's weighted column means, and the inverse of its Hessian once the intercept is taken out."""
        means = self._dense.T @ curvature / total
        rows = (self._dense - means.T[:, None]).mul_(curvature.T.sqrt()[..., None])
        rows = torch.cat([rows, (means * (total * uncentred).sqrt()).T[:, None]], 1)
        hessians = rows.mT @ rows
        floor = (1e-14 * total * self.means.square()).T + (self.penalty.l2 + 1e-200)
        hessians.diagonal(dim1=1, dim2=2).mul_(1 + 1e-10).add_(floor)  # Columns may depend on each other.
        factors = torch.linalg.cholesky_ex(hessians).L

        def solve(gradient: Tensor) -> Tensor:
            return torch.cholesky_solve(gradient.T[..., None], factors)[..., 0].T

        return means, solve

    @cached_property
    def _dense(self) -> Tensor:
        return self.features.dense_rows(torch.arange(len(self.features), device=self.means.device))


class SampleSpan(Space):
    """Weights X'A, held as A stacked on K A. With that, scores and inner products need no product with K."""

    def __init__(self, gram: Gram, penalty: Penalty) -> None:
        super().__init__(penalty)
        self.gram = gram
        self.n = len(gram)
        self.n_rows = 2 * self.n + 1
        self._leading, self._next_eigenvalue = self._leading_directions()

    def scores(self, vector: Tensor, *, in_float32: bool = False) -> Tensor:
        return vector[self.n : -1] + vector[-1]

    def backpropagate(self, by_score: Tensor) -> Tensor:
        return torch.cat([by_score, self.gram.times(by_score), self.penalty.intercept_gradient(by_score)])

    def inner(self, first: Tensor, second: Tensor) -> Tensor:
        return (first[: self.n] * second[self.n : -1]).sum(0) + first[-1] * second[-1]

    def largest_entry(self, gradient: Tensor) -> Tensor:
        """The entries in feature space are never formed, so the gradient's norm stands in as a bound on them."""
        return self.inner(gradient, gradient).abs().max().sqrt()

    def preconditioner(self, curvature: Tensor) -> Preconditioner:
        """Each of K's leading directions is scaled by its own curvature, and all the rest by that of the next one."""
        total = curvature.sum(0).clamp_min(1e-100)
        leading_scores = self._leading[self.n :]
        rest_scale = 1 / (self.penalty.l2 + total / self.n * self._next_eigenvalue)
        extra_scales = 1 / (self.penalty.l2 + leading_scores.square().T @ curvature) - rest_scale
        intercept_curvature = total + self.penalty.on_intercept[1]

        def apply(gradient: Tensor) -> Tensor:
            scaled = gradient * rest_scale
            scaled[:-1].addmm_(self._leading, extra_scales * (leading_scores.T @ gradient[: self.n]))
            scaled[-1] = gradient[-1] / intercept_curvature
            return scaled

        return apply

    def _leading_directions(self) -> tuple[Tensor, Tensor]:
        """Orthonormal vectors near K's leading eigenvectors, by subspace iteration, and the least of their values."""
        random = np.random.default_rng(0).standard_normal((self.n, min(_LEADING_DIRECTIONS, self.n)))
        products = self.gram.times(torch.from_numpy(random).to(self.gram.device))
        for _ in range(2):
            basis = torch.linalg.qr(products).Q
            products = self.gram.times(basis)
        values, rotation = torch.linalg.eigh(basis.T @ products)
        floor = values[-1].clamp_min(1e-300) * 100 * torch.finfo(self.gram.dtype).eps
        scales = torch.where(values > floor, values.clamp_min(floor).rsqrt(), 0.0)
        return torch.cat([basis, products]) @ (rotation * scales), values[0].clamp_min(floor)
