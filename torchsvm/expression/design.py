"""Which of an AnnData's samples take part in a study, and under which labels."""

from typing import Any

import numpy as np
import pandas as pd

from torchsvm.estimators.base.targets import is_categorical
from torchsvm.features.names import listed


def matching(data: Any, column: str, value: str, notes: list[str]) -> Any:
    """The samples that have this value, in any letter case."""
    own = data.obs[column]
    if own.dtype.kind in "iuf":
        is_wanted = own == pd.to_numeric(value, errors="coerce")
    else:
        is_wanted = own.astype(str).str.casefold() == value.casefold()
    if not is_wanted.any():
        raise ValueError(f"No sample has {column}={value}. The values there are {listed(own.dropna().unique(), 10)}.")
    notes.append(f"Kept the {is_wanted.sum():,} samples with {column}={value}.")
    return data[is_wanted.to_numpy()].copy()


def labelled(data: Any, target: str, notes: list[str]) -> Any:
    """The samples that have a label. Labels that differ only in letter case become the commonest spelling."""
    if (is_missing := data.obs[target].isna().to_numpy()).all():
        raise ValueError(f"No sample has a value in {target!r}.")
    if is_missing.any():
        notes.append(f"Dropped {is_missing.sum():,} samples with no {target}: {listed(data.obs_names[is_missing])}.")
        data = data[~is_missing].copy()
    labels = pd.Series(data.obs[target].tolist(), data.obs_names)
    if labels.dtype.kind == "f" and np.array_equal(labels, labels.round()) and labels.abs().max() < 2**53:
        labels = labels.astype(int)
    if labels.dtype.kind not in "biuf":
        spellings = pd.Series(labels.value_counts().index)
        labels = labels.map(
            dict(zip(spellings, spellings.groupby(spellings.str.casefold()).transform("first"), strict=True))
        )
        if len(merged := spellings[spellings.str.casefold().duplicated()]):
            notes.append(f"Took {listed(merged)} as other spellings of the same classes.")
        is_number = pd.to_numeric(spellings, errors="coerce").notna()
        if is_number.sum() > 10 and not is_number.all():
            raise ValueError(
                f"{target!r} holds numbers, but also {listed(spellings[~is_number])}. Mend or empty those."
            )
    if is_categorical(data.obs[target]):
        data.obs[target] = labels.astype("category")
    else:
        data.obs[target] = labels
    sizes = labels.value_counts()
    is_short = len(sizes) <= 30 and labels.dtype.kind != "f"
    if is_short:
        what = ", ".join(f"{name} {size:,}" for name, size in sizes.sort_index().items())
    else:
        what = f"{len(sizes):,} different values"
    notes.append(f"The target is {target!r}: {what}.")
    return data
