"""Checks a solution's gradient against float64, where the kernel values came from the tensor cores.

The rounding that a Gram measures beforehand takes the entries' errors to be independent. Those of float16 data, and of
sums that are cut short instead of rounded, are not quite. This measures what they came to together.
"""

import torch

from torchsvm.gram import Gram
from torchsvm.gram.rounding import DEVIATIONS_IN_A_GAP, N_COMPARED, exact_products, spread_over
from torchsvm.solvers.problem import Point


def rounding_in_gradient(gram: Gram, point: Point) -> float:
    """The value of `Gram.rounding` that the gradient's actual errors, at a few samples, imply."""
    problem = point.problem
    members = problem.index[problem.index >= 0].unique().cpu().numpy()
    chosen = members[spread_over(len(members), N_COMPARED)]
    products = exact_products(gram.kernel, gram.samples, chosen, problem.index, point.coef)

    position = problem.index.new_full((len(gram),), -1)
    position[torch.from_numpy(chosen).to(gram.device)] = torch.arange(len(chosen), device=gram.device)
    positions = position[problem.index]
    is_compared = (problem.index >= 0) & (positions >= 0)
    exact = products.gather(1, positions.clamp_min(0)) + problem.linear
    if problem.ridge is not None:
        exact += problem.ridge * point.coef
    coef_norms = torch.linalg.vector_norm(point.coef, dim=1, keepdim=True)
    errors = ((point.gradient - exact) / coef_norms)[is_compared & (coef_norms > 0)]
    if len(errors):
        return DEVIATIONS_IN_A_GAP * float(errors.square().mean().sqrt())
    return 0.0
