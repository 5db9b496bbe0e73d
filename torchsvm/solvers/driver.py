"""Takes duals from the host to their solutions: batches them, binds the Gram, and raises the precision if need be."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse

from torchsvm.features import Samples
from torchsvm.gram import Gram, bind
from torchsvm.kernels import Kernel
from torchsvm.solvers import smo
from torchsvm.solvers.problem import Dual, Problem, Solution, Status
from torchsvm.solvers.stopping import Stopping

NO_LIMIT = 2**62
_LEAST_WORK_FOR_FLOAT32 = 1e9  # Multiply-adds. Below it float64 costs only milliseconds more.
_TIGHTEST_TOL_FOR_FLOAT32 = 2e-5
_VARIABLES_A_BATCH = 1 << 22

Report = Callable[[float, float], None]  # The share that is done, and the largest gap.


@dataclass
class Result:
    """The solutions, in the order of the duals."""

    coefs: list[NDArray[np.float64]]
    level: NDArray[np.float64]  # (duals, groups)
    gap: NDArray[np.float64]
    squared_norm: NDArray[np.float64]
    steps: NDArray[np.int64]
    status: NDArray[np.int64]
    dtype: torch.dtype = torch.float64  # Of the kernel values.
    kernel_scale: float = 1.0  # The size that their rounding is relative to.

    def record(self, batch: NDArray[np.int64], solution: Solution) -> None:
        point = solution.point
        for p, coef in zip(batch, point.coef.cpu().numpy(), strict=True):
            self.coefs[p] = coef[: len(self.coefs[p])]
        self.level[batch, : point.problem.n_groups] = point.level().cpu().numpy()
        self.gap[batch], self.squared_norm[batch] = torch.stack([point.gap, point.squared_norm()]).cpu().numpy()
        self.steps[batch], self.status[batch] = solution.steps, solution.status

    def by_sample(self, duals: Sequence[Dual], n_samples: int) -> sparse.csr_array:
        """The coefficients as (duals, samples), adding those of a sample that is listed twice."""
        rows = np.repeat(np.arange(len(duals)), [len(coef) for coef in self.coefs])
        columns, values = np.concatenate([dual.sample for dual in duals]), np.concatenate(self.coefs)
        used = values != 0
        matrix = sparse.csr_array((values[used], (rows[used], columns[used])), shape=(len(duals), n_samples))
        matrix.eliminate_zeros()
        return matrix


def solve_duals(
    kernel: Kernel,
    samples: Samples,
    duals: Sequence[Dual],
    *,
    tol: float,
    max_steps: int = NO_LIMIT,
    cache_size: float | None = None,
    strata: NDArray[np.int64] | None = None,
    report: Report = lambda done, gap: None,
) -> Result:
    """Solve duals over the Gram of an adapted kernel, on the samples' device.

    Kernel values are float32 for as long as their rounding stays clear of `tol`; then the solve goes on in float64.
    """
    n_duals, sizes = len(duals), np.array([len(dual.sample) for dual in duals])
    result = Result(
        coefs=[np.broadcast_to(dual.start, len(dual.sample)) for dual in duals],
        level=np.zeros((n_duals, 1 + max(np.max(dual.group) for dual in duals))),
        gap=np.zeros(n_duals),
        squared_norm=np.zeros(n_duals),
        steps=np.zeros(n_duals, np.int64),
        status=np.full(n_duals, Status.RUNNING),
    )

    def solve_with(gram: Gram) -> bool:
        """Whether this Gram's precision was enough."""

        result.dtype, result.kernel_scale = gram.dtype, gram.rounding / torch.finfo(gram.dtype).eps
        if not np.isfinite(gram.rounding):
            if gram.dtype == torch.float32:
                return False
            raise ValueError(
                "The dual coefficients or intercepts are not finite, because the kernel's values overflow. "
                "Scale X down, or lower gamma or degree."
            )

        def is_precise(stopping: Stopping) -> bool:
            return gram.dtype == torch.float64 or bool(np.all(stopping.noise < tol / 2))

        for batch in _batches(sizes, np.flatnonzero(result.status != Status.CONVERGED)):

            def watch(stopping: Stopping, n_batch: int = len(batch)) -> bool:
                n_done = np.sum(result.status == Status.CONVERGED) + stopping.progress * n_batch
                report(n_done / n_duals, stopping.gap.max())
                return is_precise(stopping)

            problem = Problem.stack([duals[p]._replace(start=result.coefs[p]) for p in batch], samples.device)
            solution = smo.solve(
                gram, problem, tol=tol, max_steps=max_steps, steps_so_far=result.steps[batch], report=watch
            )
            result.record(batch, solution)
            if (
                gram.dtype == torch.float32
                and np.isin(solution.status, (Status.RUNNING, Status.IMPRECISE, Status.STALLED)).any()
            ):
                return False
        return True

    is_worth_float32 = (
        samples.cost_against(len(samples)) >= _LEAST_WORK_FOR_FLOAT32 and tol >= _TIGHTEST_TOL_FOR_FLOAT32
    )
    for dtype in (torch.float32, torch.float64) if is_worth_float32 else (torch.float64,):
        if solve_with(bind(kernel, samples, dtype, problem_sizes=sizes, strata=strata, cache_size=cache_size)):
            break
    return result


def _batches(sizes: NDArray[np.int64], duals: NDArray[np.int64]) -> Iterator[NDArray[np.int64]]:
    """The duals from large to small, in runs that waste little on padding and bound the solver's memory."""
    waiting = duals[np.argsort(-sizes[duals], kind="stable")]
    while len(waiting):
        largest = sizes[waiting[0]]
        count = min(np.sum(sizes[waiting] >= largest // 4 - 128), max(_VARIABLES_A_BATCH // largest, 1))
        yield waiting[:count]
        waiting = waiting[count:]
