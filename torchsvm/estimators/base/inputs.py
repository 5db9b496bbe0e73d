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
    """Wrap X, and record its columns on the estimator or, without `reset`, hold it to those recorded."""
    if isinstance(X, WithTeam):
        return replace(read_samples(estimator, X.X, numeric=numeric, reset=reset), team=X.team)
    if is_anndata(X):
        names = X.var_names
    else:
        names = getattr(X, "columns", None)
    if names is not None:  # First, because wrong names say more than whatever else they lead to.
        if reset or not np.array_equal(np.asarray(names, object), getattr(estimator, "feature_names_in_", ())):
            validate_data(estimator, X.var.iloc[:, :0].T if is_anndata(X) else X, reset=reset, skip_check_array=True)
        return Samples.of(X, numeric=numeric)
    samples = Samples.of(X, numeric=numeric)
    if len(getattr(samples.data, "shape", ())) == 2:
        if numeric and not reset and samples.width != getattr(estimator, "n_features_in_", None):
            _ = samples.features  # As in scikit-learn, a NaN is reported first.
        validate_data(estimator, samples.data, reset=reset, skip_check_array=True)
    elif reset:
        for name in ("n_features_in_", "feature_names_in_"):
            vars(estimator).pop(name, None)
    return samples


def scoring_device(requested: DeviceLike, samples: Samples, work: float) -> torch.device:
    """Where to score. A model outlives the machine that it was fitted on, so here an absent device is no error."""
    requested = requested if is_present(requested) else "auto"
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
    return (samples.take(kept) if len(kept) < len(samples) else samples), kept, weights[kept]


def read_weights(sample_weight: Any, n_samples: int) -> NDArray[np.float64]:
    if sample_weight is None:
        return np.ones(n_samples)
    weights = to_numpy(sample_weight)
    if np.isscalar(weights):
        weights = np.full(n_samples, weights)
    else:
        weights = weights
    weights = check_array(weights, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (n_samples,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_samples} samples.")
    if not (weights > 0).any():
        raise ValueError("Invalid input - all samples have zero or negative weights.")
    return weights


def read_target(estimator: BaseEstimator, y: Any, n_samples: int) -> NDArray:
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
        for row in np.flatnonzero(is_missing)[:1]:
            raise ValueError(f"Input y contains NaN, infinity or a missing value at row {row}, counting from 0.")
    return target


def read_numbers(estimator: BaseEstimator, y: Any, n_samples: int, *, may_be_many: bool = False) -> NDArray[np.float64]:
    """A regression's target: (samples,) or, if it `may_be_many` and has two axes, (samples, targets)."""
    if may_be_many and y is not None and (table := np.asarray(to_numpy(y))).ndim == 2:
        return np.stack([read_numbers(estimator, column, n_samples) for column in table.T], 1)
    return check_array(read_target(estimator, y, n_samples), ensure_2d=False, dtype=np.float64, input_name="y")


def balanced_weights(totals: Any) -> Any:
    """The weights that even out classes of these sizes, along the last axis of an array or a tensor."""
    n_present = (totals > 0).sum(-1, keepdims=True)
    return totals.sum(-1, keepdims=True) / (n_present * (totals + (totals == 0)))


def read_labelled(
    estimator: Any, samples: Samples, y: Any, sample_weight: Any, *, balance_by_weight: bool = False
) -> Labelled:
    """A sample with no weight is left out as if it had never been there, and so is a class that has only those.

    `class_weight="balanced"` evens out the classes' sizes or, as scikit-learn's linear models do, their total weights.
    """
    target = read_target(estimator, y, len(samples))
    if target.dtype.kind not in "biuUS":  # Those are classes, whatever their values.
        check_classification_targets(target)
    weights = read_weights(sample_weight, len(samples))
    all_classes, labels = np.unique(target, return_inverse=True)
    if getattr(estimator, "class_weight", None) is None:
        class_weight = np.ones(len(all_classes))
    elif estimator.class_weight == "balanced":
        totals = np.bincount(labels, np.maximum(weights, 0) if balance_by_weight else weights > 0)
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
        raise ValueError(
            "Invalid input - all samples with positive weights belong to the same class. A classifier needs two"
            + (", and so the specified nu is infeasible." if hasattr(estimator, "nu") else ".")
        )
    if len(kept) < len(samples):
        samples = samples.take(kept)
    else:
        samples = samples
    return Labelled(replace(samples, labels=labels), all_classes[present], labels, class_weight[present], weights[kept])


def _is_missing(value: Any) -> bool:
    """None, NaN, or pandas' NA, whose comparisons give NA again."""
    return value is None or not isinstance(same := value == value, bool | np.bool_) or not same
