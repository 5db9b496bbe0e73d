"""Finds a model's genes among those of new samples."""

from collections.abc import Callable, Iterable
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from torchsvm.features.names import ensembl_prefix, gene_key, listed, positions

LEAST_SHARED = 0.3
_MOST_NAMED = 10
_LONGEST_NAME = 30  # Characters, on average. A longer text is a description.


def match_genes(wanted: list[pd.Index], namings: list[pd.Index], is_used: NDArray[np.bool_]) -> NDArray[np.int64]:
    """The column of each of a model's genes, or -1. Each side has its usual naming first, and then any others."""
    columns = _best_columns(wanted, namings)
    n_found = np.sum(columns[is_used] >= 0)
    if n_found < LEAST_SHARED * is_used.sum():
        raise ValueError(
            f"Only {n_found:,} of the model's {is_used.sum():,} genes are in the data, and it needs "
            f"{LEAST_SHARED:.0%}. {_likely_cause(wanted[0], namings[0])} The model has {listed(wanted[0], 3)}; the "
            f"data has {listed(namings[0], 3)}."
        )
    return columns


def columns_named(genes: pd.Index, namings: list[pd.Index], notes: list[str]) -> NDArray[np.int64]:
    """The positions, in order, of the training genes that are in a user's list, under any one of their namings."""
    if not namings:
        raise ValueError("genes= chooses genes by name, and X has no names. Give a DataFrame or an AnnData.")
    columns = _best_columns([genes], namings)
    kept = np.unique(columns[columns >= 0])
    if not len(kept):
        raise ValueError(f"None of the genes to train on, {listed(genes, 3)}, is among X's: {listed(namings[0], 3)}.")
    note = f"Training on {len(kept):,} of the {len(namings[0]):,} genes, as asked."
    absent = genes[columns < 0]
    if 0 < len(absent) <= _MOST_NAMED:  # A whole data set's would be too many to be of interest.
        note += f" The data lacks {listed(absent, _MOST_NAMED)}."
    elif len(absent):
        note += f" The data lacks the other {len(absent):,} names."
    notes.append(note)
    return kept


def as_naming(names: Iterable[Any]) -> pd.Index:
    return pd.Index([str(name) for name in names], dtype=object)


def is_worth_keeping(naming: pd.Index) -> bool:
    """Whether a column of `.var` names the genes. Chromosomes, descriptions and row numbers do not."""
    is_distinct = naming.nunique() > len(naming) / 2
    return is_distinct and np.mean(naming.str.len()) <= _LONGEST_NAME and np.mean(naming.str.isdecimal()) < 0.5


def _best_columns(wanted: list[pd.Index], namings: list[pd.Index]) -> NDArray[np.int64]:
    """Under whichever two namings have the most genes in common."""
    best = np.full(len(wanted[0]), -1)
    for wanted_names, names in product(wanted, namings):
        columns = _columns(wanted_names, names)
        columns[wanted_names.duplicated(keep=False)] = -1  # Two ids with one symbol cannot be told apart by it.
        if np.sum(columns >= 0) > np.sum(best >= 0):
            best = columns
        if np.all(best >= 0):
            break
    return best


def _columns(wanted: pd.Index, names: pd.Index) -> NDArray[np.int64]:
    """Letter case and an Ensembl id's version are overlooked where that confuses no two genes."""
    is_repeated = np.append(names.duplicated(keep=False), True)  # The last is for -1.

    def found(key: Callable[[str], str] | None) -> NDArray[np.int64]:
        columns = positions(wanted, names, key)
        return np.where(is_repeated[columns], -1, columns)

    exact = found(None)
    if exact.min() >= 0:
        return exact
    loose = found(gene_key)
    if np.array_equal(loose, exact) or _looks_murine(names) == _looks_murine(wanted):
        return loose
    # Between species, letter case is what tells the genes apart, unless the data is the model's own in capitals.
    if _looks_murine(wanted) and np.mean(loose >= 0) > 0.95:
        return loose
    return exact


def _looks_murine(names: pd.Index) -> bool:
    """Mouse and rat symbols are written as Actb, and human ones as ACTB."""
    return bool(np.mean(names.str.fullmatch(r"[A-Z][a-z][a-z0-9.-]*")) > 0.5)


def _likely_cause(wanted: pd.Index, names: pd.Index) -> str:
    train_on_shared = "train on the shared genes alone, with --genes FILE (in Python, genes=)"
    if names.isin(wanted).mean() > 0.5:
        return f"The data seems to be cut down to a few genes: give all that were measured, or {train_on_shared}."
    models_prefix = pd.Series(wanted.map(ensembl_prefix)).mode()[0]
    datas_prefix = pd.Series(names.map(ensembl_prefix)).mode()[0]
    if bool(models_prefix) != bool(datas_prefix):
        return f"The {'model' if models_prefix else 'data'} uses Ensembl ids, and the other does not: convert them."
    if models_prefix != datas_prefix or _looks_murine(wanted) != _looks_murine(names):
        return "The names seem to be of another species: map the genes to their orthologues."
    return (
        "It may use another kind of id, or be the wrong way round. If it is from another platform, "
        f"{train_on_shared}, and predict with --adjust."
    )
