"""Takes duals from the host to their solutions: it picks the Gram, the precision and the solver, and batches them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from torchsvm.features import Samples
from torchsvm.gram import (
    Demand,
    Gram,
    Precision,
    SharedDots,
    can_be_factored,
    climb,
    is_cheaper_factored,
)
from torchsvm.kernels import Kernel
from torchsvm.kernels.contract import root_mean_square
from torchsvm.runtime import require_memory
from torchsvm.solvers import audit, projected_gradient, smo
from torchsvm.solvers.problem import Dual, Problem, Solution, Status, aligned
from torchsvm.solvers.result import Result
from torchsvm.solvers.stopping import Control, Stopping

NO_LIMIT = 2**62
_VARIABLES_A_BATCH = 1 << 22
_BYTES_A_VARIABLE = 200
_AUDIT_MARGIN = 1.25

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

    Kernel values keep the quickest precision whose rounding stays clear of `tol`, and the solve goes on in the next.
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
    run = _Batcher(duals, expected, result, tol, max_steps, report)

    def solve(gram: Gram) -> bool:
        """What an earlier Gram has solved stays solved."""
        if not run.is_precise_enough(gram, attempts):
            return False
        run.probe(gram, probes)
        return True

    # What many kernels share is a small part of the work, and has to serve the most exacting of them.
    lowest = Precision.THREE_PASSES if dots else Precision.ONE_PASS
    options: dict[str, Any] = {"tol": tol, "cache_size": cache_size, "factored": factored, "held": held}
    climb(kernel, samples, expected, solve, lowest=lowest, **options)
    if places:
        result.coefs = [coef[own] for coef, own in zip(result.coefs, places, strict=True)]
        result.sizes = sizes
    return result


def _automatic(factored: bool, *, is_bounded: bool) -> list[_Attempt]:
    first = [] if factored else [_BRIEF_SMO]
    # With no upper bound there may be no solution, and then patience only makes the user wait.
    if is_bounded:
        return [*first, _PROJECTED_GRADIENT, _SMO]
    return [*first, _BRIEF_PROJECTED_GRADIENT]


@dataclass
class _Batcher:
    duals: Sequence[Dual]
    demand: Demand
    result: Result
    tol: float
    max_steps: int
    report: Report

    def is_precise_enough(self, gram: Gram, attempts: Sequence[_Attempt]) -> bool:
        """Solve what is left with this Gram. False as soon as it turns out that the next precision has to take over."""
        result = self.result
        result.dtype = gram.dtype
        result.kernel_scale = gram.expected_rounding / torch.finfo(gram.dtype).eps
        if gram.precision.is_on_tensor_cores and gram.rounding * self._expected_norm(gram) > self._allowed_noise(gram):
            return False  # Before any more kernel values are spent on it.
        result.status[result.status != Status.CONVERGED] = Status.RUNNING
        for attempt in attempts:
            for batch in self._by_neighbourhood(gram, np.isin(result.status, (Status.RUNNING, Status.STALLED))):
                self._solve(gram, attempt, batch)
                is_unsettled = np.isin(result.status[batch], (Status.RUNNING, Status.IMPRECISE)).any()
                if is_unsettled and gram.precision is not Precision.FLOAT64:
                    return False
        self.report(1, result.gap.max())
        return True

    def _solve(self, gram: Gram, attempt: _Attempt, batch: NDArray[np.int64]) -> None:
        """On the tensor cores the gradient is then audited, and the gap that is recorded includes its error."""
        result = self.result
        while True:
            problem = Problem.stack([self.duals[p]._replace(start=result.coefs[p]) for p in batch], gram.device)
            patience = attempt.patience + attempt.patience_a_variable * problem.index.shape[1]
            watch = partial(self._watch, self._allowed_noise(gram))
            control = Control(self.tol, self.max_steps, patience, result.steps[batch], watch)
            solution = attempt.solve(gram, problem, control)
            result.record(batch, solution)
            if not gram.precision.is_on_tensor_cores or Status.RUNNING in solution.status:
                return
            found = audit.rounding_in_gradient(gram, solution.point)
            is_worse = not found <= gram.rounding
            rounding = found if is_worse else gram.rounding
            noise = rounding * np.array([np.linalg.norm(result.coefs[p]) for p in batch])
            result.gap[batch] += noise
            if not np.all(noise < self._allowed_noise(gram)):
                result.status[batch] = Status.IMPRECISE
                return
            if not is_worse or np.all(result.gap[batch][solution.status == Status.CONVERGED] <= self.tol):
                return
            gram.rounding = _AUDIT_MARGIN * found  # And once more, aiming that much lower.

    def _allowed_noise(self, gram: Gram) -> float:
        """The error in a gap at which the next precision takes over."""
        if gram.precision is Precision.FLOAT64:
            return np.inf
        if gram.precision.is_on_tensor_cores:
            return self.tol / 4
        return self.tol / 2

    def _expected_norm(self, gram: Gram) -> float:
        """Of the largest coefficient vector. A support vector is taken to move its own score by 1, if it may."""
        bound = max(max(np.max(dual.upper), -np.min(dual.lower)) for dual in self.duals)
        coefficient = min(bound, 1 / (root_mean_square(gram.sizes()) or 1))
        so_far = max(float(np.linalg.norm(coef)) for coef in self.result.coefs)
        return max(coefficient * (self.demand.support_share * self.result.sizes.max()) ** 0.5, so_far)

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

    def _watch(self, allowed_noise: float, stopping: Stopping) -> bool:
        n_done = np.sum(self.result.status == Status.CONVERGED) + stopping.n_done
        self.report(n_done / len(self.duals), stopping.gap.max())
        return allowed_noise == np.inf or bool(np.all(stopping.noise < allowed_noise))

    def _by_neighbourhood(self, gram: Gram, is_wanted: NDArray[np.bool_]) -> Iterator[NDArray[np.int64]]:
        """Batches too. Where the rows of all the class pairs would not fit, a few classes are in focus at a time."""
        strata = self.demand.strata
        width = self.demand.strata_at_once(gram) // 2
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
        sizes = self.result.sizes
        wanted = np.flatnonzero(is_wanted)
        waiting = wanted[np.argsort(-sizes[wanted], kind="stable")]
        while len(waiting):
            largest = sizes[waiting[0]]
            count = min(np.sum(sizes[waiting] >= largest // 4 - 128), max(_VARIABLES_A_BATCH // largest, 1))
            yield waiting[:count]
            waiting = waiting[count:]
