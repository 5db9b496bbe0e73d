"""Finds samples that are in the data more than once. On both sides of a split, they would inflate every score."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from torchsvm.features import Samples, to_numpy
from torchsvm.features.names import listed
from torchsvm.runtime import CPU, own_settings, spans

_LEAST_WIDTH = 100  # In fewer dimensions, strangers too can be close, or equal.
_LEAST_NONZERO = 32  # Likewise for rows that are mostly zeros.
_LEAST_SEQUENCE = 20  # Letters. A table's column of shorter text holds categories.
_COLUMNS_COMPARED = 1000
_MANY = 1000  # Samples.
_ALWAYS_COMPARED = 2000  # Samples. More are compared in pairs only if that is cheap beside a fit.
_MOST_COPIES = 12  # A larger cluster is a kind of sample.
# A distance is 1 less the correlation. Two lanes of one library lie within 0.1, and two patients mostly beyond 0.3.
# Copies lie within a reach, and the next sample lies farther by at least the gap that goes with that.
_REACHES_AND_GAPS = ((0.13, 0.13), (0.35, 0.45))
_NOISY_COUNT = 10  # Differences between smaller counts are mostly sampling noise.
_COMPLEMENTS = str.maketrans("ACGT", "TGCA")
_NOT_DNA = str.maketrans("", "", "ACGTN")


@dataclass(frozen=True)
class Replicates:
    groups: NDArray[np.int64]  # (samples,): a number for each set of replicates, and for each sample that has none.
    kind: str  # What they are, in words.

    @classmethod
    def among(cls, X: Any, labels: NDArray[np.int64] | None) -> Self | None:
        """None if there are none. `labels` are the classes, counted from 0, if there are any."""
        samples = Samples.of(X, numeric=False)
        sequences = _sequences_in(samples.data)
        if sequences is not None:
            found = cls(same_sequences(sequences), "equal or reverse-complementary sequences")
        elif samples.width >= _LEAST_WIDTH and _holds_numbers(samples.data):
            found = cls(_copies(Samples.of(X, numeric=True), labels), "near copies of each other")
        else:
            return None
        if 1 < found.groups.max() + 1 < len(samples):
            return found
        return None

    def named(self, ids: pd.Index) -> list[list[Any]]:
        """The ids in each set."""
        rows = np.flatnonzero(np.bincount(self.groups)[self.groups] > 1)
        sets: dict[int, list[Any]] = {}
        for group, name in zip(self.groups[rows].tolist(), ids[rows].tolist(), strict=True):
            sets.setdefault(group, []).append(name)
        return list(sets.values())

    def described(self, ids: pd.Index) -> str:
        """A sentence that counts them, and names the first few."""
        sets = self.named(ids)
        examples = listed(" = ".join(map(str, names)) for names in sets)
        count = "one set" if len(sets) == 1 else f"{len(sets):,} sets"
        return f"{sum(map(len, sets)):,} samples are replicates, in {count} of {self.kind}: {examples}."

    def as_note(self, ids: pd.Index, *, is_prefit: bool) -> str:
        """What to say once their sets have become the groups."""
        treatment = "counts as one sample in the intervals" if is_prefit else "shares a fold"
        return f"{self.described(ids)} Each set {treatment}."

    def as_fault(self, ids: pd.Index) -> str:
        """What to say if the user's own folds part them."""
        return f"{self.described(ids)} Your groups or splits part them, which inflates scores."


def same_sequences(sequences: Sequence[str]) -> NDArray[np.int64]:
    """A number for each sequence, which it shares with its equals in any letter case and, in DNA, on either strand."""
    return pd.factorize(np.array(list(map(_canonical, sequences)), object))[0]


def _canonical(sequence: str) -> str:
    letters = sequence.upper()
    bases = letters.replace("U", "T")
    if bases.translate(_NOT_DNA):
        return letters
    return min(bases, bases.translate(_COMPLEMENTS)[::-1])


def _sequences_in(data: Any) -> list[str] | None:
    """The samples if they are strings, or a table's first column of long ones."""
    shape = getattr(data, "shape", (0,))
    if shape[1:] in ((), (1,)) and isinstance(data, list | tuple | np.ndarray | pd.Series | pd.DataFrame):
        values = np.asarray(data, object).ravel().tolist()
        if all(isinstance(value, str) for value in values):
            return values
    elif isinstance(data, pd.DataFrame) and not _holds_numbers(data):
        for _, column in data.select_dtypes(exclude=["number", "category"]).items():
            if all(isinstance(value, str) and len(value) >= _LEAST_SEQUENCE for value in column):
                return column.tolist()
    return None


def _holds_numbers(data: Any) -> bool:
    if isinstance(data, pd.DataFrame):
        return all(dtype.kind in "biuf" for dtype in set(data.dtypes))
    return len(data.shape) == 2 and getattr(data.dtype, "kind", "f") in "biuf"


def _copies(samples: Samples, labels: NDArray[np.int64] | None) -> NDArray[np.int64]:
    """(samples,): a number that each shares with its copies."""
    n = len(samples)
    with own_settings(CPU):
        pairs = _equal_rows(samples)
        if 3 < n <= max(_ALWAYS_COMPARED, 4 * samples.width):
            near = _near_copies(samples)
            pairs = np.concatenate([pairs, _without_whole_classes(near, labels)], 1)
    return _joined(pairs, n)


def _joined(pairs: NDArray[np.int64], n_samples: int) -> NDArray[np.int64]:
    """(samples,): the connected components of pairs (2, pairs)."""
    if not pairs.size:
        return np.arange(n_samples)
    links = sparse.coo_array((np.ones(pairs.shape[1]), tuple(pairs)), shape=(n_samples, n_samples))
    return connected_components(links, directed=False)[1].astype(np.int64)


def _equal_rows(samples: Samples) -> NDArray[np.int64]:
    """(2, pairs). One pass gives each row's product with two random vectors, which only equal rows share."""
    directions = np.random.default_rng(0).normal(size=(samples.width, 2))
    products = to_numpy(samples.placed().times(torch.from_numpy(directions).to(samples.device)))
    order = np.argsort(products[:, 0])
    is_as_next = np.isclose(products[order[:-1]], products[order[1:]], rtol=1e-12, atol=0).all(1)
    pairs = np.stack([order[:-1][is_as_next], order[1:][is_as_next]])
    if not pairs.size:
        return pairs
    n_nonzero = np.ravel((samples.take(pairs[0]).on_host().data != 0).sum(1))
    return pairs[:, n_nonzero >= _LEAST_NONZERO]


def _near_copies(samples: Samples) -> NDArray[np.int64]:
    """(2, pairs): samples that are close, and far closer to each other than either is to any other sample."""
    profiles = _profiles(samples)
    if profiles is None:
        return np.zeros((2, 0), np.int64)
    n = len(profiles)
    claims = []
    for rows in spans(n, 1024):
        correlations = profiles[rows] @ profiles.T
        correlations.diagonal(rows.start).fill_(-1)
        close = torch.nonzero(correlations.amax(1) >= 1 - _REACHES_AND_GAPS[-1][0])[:, 0]
        nearest = correlations[close].topk(min(_MOST_COPIES, n // 2))
        distances = 1 - nearest.values.numpy()
        inner = distances[:, :-1]
        gaps = np.diff(distances)
        ends_copies = gaps >= 10 * inner.clip(1e-4)  # Among samples that are all alike, as those of one tissue are.
        for reach, gap in _REACHES_AND_GAPS:
            ends_copies |= (inner <= reach) & (gaps >= gap)
        is_copy = np.logical_or.accumulate(ends_copies[:, ::-1], 1)[:, ::-1]  # All that come before the last gap.
        claimants, ranks = np.nonzero(is_copy)
        claims.append(np.stack([rows.start + close.numpy()[claimants], nearest.indices.numpy()[claimants, ranks]]))
    first, second = pairs = np.concatenate(claims, 1)
    return pairs[:, np.isin(first * n + second, second * n + first)]


def _profiles(samples: Samples) -> torch.Tensor | None:
    """(samples, some genes): unit vectors of how each sample differs from the mean, on a log scale.

    None where few genes are seen in most samples. Those are single cells, whose likeness says nothing of copying.
    """
    n_columns = _COLUMNS_COMPARED
    if len(samples) > _MANY:  # Then the comparison has to stay small beside a kernel matrix on all the columns.
        n_columns = int(np.clip(samples.width // 8, _COLUMNS_COMPARED // 4, _COLUMNS_COMPARED))
    values = samples.select(np.arange(0, samples.width, -(-samples.width // n_columns))).on_host().data
    is_expressed = 2 * np.ravel((values != 0).sum(0)) > len(samples)
    if is_expressed.sum() < max(_LEAST_WIDTH, len(is_expressed) / 5):
        return None
    values = values[:, is_expressed]
    if sparse.issparse(values):
        values = values.toarray()
    profiles = torch.from_numpy(values).nan_to_num(torch.nan, torch.nan, torch.nan)
    if (profiles > 30).any():  # Counts or intensities. Unlike a logarithm, asinh takes zeros and negative noise.
        depths = profiles.abs().nansum(1, keepdim=True).clamp_min(1e-30)
        profiles = torch.asinh(profiles * (depths.median() / _NOISY_COUNT / depths))
    profiles = (profiles - profiles.nanmean(0)).nan_to_num_(0).float()
    profiles -= profiles.mean(1, keepdim=True)
    return torch.nn.functional.normalize(profiles)


def _without_whole_classes(pairs: NDArray[np.int64], labels: NDArray[np.int64] | None) -> NDArray[np.int64]:
    """A tight cluster that is all of one class, as a few samples of one tissue are, is what a model should learn."""
    if labels is None or not pairs.size:
        return pairs
    sets = _joined(pairs, len(labels))
    _, cells, counts = np.unique(sets * (labels.max() + 1) + labels, return_inverse=True, return_counts=True)
    is_whole_class = (counts[cells] == np.bincount(labels)[labels]) & (counts[cells] > 1)
    return pairs[:, ~np.isin(sets[pairs[0]], sets[is_whole_class])]
