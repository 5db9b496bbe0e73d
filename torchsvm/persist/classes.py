"""Takes an object apart into its parameters and its state, and builds it again through its constructor."""

import importlib
import inspect
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn import model_selection
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectKBest, f_classif, f_regression
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, StandardScaler

from torchsvm.runtime import registry

FUNCTIONS = {function.__name__: function for function in (f_classif, f_regression)}

# scikit-learn's classes cannot declare their own state.
_SCIKIT_LEARN_STATE: dict[type, tuple[str, ...]] = {
    Pipeline: (),
    SelectKBest: ("scores_", "pvalues_"),
    StandardScaler: ("mean_", "var_", "scale_", "n_samples_seen_"),
    MinMaxScaler: ("min_", "scale_", "data_min_", "data_max_", "data_range_", "n_samples_seen_"),
    MaxAbsScaler: ("scale_", "max_abs_", "n_samples_seen_"),
    model_selection.KFold: (),
    model_selection.StratifiedKFold: (),
    model_selection.GroupKFold: (),
    model_selection.StratifiedGroupKFold: (),
    model_selection.ShuffleSplit: (),
    model_selection.StratifiedShuffleSplit: (),
    model_selection.GroupShuffleSplit: (),
    model_selection.LeaveOneOut: (),
    model_selection.LeaveOneGroupOut: (),
}
_SCIKIT_LEARN_CLASSES = {kind.__name__: kind for kind in _SCIKIT_LEARN_STATE}
_STATE_OF_ANY_ESTIMATOR = ("n_features_in_", "feature_names_in_", "_sklearn_output_config")
_ALWAYS_FINITE = ("biases", "coefficients", "weights", "coef_", "intercept_", "slopes", "offsets", "whitening")


class UnknownPart(LookupError):
    """A class, a parameter or an attribute that a file names, and that this program lacks."""


class Parts(NamedTuple):
    """An object as a file holds it: its class's saved name, its constructor's parameters, and its declared state."""

    name: str
    parameters: dict[str, Any]
    state: dict[str, Any]


def name_of(kind: type) -> str | None:
    """The class's name in a model file, or None if a file cannot hold it."""
    if kind in _SCIKIT_LEARN_STATE:
        return kind.__name__
    return registry.saved_name(kind)


def class_named(name: str) -> type:
    kind = _SCIKIT_LEARN_CLASSES.get(name) or registry.class_named(name)
    if kind is None:
        _define_own_classes()
        kind = registry.class_named(name)
    if kind is None:
        raise UnknownPart(f"the class {name[:60]!r}")
    return kind


@cache
def parameter_names(kind: type) -> tuple[str, ...]:
    """The constructor's parameters, less any that the class lists in `_not_saved`."""
    left_out = getattr(kind, "_not_saved", ())
    return tuple(name for name in inspect.signature(kind).parameters if name not in left_out)


def state_names(kind: type) -> tuple[str, ...]:
    """The attributes, beyond its parameters, that a file may hold for this class."""
    if kind in _SCIKIT_LEARN_STATE:
        declared = _SCIKIT_LEARN_STATE[kind]
    else:
        declared = registry.saved_state(kind)
    if issubclass(kind, BaseEstimator):
        return (*_STATE_OF_ANY_ESTIMATOR, *declared)
    return declared


def state_of(value: Any) -> dict[str, Any]:
    return {name: vars(value)[name] for name in state_names(type(value)) if name in vars(value)}


def taken_apart(value: Any, name: str) -> Parts:
    """The object's parts. One of a user's class is refused if it has attributes that they would not bring back."""
    kind: Any = type(value)
    parameters = {parameter: getattr(value, parameter) for parameter in parameter_names(kind)}
    state = state_of(value)
    if not kind.__module__.startswith(("torchsvm.", "sklearn.")):  # The tests hold ours to this.
        _require_declared(value, vars(kind(**parameters)) | state)
    return Parts(name, parameters, state)


def built(parts: Parts) -> Any:
    """The object, from its parts. A parameter that the file lacks, because it was added since, gets its default."""
    kind = class_named(parts.name)
    parameters = parts.parameters
    if kind in _SCIKIT_LEARN_STATE:  # Its parameters change between releases, and the fitted state is what counts.
        parameters = {name: value for name, value in parameters.items() if name in parameter_names(kind)}
    unknown = (parameters.keys() - parameter_names(kind)) | (parts.state.keys() - state_names(kind))
    if unknown:
        raise UnknownPart(f"{min(unknown)[:60]!r} in a {parts.name}")
    _require_finite(parts.name, parameters | parts.state)

    value = kind(**parameters)
    for name, state in parts.state.items():
        setattr(value, name, state)
    if hasattr(value, "_restore"):
        value._restore()
    return value


def _require_declared(value: Any, kept: dict[str, Any]) -> None:
    lost = vars(value).keys() - kept.keys()
    if lost:
        raise ValueError(
            f"This {type(value).__name__} has the attribute {min(lost)!r}, which a model file would lose. "
            "List it in the class's `_saved_state`."
        )


def _require_finite(class_name: str, fields: dict[str, Any]) -> None:
    """Refuse weights that hold NaN or infinity. A checksum shows that a file is undamaged, and not who wrote it."""
    for name in fields.keys() & _ALWAYS_FINITE:
        values = fields[name]
        if sparse.issparse(values):
            values = values.data
        if isinstance(values, np.ndarray) and not np.isfinite(values).all():
            raise ValueError(f"{class_name}.{name} is not finite")


@cache
def _define_own_classes() -> None:
    """Import every class that the package exports, which registers its name. The package itself imports lazily."""
    package = importlib.import_module("torchsvm")
    for name in package.__all__:
        if name[0].isupper() or name == "kernels":
            getattr(package, name)
