"""Brings new samples to the form that the training samples had, where that is exact, and else says what is wrong."""

import warnings
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchsvm.expression.logged_counts import BASES, HIGHEST_LOG, unit_of, unlogged
from torchsvm.expression.matrices import entries, known_entries, row_counts, row_sums, some_rows, with_entries
from torchsvm.expression.scales import Scale, mean_sizes, negative_shares

WAY_FORWARD = (
    "Use --adjust (in Python, model.adjusted_to(X)), which matches each gene's mean and spread to the training "
    "samples', and add --priors if the classes' shares differ from theirs. --no-check-scale (check_scale=False) "
    "predicts anyway."
)
_LOOKED_AT = 200_000  # Entries.
_LEAST_GENES = 20  # For a sample's signs, or the genes' means, to tell anything.
_LEVELS_APART = {"log": (2.0, 2.0), "intensities": (10.0, 30.0)}  # How far below and above training's a sample may lie.
_BASE_RATIOS = [first / second for first in BASES for second in BASES if first != second]


Conversion = Callable[[Any], Any]


def conversion(values: Any, all_genes: Any, scale: Scale, means: NDArray[np.float64] | None) -> Conversion | None:
    """What brings any run of `values` to the form of the training samples. None if they have it, or nothing does.

    `all_genes` has the same samples with the genes that the model lacks too, since a total is over all of them.
    `means` are those of the same genes in training, if they are known.
    """
    if scale.kind not in ("counts", "log"):
        return None
    rows = some_rows(values, _LOOKED_AT)
    some_values = known_entries(rows)
    if scale.depth and len(some_values) and some_values.min() >= 0:
        unit: float | None = 0.0
        if some_values.max() <= HIGHEST_LOG and not np.array_equal(some_values, some_values.round()):
            unit = unit_of(all_genes)
        if unit == scale.unit:
            return None
        if unit is not None:
            found = f"counts logged in base {BASES[unit]}" if unit else "counts"
            message = f"These are {found}, and the model was trained on {scale.name}. They are converted."
            warnings.warn(message, stacklevel=2)
            return partial(_in_unit, unit=unit, new_unit=scale.unit)
    if scale.kind == "log" and means is not None and (ratio := _base_ratio(rows, means)):
        warnings.warn(
            f"The values are {ratio:.3g} times the training samples', as logarithms in another base are. They are "
            "converted to the model's base.",
            stacklevel=2,
        )
        return lambda part: part / ratio
    return None


def misfits(parts: Iterable[Any], scale: Scale) -> NDArray[np.bool_]:
    """Which samples, in these runs of them, are on another scale than the training samples. Most is an error."""
    by_part = [_symptoms(part, scale) for part in parts]
    is_misfit = np.zeros(sum(len(symptoms[0][0]) for symptoms in by_part), bool)
    for same_symptom in zip(*by_part, strict=True):
        is_off = np.concatenate([flags for flags, _ in same_symptom])
        _, cause = same_symptom[0]
        if is_off.mean() > 0.5:
            raise ValueError(
                f"The model was trained on {scale.name}, but {is_off.sum():,} of these {len(is_off):,} samples are on "
                f"another scale: {cause}. Give values as they were in training, since the model does its own "
                f"transform. If that cannot be done, this is a shifted cohort. {WAY_FORWARD}"
            )
        is_misfit |= is_off
    return is_misfit


def _in_unit(values: Any, unit: float, new_unit: float) -> Any:
    """Counts that are logged in one unit, or not at all, in another. The model's transform then sets their depth."""
    if not unit:
        return with_entries(values, np.log1p(np.maximum(entries(values), 0), dtype=float) / new_unit)
    if new_unit:
        return values * (unit / new_unit)
    return unlogged(values.astype(float), unit)


def _base_ratio(rows: Any, means: NDArray[np.float64]) -> float | None:
    """The ratio of two bases' units, if the genes' means are that multiple of training's, and no mere offset."""
    if len(means) < _LEAST_GENES or means.min() < 0 or not np.ptp(means):
        return None
    new_means = row_sums(rows.T) / rows.shape[0]
    centred = means - means.mean()
    slope = new_means @ centred / (centred @ centred)
    for ratio in _BASE_RATIOS:
        if abs(new_means.sum() / means.sum() / ratio - 1) < 0.04 and abs(slope / ratio - 1) < 0.08:
            return ratio
    return None


def _symptoms(X: Any, scale: Scale) -> list[tuple[NDArray[np.bool_], str]]:
    """The samples that show each sign of another scale, with its cause. The more telling signs come first."""
    logged = "they seem to have been logged, or logged again"
    negative = negative_shares(X)
    is_centred = (negative > 0.1) & (not scale.has_negatives)
    centred = "many values are negative, as z-scores and log ratios are"
    if scale.kind == "counts":
        is_logged = ~_is_whole(X)
        if is_logged.any():
            is_logged &= row_counts(X, entries(X) > HIGHEST_LOG) == 0
        if is_logged.any():  # Counts that were scaled to a small total look the same, but are still multiples of one.
            is_logged[is_logged] = not _are_multiples(X[is_logged])
        return [(is_centred, centred), (is_logged, f"{logged}, in a way that cannot be undone exactly")]

    sizes = mean_sizes(X)
    below, above = _LEVELS_APART[scale.kind]
    is_low = (sizes > 0) & (sizes < scale.levels[0] / below)
    is_high = sizes > scale.levels[1] * above
    if scale.kind == "intensities":
        return [(is_centred | is_low, logged), (is_high, "they are far larger")]

    is_raw = is_high & (row_counts(X, entries(X) > HIGHEST_LOG) > 0)
    if not scale.is_whole and (is_whole := _is_whole(X)).any():
        is_raw |= is_whole & (row_counts(X, entries(X) > 1) > 0)
    is_uncentred = (negative == 0) & (sizes > 0) & (scale.is_centred and X.shape[1] >= _LEAST_GENES)
    symptoms = [
        (is_raw, "they seem to not have been logged"),
        (is_centred & (negative > 0.25), centred),
        (is_uncentred, "no value is negative, so they are not centred, or not logged"),
    ]
    if scale.unit:  # Logged counts are smaller or larger at another depth, which the transform undoes.
        return symptoms
    return [*symptoms, (is_low, f"{logged}, or at a smaller depth"), (is_high, "they are far larger")]


def _is_whole(X: Any) -> NDArray[np.bool_]:
    return row_counts(X, entries(X) > np.floor(entries(X))) == 0


def _are_multiples(X: Any) -> bool:
    """Whether the first sample's values are whole multiples of its least positive one."""
    values = known_entries(X[:1])
    values = values[values > 0]
    if not len(values):
        return False
    multiples = values / values.min()
    return bool(np.abs(multiples - multiples.round()).max() < 0.01)
