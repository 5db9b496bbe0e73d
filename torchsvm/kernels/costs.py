"""What it takes to work with a kernel on some samples."""

import math
from dataclasses import dataclass

A_PASS = 30  # The cost of one entry in a matrix-vector product, which is bound by reading the matrix.


@dataclass(frozen=True)
class Costs:
    """Times are in multiply-adds at the speed of a matrix product. A kernel with no `weights` has only entries."""

    entry: float  # One kernel value.
    product: float = math.inf  # K times one vector, through `weights` and `scores`.
    n_weights: float = math.inf  # How many numbers `weights` gives for one vector.

    def __add__(self, other: "Costs") -> "Costs":
        return Costs(self.entry + other.entry, self.product + other.product, self.n_weights + other.n_weights)

    def of_entries_only(self) -> "Costs":
        """The costs of a kernel that is made from this one, but cannot multiply through its feature space."""
        return Costs(self.entry)
