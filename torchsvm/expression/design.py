"""Which of an AnnData's samples take part in a study, and under which labels."""

from typing import Any

import numpy as np
import pandas as pd

from torchsvm.estimators.base.targets import is_categorical
from torchsvm.evaluation.unlabelled import labelled_rows
from torchsvm.features.backed import subset
from torchsvm.features.names import listed

_MOST_CLASSES_LISTED = 30


def matching(data: Any, column: str, value: str, notes: list[str]) -> Any:
    """The samples that have this value, in any letter case."""
    values = data.obs[column]
    if values.dtype.kind in "iuf":
        is_wanted = values == pd.to_numeric(value, errors="coerce")
    else:
        is_wanted = values.astype(str).str.casefold() == value.casefold()
    if not is_wanted.any():
        present = listed(values.dropna().unique(), 10)
        raise ValueError(f"No sample has {column}={value}. The values there are {present}.")
    notes.append(f"Kept the {is_wanted.sum():,} samples with {column}={value}.")
    return subset(data, is_wanted.to_numpy())


def labelled(data: Any, target: str, notes: list[str]) -> Any:
    """The samples that have a label. Labels that differ only in letter case become the commonest spelling."""
    kept = labelled_rows(data.obs[target], data.obs_names, notes, target)
    if kept is not None:
        data = subset(data, kept)
    labels = pd.Series(data.obs[target].tolist(), data.obs_names)
    if labels.dtype.kind == "f" and np.array_equal(labels, labels.round()) and labels.abs().max() < 2**53:
        labels = labels.astype(int)
    if labels.dtype.kind not in "biuf":
        labels = _in_one_spelling(labels, target, notes)
    if is_categorical(data.obs[target]):
        data.obs[target] = labels.astype("category")
    else:
        data.obs[target] = labels
    sizes = labels.value_counts()
    if len(sizes) <= _MOST_CLASSES_LISTED and labels.dtype.kind != "f":
        contents = ", ".join(f"{name} {size:,}" for name, size in sizes.sort_index().items())
    else:
        contents = f"{len(sizes):,} different values"
    notes.append(f"The target is {target!r}: {contents}.")
    return data


def _in_one_spelling(labels: pd.Series, target: str, notes: list[str]) -> pd.Series:
    spellings = pd.Series(labels.value_counts().index)  # The commonest first.
    is_number = pd.to_numeric(spellings, errors="coerce").notna()
    if is_number.sum() > 10 and not is_number.all():
        raise ValueError(f"{target!r} holds numbers, but also {listed(spellings[~is_number])}. Mend or empty those.")
    folded = spellings.str.casefold()
    merged = spellings[folded.duplicated()]
    if len(merged):
        notes.append(f"Took {listed(merged)} as other spellings of the same classes.")
    commonest = spellings.groupby(folded).transform("first")
    return labels.map(dict(zip(spellings, commonest, strict=True)))
