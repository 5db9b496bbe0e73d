"""Takes duals from the host to their solutions: it picks the Gram, the precision and the solver, and batches them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray

from torchsvm.features import Samples
from torchsvm.gram import Demand, Gram, SharedDots, bind, can_be_factored, is_cheaper_factored, precisions
from torchsvm.kernels import Kernel
from torchsvm.solvers import projected_gradient, smo
from torchsvm.solvers.problem import Dual, Problem, Solution, Status, aligned
from torchsvm.solvers.result import Result
from torchsvm.solvers.stopping import Control, Stopping

NO_LIMIT = 2**62
_VARIABLES_A_BATCH = 1 << 22

Report = Callable[[float, float], None]  # The share that is done, and the largest gap.


@dataclass(frozen=True)
class _Attempt:
    """A solver, and how many steps it may take without halving the gap: some, and some more for each variable."""

    solve: Callable[[Gram, Problem, Control], Solution]
    patience: int
    patience_a_variable: int = 0


_BRIEF_SMO = _Attempt(smo.solve, 100_000, 30)
_SMO = _Attempt(smo.solve, 2_000_000, 500)
_PROJECTED_GRADIENT = _Attempt(projected_gradient.solve, 400)
_BRIEF_PROJECTED_GRADIENT = _Attempt(projected_gradient.solve, 80)


def solve_duals(
    kernel: Kernel,
    samples: Samples,
    duals: Sequence[Dual],
    *,
    tol: float,
    solver: str = "auto",
    max_steps: int = NO_LIMIT,
    cache_size: float | None = None,
    report: Report = lambda done, gap: None,
    probes: Sequence[NDArray[np.int64]] = (),
    support_share: float = 1.0,
    strata: NDArray[np.int64] | None = None,
    dots: SharedDots | None = None,
    held: list[Gram] | None = None,
) -> Result:
    """Solve duals over the Gram of an adapted kernel, on the samples' device.

    Kernel values are float32 for as long as their rounding stays clear of `tol`; then the solve goes on in float64.
    With `solver="auto"`, what one solver stalls on goes to the other. `probes` lists, for each dual, samples at which
    to evaluate Kb while the Gram is at hand. `support_share`, `strata` and `dots` are as in `Demand`. A caller with
    more duals to come passes a list as `held`, in which the Gram waits for the next call.
    """
    sizes = np.array([len(dual.sample) for dual in duals])
    expected = Demand(sizes, support_share, strata, dots)
    if solver == "auto":
        factored = is_cheaper_factored(kernel, samples, expected)
        attempts = _automatic(factored, is_bounded=not any(np.isinf(dual.upper).any() for dual in duals))
    else:
        factored = solver == "projected_gradient" and can_be_factored(kernel, samples)
        attempts = [_SMO if solver == "smo" else _PROJECTED_GRADIENT]

    places = None
    if factored and len(duals) > 1 and 2 * sizes.min() >= len(samples):
        duals, places = aligned(duals, len(samples))
    result = Result.starting(duals)
    run = _Run(duals, result, tol, max_steps, report)
    held = [] if held is None else held
    for dtype in precisions(kernel, samples, tol, factored=factored):
        if not held or held[0].dtype.itemsize < dtype.itemsize:
            held.clear()  # Before the next one takes the same budget.
            held.append(bind(kernel, samples, dtype, expected, cache_size, factored=factored))
        if run.is_precise_enough(held[0], attempts):
            run.probe(held[0], probes)
            break
    if places:
        result.coefs, result.sizes = [coef[own] for coef, own in zip(result.coefs, places, strict=True)], sizes
    return result


def _automatic(factored: bool, *, is_bounded: bool) -> list[_Attempt]:
    first = [] if factored else [_BRIEF_SMO]
    # With no upper bound there may be no solution, and then patience only makes the user wait.
    return [*first, _PROJECTED_GRADIENT, _SMO] if is_bounded else [*first, _BRIEF_PROJECTED_GRADIENT]


@dataclass
class _Run:
    duals: Sequence[Dual]
    result: Result
    tol: float
    max_steps: int
    report: Report

    def is_precise_enough(self, gram: Gram, attempts: Sequence[_Attempt]) -> bool:
        """Solve what is left with this Gram. False as soon as it turns out that float64 has to take over."""
        result, is_last_resort = self.result, gram.dtype == torch.float64
        result.dtype, result.kernel_scale = gram.dtype, gram.rounding / torch.finfo(gram.dtype).eps
        if not np.isfinite(gram.rounding):
            return False
        result.status[result.status != Status.CONVERGED] = Status.RUNNING
        for attempt in attempts:
            for batch in self._batches(np.isin(result.status, (Status.RUNNING, Status.STALLED))):
                problem = Problem.stack([self.duals[p]._replace(start=result.coefs[p]) for p in batch], gram.device)
                patience = attempt.patience + attempt.patience_a_variable * problem.index.shape[1]
                watch = partial(self._watch, is_last_resort)
                control = Control(self.tol, self.max_steps, patience, result.steps[batch], watch)
                result.record(batch, attempt.solve(gram, problem, control))
                if not is_last_resort and np.isin(result.status[batch], (Status.RUNNING, Status.IMPRECISE)).any():
                    return False
        self.report(1, result.gap.max())
        return True

    def probe(self, gram: Gram, probes: Sequence[NDArray[np.int64]]) -> None:
        """Each probe joins its dual's support as a variable that is held at zero."""
        for batch in self._batches(np.array([len(samples) > 0 for samples in probes])):
            extended = []
            for p in batch:
                support = np.flatnonzero(coef := self.result.coefs[p])
                sample = np.concatenate([probes[p], self.duals[p].sample[support]])
                extended.append(Dual(sample, 0.0, 0.0, 0.0, np.concatenate([np.zeros(len(probes[p])), coef[support]])))
            problem = Problem.stack(extended, gram.device)
            products = problem.gradient_at_start(problem.matrices(gram)).cpu().numpy()
            for p, product in zip(batch, products, strict=True):
                self.result.probed[int(p)] = product[: len(probes[p])]

    def _watch(self, is_last_resort: bool, stopping: Stopping) -> bool:
        n_done = np.sum(self.result.status == Status.CONVERGED) + stopping.n_done
        self.report(n_done / len(self.duals), stopping.gap.max())
        return is_last_resort or bool(np.all(stopping.noise < self.tol / 2))

    def _batches(self, is_wanted: NDArray[np.bool_]) -> Iterator[NDArray[np.int64]]:
        """The wanted duals from large to small, in runs that waste little on padding and bound the solver's memory."""
        sizes, wanted = self.result.sizes, np.flatnonzero(is_wanted)
        waiting = wanted[np.argsort(-sizes[wanted], kind="stable")]
        while len(waiting):
            largest = sizes[waiting[0]]
            count = min(np.sum(sizes[waiting] >= largest // 4 - 128), max(_VARIABLES_A_BATCH // largest, 1))
            yield waiting[:count]
            waiting = waiting[count:]
