"""Runs a solver on Grams of rising precision, until one is exact enough."""

import math
from collections.abc import Callable

from torchsvm.features import Samples
from torchsvm.gram.base import Gram
from torchsvm.gram.budget import shrinking
from torchsvm.gram.choice import Demand, bind
from torchsvm.gram.precision import Precision, precisions
from torchsvm.kernels import Kernel


def climb(
    kernel: Kernel,
    samples: Samples,
    demand: Demand,
    solve: Callable[[Gram], bool],
    *,
    tol: float,
    cache_size: float | None,
    factored: bool,
    lowest: Precision = Precision.ONE_PASS,
    held: list[Gram] | None = None,
) -> None:
    """Call `solve` with each precision's Gram until it returns true. It keeps its own progress from call to call.

    Where the device runs out of memory, the climb starts again with a smaller cache. A caller with more to solve
    passes a list as `held`, in which the last Gram waits for the next call.
    """
    grams = [] if held is None else held
    ladder = [precision for precision in precisions(kernel, samples, tol, factored=factored) if precision >= lowest]

    def climb_within(megabytes: float | None) -> None:
        if megabytes != cache_size:
            grams.clear()
        for precision in ladder:
            if not grams or grams[0].precision < precision:
                grams.clear()  # Before the next one takes the same budget.
                grams.append(bind(kernel, samples, precision, demand, megabytes, factored=factored))
            # A Gram that is more precise than was asked for waits for its own turn, so that it is not tried twice.
            is_usable = grams[0].precision == precision or precision is ladder[-1]
            if is_usable and math.isfinite(grams[0].rounding) and solve(grams[0]):
                return

    shrinking(climb_within, cache_size, samples.device)
