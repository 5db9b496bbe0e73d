"""Checks what users pass to `fit` and `predict`."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from torchsvm.features import Samples, is_anndata, to_numpy
from torchsvm.features.sharded import WithTeam
from torchsvm.runtime import DeviceLike, choose_device, is_present


class Labelled(NamedTuple):
    """The samples that have any weight, with their labels as positions in `classes`."""

    samples: Samples
    classes: NDArray
    labels: NDArray[np.int64]
    class_weight: NDArray[np.float64]  # (classes,)
    weights: NDArray[np.float64]  # Each sample's own weight times its class's.


def read_samples(estimator: BaseEstimator, X: Any, *, numeric: bool, reset: bool) -> Samples:
    """Wrap X as `Samples`. With `reset` its columns are recorded on the estimator, and otherwise checked against it."""
    if isinstance(X, WithTeam):
        return replace(read_samples(estimator, X.X, numeric=numeric, reset=reset), team=X.team)
    if is_anndata(X):
        names = X.var_names
    else:
        names = getattr(X, "columns", None)
    if names is not None:  # Names are checked first, because that error says more than any that they would cause.
        _check_names(estimator, X, names, reset=reset)
        return Samples.of(X, numeric=numeric)
    samples = Samples.of(X, numeric=numeric)
    is_matrix = len(getattr(samples.data, "shape", ())) == 2
    if is_matrix:
        if numeric and not reset and samples.width != getattr(estimator, "n_features_in_", None):
            _ = samples.features  # As in scikit-learn, a NaN is reported before a wrong width.
        validate_data(estimator, samples.data, reset=reset, skip_check_array=True)
    elif reset:
        for name in ("n_features_in_", "feature_names_in_"):
            vars(estimator).pop(name, None)
    return samples


def _check_names(estimator: BaseEstimator, X: Any, names: Any, *, reset: bool) -> None:
    """Have scikit-learn record or check the column names of a DataFrame or an AnnData."""
    if not reset and np.array_equal(np.asarray(names, object), getattr(estimator, "feature_names_in_", ())):
        return
    if is_anndata(X):
        table = X.var.iloc[:, :0].T  # A DataFrame with no rows, and the genes as its columns.
    else:
        table = X
    validate_data(estimator, table, reset=reset, skip_check_array=True)


def scoring_device(requested: DeviceLike, samples: Samples, work: float) -> torch.device:
    """Where to score. A model outlives the machine that it was fitted on, so here an absent device is no error."""
    if not is_present(requested):
        requested = "auto"
    return choose_device(requested, work=work, data_device=samples.device)


def keep_parameters(estimator: BaseEstimator, arguments: dict[str, Any]) -> None:
    """Set each of `__init__`'s arguments, given as its `locals()`, as the attribute of the same name."""
    for name, value in arguments.items():
        if name not in ("self", "__class__"):
            setattr(estimator, name, value)


def read_weighted(samples: Samples, sample_weight: Any) -> tuple[Samples, NDArray[np.int64], NDArray[np.float64]]:
    """The samples that have any weight, their positions, and their weights."""
    weights = read_weights(sample_weight, len(samples))
    kept = np.flatnonzero(weights > 0)
    if len(kept) < len(samples):
        samples = samples.take(kept)
    return samples, kept, weights[kept]


def read_weights(sample_weight: Any, n_samples: int) -> NDArray[np.float64]:
    """(samples,): the checked weights, from None, one number, or one for each sample. Some may be 0 or negative."""
    if sample_weight is None:
        return np.ones(n_samples)
    weights = to_numpy(sample_weight)
    if np.isscalar(weights):
        weights = np.full(n_samples, weights)
    weights = check_array(weights, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (n_samples,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_samples} samples.")
    if not (weights > 0).any():
        raise ValueError("Invalid input - all samples have zero or negative weights.")
    return weights


def read_target(estimator: BaseEstimator, y: Any, n_samples: int) -> NDArray:
    """(samples,): y as an array of its own type, checked for its length and for missing values."""
    if y is None:
        raise ValueError(f"{type(estimator).__name__} requires y to be passed, but the target y is None.")
    target = column_or_1d(to_numpy(y), warn=True)
    if len(target) != n_samples:
        raise ValueError(
            f"Found input variables with inconsistent numbers of samples: X has {n_samples}, but y has {len(target)}."
        )
    if target.dtype.kind in "fO":
        if target.dtype.kind == "f":
            is_missing = ~np.isfinite(target)
        else:
            is_missing = [_is_missing(value) for value in target]
        if np.any(is_missing):
            row = np.flatnonzero(is_missing)[0]
            raise ValueError(f"Input y contains NaN, infinity or a missing value at row {row}, counting from 0.")
    return target


def read_numbers(estimator: BaseEstimator, y: Any, n_samples: int, *, may_be_many: bool = False) -> NDArray[np.float64]:
    """A regression's target: (samples,) or, if it `may_be_many` and has two axes, (samples, targets)."""
    if may_be_many and y is not None:
        table = np.asarray(to_numpy(y))
        if table.ndim == 2:
            return np.stack([read_numbers(estimator, column, n_samples) for column in table.T], 1)
    return check_array(read_target(estimator, y, n_samples), ensure_2d=False, dtype=np.float64, input_name="y")


def balanced_weights(totals: Any) -> Any:
    """The weights that even out classes of these sizes, along the last axis of an array or a tensor."""
    n_present = (totals > 0).sum(-1, keepdims=True)
    nonzero_totals = totals + (totals == 0)  # An absent class counts as 1, so that nothing is divided by 0.
    return totals.sum(-1, keepdims=True) / (n_present * nonzero_totals)


def read_labelled(
    estimator: Any, samples: Samples, y: Any, sample_weight: Any, *, balance_by_weight: bool = False
) -> Labelled:
    """Check a classifier's y and weights, and apply its `class_weight`.

    A sample with no weight is left out as if it had never been there, and so is a class that has only those.
    `class_weight="balanced"` evens out the classes' sizes or, with `balance_by_weight`, their total weights, as
    scikit-learn's linear models do.
    """
    target = read_target(estimator, y, len(samples))
    if target.dtype.kind not in "biuUS":  # Those are classes, whatever their values.
        check_classification_targets(target)
    weights = read_weights(sample_weight, len(samples))
    all_classes, labels = np.unique(target, return_inverse=True)
    if getattr(estimator, "class_weight", None) is None:
        class_weight = np.ones(len(all_classes))
    elif estimator.class_weight == "balanced":
        if balance_by_weight:
            totals = np.bincount(labels, np.maximum(weights, 0))
        else:
            totals = np.bincount(labels, weights > 0)
        class_weight = balanced_weights(totals)
    else:
        class_weight = compute_class_weight(estimator.class_weight, classes=all_classes, y=target)
    if not np.all((class_weight >= 0) & np.isfinite(class_weight)):
        raise ValueError(f"class_weight={estimator.class_weight!r} must hold finite weights of at least 0.")

    weights = weights * class_weight[labels]
    kept = np.flatnonzero(weights > 0)
    present, labels = np.unique(labels[kept], return_inverse=True)
    if len(all_classes) < 2:
        raise ValueError(f"y has only one class, {all_classes.tolist()[0]!r}. A classifier needs at least two.")
    if len(present) < 2:
        message = "Invalid input - all samples with positive weights belong to the same class. A classifier needs two"
        if hasattr(estimator, "nu"):
            message += ", and so the specified nu is infeasible"
        raise ValueError(f"{message}.")
    if len(kept) < len(samples):
        samples = samples.take(kept)
    return Labelled(replace(samples, labels=labels), all_classes[present], labels, class_weight[present], weights[kept])


def _is_missing(value: Any) -> bool:
    """None, NaN, or pandas' NA, whose comparisons give NA again."""
    if value is None:
        return True
    equals_itself = value == value
    return not (isinstance(equals_itself, bool | np.bool_) and equals_itself)
