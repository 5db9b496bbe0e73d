"""The one rule that tells classes from a numeric target, where the estimator does not say which it wants."""

from typing import Any

import numpy as np

from torchsvm.features import to_numpy

_MOST_CLASSES_AMONG_FEW_SAMPLES = 10
_MOST_CLASSES_UNLESS_COUNTED = 20


def is_categorical(y: Any) -> bool:
    """Whether y is a pandas categorical, which is how users say that numbers stand for classes."""
    return str(getattr(y, "dtype", "")) == "category"


def is_numeric_target(y: Any) -> bool:
    """Whether y holds quantities, such as ages, and not classes.

    Text, a categorical and any two values are classes, and numbers with fractions are quantities. Whole numbers are
    quantities if there are too many different ones. Those that count up from 0 or 1, as cell types' codes do, are
    allowed more.
    """
    if is_categorical(y):
        return False
    target = np.asarray(to_numpy(y))
    if target.dtype.kind not in "iuf":
        return False
    values = np.unique(target)
    if len(values) <= 2:
        return False
    if np.any(values != values.round()):
        return True
    most_classes = max(_MOST_CLASSES_AMONG_FEW_SAMPLES, 2 * len(target) ** 0.5)
    counts_up = -1 <= values[0] <= 1 and values[-1] <= 2 * len(values)  # A fold may lack some of the codes.
    if not counts_up:
        most_classes = min(most_classes, _MOST_CLASSES_UNLESS_COUNTED)
    return len(values) > most_classes
