"""An expression model's y, groups and class weights, joined to the samples and coded as numbers."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from torchsvm.evaluation.samples import in_order, sample_names
from torchsvm.evaluation.unlabelled import labelled_rows
from torchsvm.features.names import listed
from torchsvm.search.trial import n_rows, rows_of


def with_labels(X: Any, y: Any, others: dict[str, Any], notes: list[str]) -> tuple[Any, Any, dict[str, Any]]:
    """X, y and some other columns by name, all in X's order, without the samples whose y is missing."""
    names = sample_names(X, n_rows(X))
    y = in_order(y, "y", X, names)
    others = {name: in_order(column, name, X, names) for name, column in others.items()}
    kept = labelled_rows(y, names, notes)
    if kept is None:
        return X, y, others
    X = rows_of(X, kept)
    y = rows_of(y, kept)
    if getattr(y, "dtype", None) == np.dtype(object):  # Numbers that were only objects because of a None.
        y = pd.Series(np.ravel(y)).infer_objects().to_numpy()
    return X, y, {name: rows_of(column, kept) for name, column in others.items()}


def coded_weights(class_weight: Any, classes: NDArray) -> Any:
    """A dict of weights by the classes' numbers, with 1 for a class that it leaves out. Anything else as it is."""
    if not isinstance(class_weight, dict):
        return class_weight
    names = classes.tolist()
    unknown = [name for name in class_weight if name not in names]
    if unknown and not all(name in class_weight for name in names):  # As in scikit-learn, for a fold may lack a class.
        raise ValueError(f"class_weight names {listed(unknown)}, but the classes are {listed(names, 30)}.")
    weights = np.array([class_weight.get(name, 1) for name in names], float)
    if not np.all((weights > 0) & np.isfinite(weights)):
        raise ValueError(f"class_weight={class_weight!r} must hold finite weights above 0. To ignore a class, drop it.")
    return dict(enumerate(weights.tolist()))
