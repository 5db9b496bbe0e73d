"""How an estimator's fits can share work in a search."""

from enum import Enum, auto
from typing import Any


class Sharing(Enum):
    """A class declares one as `_sharing`. With any of them, pipelines that end in it share their first steps."""

    DUALS = auto()  # A `KernelSVM`: all its duals on one kernel are solved as one batch.
    PATH = auto()  # A `LinearModel`: fits that differ only in C go in order, on data that was narrowed once.
    MATRIX = auto()  # A `KernelEstimator` that can be fitted to a precomputed matrix in place of its samples.
    TARGETS = auto()  # A `MultiOutput` model: if it wraps a `KernelSVM`, the duals of all its targets join the batch.
    FIRST_STEPS_ONLY = auto()


def sharing_of(estimator: Any) -> Sharing | None:
    """What the estimator's very class declares. A subclass does not inherit it, since it may fit in a way of its
    own."""
    return vars(type(estimator)).get("_sharing")
