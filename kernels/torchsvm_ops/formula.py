"""The kernels whose values an op can compute by itself."""

from typing import NamedTuple


class Formula(NamedTuple):
    """exp(-gamma * |x - z|²) if `is_rbf`, and otherwise (gamma * x·z + coef0) ** degree.

    The op's `points` are (samples, parts, columns). Float32 points have one part. Float16 points have one, or two
    that add up to the value, and their dot products are multiplied by `dot_scale`. `norms` holds each |x|².
    """

    is_rbf: bool
    gamma: float
    coef0: float = 0.0
    degree: int = 1
    dot_scale: float = 1.0
