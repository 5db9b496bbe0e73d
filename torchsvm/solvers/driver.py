"""Takes duals from the host to their solutions: it picks the Gram, the precision and the solver, and batches them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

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
from torchsvm.gram.stored import StoredGram
from torchsvm.kernels import Kernel
from torchsvm.kernels.contract import root_mean_square
from torchsvm.runtime import require_memory
from torchsvm.runtime.ragged import Ragged
from torchsvm.solvers import audit, projected_gradient, smo
from torchsvm.solvers.problem import Dual, Duals, Problem, Solution, Status, aligned
from torchsvm.solvers.result import Result
from torchsvm.solvers.stopping import Control, Stopping

NO_LIMIT = 2**62
_VARIABLES_A_BATCH = 1 << 22
_VARIABLES_A_STORED_BATCH = 1 << 19  # On a CPU. Small arrays stay in cache, and are used again without fresh pages.
_BYTES_A_VARIABLE = 200
_AUDIT_MARGIN = 1.25  # A rounding that an audit found is raised by this factor, so that the next audit passes.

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
    With `solver="auto"`, what one solver stalls on goes to the other.

    `probes` lists, for each dual, samples at which to evaluate Kb while the Gram is at hand. `support_share`, `strata`
    and `dots` guide the choice of Gram: see `Demand`. A caller with more duals to come passes a list as `held`, in
    which the Gram waits for the next call.
    """
    duals = Duals.of(duals)
    sizes = duals.sizes
    job = f"Solving for {sizes.max():,} variables"
    require_memory(_BYTES_A_VARIABLE * sizes.max(), samples.device, job, "Use a larger device, or fewer samples.")
    demand = Demand(sizes, support_share, strata, dots)
    if solver == "auto":
        factored = is_cheaper_factored(kernel, samples, demand)
        is_bounded = not np.isinf(duals.joined.upper).any()
        attempts = _automatic(factored, is_bounded=is_bounded)
    elif solver == "smo":
        factored = False
        attempts = [_SMO]
    else:
        factored = solver == "projected_gradient" and can_be_factored(kernel, samples)
        attempts = [_PROJECTED_GRADIENT]

    places = None
    if factored and len(duals) > 1 and 2 * sizes.min() >= len(samples):
        aligned_duals, places = aligned(duals, len(samples))
        duals = Duals.of(aligned_duals)
    result = Result.starting(duals)
    batcher = _Batcher(duals, demand, result, tol, max_steps, report)

    def solve(gram: Gram) -> bool:
        """What an earlier Gram has solved stays solved."""
        with gram.sharing():
            if not batcher.is_precise_enough(gram, attempts):
                return False
            batcher.probe(gram, probes)
        return True

    # What many kernels share is a small part of the work, and has to serve the most exacting of them.
    lowest = Precision.THREE_PASSES if dots else Precision.ONE_PASS
    climb(kernel, samples, demand, solve, tol=tol, cache_size=cache_size, factored=factored, lowest=lowest, held=held)
    if places:
        result.coefs = Ragged.of([coef[place] for coef, place in zip(result.coefs, places, strict=True)])
        result.sizes = sizes
    return result


def _automatic(factored: bool, *, is_bounded: bool) -> list[_Attempt]:
    """The solvers to try, in order. Each takes the duals that the last one stalled on."""
    attempts = []
    if not factored:
        attempts.append(_BRIEF_SMO)
    if is_bounded:
        attempts += [_PROJECTED_GRADIENT, _SMO]
    else:  # With no upper bound there may be no solution, and then patience only makes the user wait.
        attempts.append(_BRIEF_PROJECTED_GRADIENT)
    return attempts


@dataclass
class _Batcher:
    """Solves a list of duals in batches, and keeps their progress in `result` from one Gram to the next."""

    duals: Duals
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
            is_unsolved = np.isin(result.status, (Status.RUNNING, Status.STALLED))
            for batch in self._by_neighbourhood(gram, is_unsolved):
                self._solve(gram, attempt, batch)
                is_unsettled = np.isin(result.status[batch], (Status.RUNNING, Status.IMPRECISE)).any()
                if is_unsettled and gram.precision is not Precision.FLOAT64:
                    return False
        self.report(1, result.gap.max())
        return True

    def _solve(self, gram: Gram, attempt: _Attempt, batch: NDArray[np.int64]) -> None:
        """Solve the duals whose numbers are `batch`, from where they stand, and record the outcome.

        On the tensor cores the gradient is then audited, and the gap that is recorded includes its error.
        """
        result = self.result
        while True:
            problem = Problem.stack(self.duals.starting_at(result.coefs.values).take(batch), gram.device)
            patience = attempt.patience + attempt.patience_a_variable * problem.index.shape[1]
            watch = partial(self._watch, self._allowed_noise(gram))
            control = Control(self.tol, self.max_steps, patience, result.steps[batch], watch)
            solution = attempt.solve(gram, problem, control)
            result.record(batch, solution)
            if not gram.precision.is_on_tensor_cores or Status.RUNNING in solution.status:
                return
            audited = audit.rounding_in_gradient(gram, solution.point)
            is_worse = not audited <= gram.rounding  # Written so, a NaN is worse too.
            rounding = audited if is_worse else gram.rounding
            gap_error = rounding * self._norms()[batch]
            result.gap[batch] += gap_error
            if not np.all(gap_error < self._allowed_noise(gram)):
                result.status[batch] = Status.IMPRECISE
                return
            converged_gaps = result.gap[batch][solution.status == Status.CONVERGED]
            if not is_worse or np.all(converged_gaps <= self.tol):
                return
            gram.rounding = _AUDIT_MARGIN * audited  # The solve is repeated, and aims that much lower.

    def _allowed_noise(self, gram: Gram) -> float:
        """The error in a gap at which the next precision takes over."""
        if gram.precision is Precision.FLOAT64:
            return np.inf
        if gram.precision.is_on_tensor_cores:
            return self.tol / 4
        return self.tol / 2

    def _expected_norm(self, gram: Gram) -> float:
        """A guess at the largest norm of a solution. A support vector is taken to move its score by 1, if it may."""
        bound = max(np.max(self.duals.joined.upper), -np.min(self.duals.joined.lower))
        typical_diagonal = root_mean_square(gram.sizes()) or 1
        coefficient = min(bound, 1 / typical_diagonal)
        n_support = self.demand.support_share * self.result.sizes.max()
        return max(coefficient * n_support**0.5, self._norms().max())

    def _norms(self) -> NDArray[np.float64]:
        """(duals,): the length of each one's coefficients, as they stand."""
        return np.sqrt(np.add.reduceat(self.result.coefs.values**2, self.duals.starts[:-1]))

    def probe(self, gram: Gram, probes: Sequence[NDArray[np.int64]]) -> None:
        """Record Kb at each dual's probes.

        Each probe joins its dual's support as a variable that is held at zero, where the gradient is then Kb.
        """
        for batch in self._batches(gram, np.array([len(samples) > 0 for samples in probes])):
            extended = []
            for p in batch:
                coef = self.result.coefs[p]
                support = np.flatnonzero(coef)
                sample = np.concatenate([probes[p], self.duals[p].sample[support]])
                start = np.concatenate([np.zeros(len(probes[p])), coef[support]])
                extended.append(Dual(sample, linear=0.0, lower=0.0, upper=0.0, start=start))
            problem = Problem.stack(extended, gram.device)
            products = problem.gradient_at_start(problem.matrices(gram)).cpu().numpy()
            for p, product in zip(batch, products, strict=True):
                self.result.probed[int(p)] = product[: len(probes[p])]

    def _watch(self, allowed_noise: float, stopping: Stopping) -> bool:
        """Report progress. False, which ends the solve, once the rounding error in a gap is more than is allowed."""
        n_done = np.sum(self.result.status == Status.CONVERGED) + stopping.n_done
        self.report(n_done / len(self.duals), stopping.gap.max())
        return allowed_noise == np.inf or bool(np.all(stopping.noise < allowed_noise))

    def _by_neighbourhood(self, gram: Gram, is_wanted: NDArray[np.bool_]) -> Iterator[NDArray[np.int64]]:
        """Yield batches of the wanted duals.

        Where the rows of all the class pairs would not fit, the classes are cut into runs. A neighbourhood is the pairs
        between two such runs, and only its samples are in focus while it is solved.
        """
        strata = self.demand.strata
        run_length = self.demand.strata_at_once(gram) // 2
        if strata is None or not gram.is_cached or 2 * run_length > strata.max() or not is_wanted.any():
            yield from self._batches(gram, is_wanted)
            return
        by_variable = strata[self.duals.joined.sample]
        starts = self.duals.starts[:-1]
        strata_ranges = np.c_[np.minimum.reduceat(by_variable, starts), np.maximum.reduceat(by_variable, starts)]
        _, neighbourhoods = np.unique(strata_ranges // max(run_length, 1), axis=0, return_inverse=True)
        neighbourhoods = neighbourhoods.ravel()
        original_focus = gram.in_focus
        for neighbourhood in np.unique(neighbourhoods[is_wanted]):
            is_near = is_wanted & (neighbourhoods == neighbourhood)
            samples = self.duals.take(np.flatnonzero(is_near)).joined.sample
            rows = torch.from_numpy(samples).to(gram.device)
            gram.focus(torch.zeros_like(original_focus).index_fill_(0, rows, True))
            yield from self._batches(gram, is_near)
        gram.focus(original_focus)

    def _batches(self, gram: Gram, is_wanted: NDArray[np.bool_]) -> Iterator[NDArray[np.int64]]:
        """The wanted duals from large to small, in runs that waste little on padding and bound the solver's memory."""
        sizes = self.result.sizes
        is_stored_on_host = isinstance(gram, StoredGram) and gram.device.type == "cpu"
        most_variables = _VARIABLES_A_STORED_BATCH if is_stored_on_host else _VARIABLES_A_BATCH
        wanted = np.flatnonzero(is_wanted)
        waiting = wanted[np.argsort(-sizes[wanted], kind="stable")]
        while len(waiting):
            largest = sizes[waiting[0]]
            n_similar = np.sum(sizes[waiting] >= largest // 4 - 128)
            count = min(n_similar, max(most_variables // largest, 1))
            yield waiting[:count]
            waiting = waiting[count:]
