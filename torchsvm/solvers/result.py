"""The solutions of a list of duals, back on the host."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse

from torchsvm.runtime.ragged import Ragged, entries_of
from torchsvm.solvers.problem import Dual, Duals, Solution, Status


@dataclass
class Result:
    """Each array has an entry for each dual."""

    coefs: Ragged
    sizes: NDArray[np.int64]
    level: NDArray[np.float64]  # (duals, groups)
    gap: NDArray[np.float64]
    squared_norm: NDArray[np.float64]
    steps: NDArray[np.int64]
    status: NDArray[np.int64]
    probed: dict[int, NDArray[np.float64]] = field(default_factory=dict)  # Kb at each dual's probes.
    dtype: torch.dtype = torch.float64  # Of the kernel values.
    kernel_scale: float = 1.0  # The size that their rounding is relative to.

    @classmethod
    def starting(cls, duals: Sequence[Dual]) -> Self:
        """The result before any step, with each dual at its start."""
        duals = Duals.of(duals)
        return cls(
            coefs=Ragged(np.full(duals.starts[-1], duals.joined.start, np.float64), duals.starts),
            sizes=duals.sizes,
            level=np.zeros((len(duals), 1 + np.max(duals.joined.group))),
            gap=np.zeros(len(duals)),
            squared_norm=np.zeros(len(duals)),
            steps=np.zeros(len(duals), np.int64),
            status=np.full(len(duals), Status.RUNNING),
        )

    def record(self, batch: NDArray[np.int64], solution: Solution) -> None:
        """Copy a solution to the host, as that of the duals whose numbers are `batch`."""
        point = solution.point
        is_variable = np.arange(point.coef.shape[1]) < self.sizes[batch, None]
        self.coefs.values[entries_of(self.coefs.starts, batch)] = point.coef.cpu().numpy()[is_variable]
        self.level[batch, : point.problem.n_groups] = point.level().cpu().numpy()
        gap, squared_norm = torch.stack([point.gap, point.squared_norm()]).cpu().numpy()  # In one transfer.
        self.gap[batch] = gap
        self.squared_norm[batch] = squared_norm
        self.steps[batch] = solution.steps
        self.status[batch] = solution.status

    def part(self, first: int, count: int) -> Self:
        """The result of `count` of the duals, from `first` on."""
        run = slice(first, first + count)
        arrays: dict = {
            name: value[run] for name, value in vars(self).items() if isinstance(value, Ragged | np.ndarray)
        }
        probed = {p: self.probed[first + p] for p in range(count) if first + p in self.probed}
        return replace(self, **arrays, probed=probed)

    @property
    def biases(self) -> NDArray[np.float64]:
        """What puts Kb + bias midway between the groups' levels."""
        return -self.level.mean(1)

    def by_sample(self, duals: Sequence[Dual], n_samples: int) -> sparse.csr_array:
        """The first duals' coefficients as (duals, samples), adding those of a sample that is listed twice."""
        coefs = self.coefs[: len(duals)]
        columns = Duals.of(duals).joined.sample
        matrix = sparse.csr_array((coefs.values, columns, coefs.starts), shape=(len(duals), n_samples), copy=True)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        return matrix
