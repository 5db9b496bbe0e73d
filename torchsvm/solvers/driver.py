"""Takes duals from the host to their solutions: it picks the Gram, the precision and the solver, and batches them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray

from torchsvm.features import Samples
from torchsvm.gram import Demand, Gram, SharedDots, bind, can_be_factored, is_cheaper_factored, precisions, shrinking
from torchsvm.kernels import Kernel
from torchsvm.runtime import require_memory
from torchsvm.solvers import projected_gradient, smo
from torchsvm.solvers.problem import Dual, Problem, Solution, Status, aligned
from torchsvm.solvers.result import Result
from torchsvm.solvers.stopping import Control, Stopping

NO_LIMIT = 2**62
_VARIABLES_A_BATCH = 1 << 22
_BYTES_A_VARIABLE = 200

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
    job = f"Solving for {sizes.max():,} variables"
    require_memory(_BYTES_A_VARIABLE * sizes.max(), samples.device, job, "Use a larger device, or fewer samples.")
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
    run = _Run(duals, expected, result, tol, max_steps, report)
    grams = [] if held is None else held

    def finish(megabytes: float | None) -> None:
        """What an earlier try has solved stays solved."""
        if megabytes != cache_size:
            grams.clear()
        for dtype in precisions(kernel, samples, tol, factored=factored):
            if not grams or grams[0].dtype.itemsize < dtype.itemsize:
                grams.clear()  # Before the next one takes the same budget.
                grams.append(bind(kernel, samples, dtype, expected, megabytes, factored=factored))
            if run.is_precise_enough(grams[0], attempts):
                return run.probe(grams[0], probes)
        return None

    shrinking(finish, cache_size, samples.device)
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
    demand: Demand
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
            for batch in self._by_neighbourhood(gram, np.isin(result.status, (Status.RUNNING, Status.STALLED))):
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

    def _by_neighbourhood(self, gram: Gram, is_wanted: NDArray[np.bool_]) -> Iterator[NDArray[np.int64]]:
        """Batches too. Where the rows of all the class pairs would not fit, a few classes are in focus at a time."""
        strata, width = self.demand.strata, self.demand.strata_at_once(gram.budget.rows) // 2
        if strata is None or not gram.is_cached or 2 * width > strata.max() or not is_wanted.any():
            yield from self._batches(is_wanted)
            return
        ends = np.array([(strata[dual.sample].min(), strata[dual.sample].max()) for dual in self.duals])
        neighbourhoods = np.unique(ends // max(width, 1), axis=0, return_inverse=True)[1].ravel()
        everyone = gram.in_focus
        for neighbourhood in np.unique(neighbourhoods[is_wanted]):
            is_near = is_wanted & (neighbourhoods == neighbourhood)
            samples = np.concatenate([self.duals[p].sample for p in np.flatnonzero(is_near).tolist()])
            gram.focus(torch.zeros_like(everyone).index_fill_(0, torch.from_numpy(samples).to(gram.device), True))
            yield from self._batches(is_near)
        gram.focus(everyone)

    def _batches(self, is_wanted: NDArray[np.bool_]) -> Iterator[NDArray[np.int64]]:
        """The wanted duals from large to small, in runs that waste little on padding and bound the solver's memory."""
        sizes, wanted = self.result.sizes, np.flatnonzero(is_wanted)
        waiting = wanted[np.argsort(-sizes[wanted], kind="stable")]
        while len(waiting):
            largest = sizes[waiting[0]]
            count = min(np.sum(sizes[waiting] >= largest // 4 - 128), max(_VARIABLES_A_BATCH // largest, 1))
            yield waiting[:count]
            waiting = waiting[count:]
