"""Finds a model's genes among those of new samples."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from torchsvm.features.names import ensembl_prefix, gene_key, listed, positions

LEAST_SHARED = 0.3


def match_genes(wanted: Sequence[str], namings: list[pd.Index], is_used: NDArray[np.bool_]) -> NDArray[np.int64]:
    """The column of each wanted gene, or -1, under whichever of the columns' namings fits best."""
    own = pd.Index(wanted)
    columns = max((_columns(own, naming) for naming in namings), key=lambda found: np.sum(found >= 0))
    if np.mean(columns[is_used] >= 0) < LEAST_SHARED:
        raise ValueError(
            f"Only {np.sum(columns[is_used] >= 0):,} of the model's {is_used.sum():,} genes are in the data, and it "
            f"needs {LEAST_SHARED:.0%}. {_likely_cause(own, namings[0])} The model has {listed(own, 3)}; the data "
            f"has {listed(namings[0], 3)}."
        )
    return columns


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
    if _looks_murine(names) == _looks_murine(wanted):
        return loose
    # Between species, letter case is what tells the genes apart, unless the data is the model's own in capitals.
    is_capitalised = _looks_murine(wanted) and np.mean(loose >= 0) > 0.95
    return loose if is_capitalised else exact


def _looks_murine(names: pd.Index) -> bool:
    """Mouse and rat symbols are written as Actb, and human ones as ACTB."""
    return bool(np.mean(names.str.fullmatch(r"[A-Z][a-z][a-z0-9.-]*")) > 0.5)


def _likely_cause(wanted: pd.Index, names: pd.Index) -> str:
    kinds = [pd.Series(side.map(ensembl_prefix)).mode()[0] for side in (wanted, names)]
    if names.isin(wanted).mean() > 0.5:
        return "The data seems to be cut down to a few genes: give all that were measured, or train on those few."
    if bool(kinds[0]) != bool(kinds[1]):
        return f"The {'model' if kinds[0] else 'data'} uses Ensembl ids, and the other does not: convert them."
    if kinds[0] != kinds[1] or _looks_murine(wanted) != _looks_murine(names):
        return "The names seem to be of another species: map the genes to their orthologues."
    return "It may be from another platform, use another kind of id, or be the wrong way round."
