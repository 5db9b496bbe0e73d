"""How binary machines add up to a classifier. Scores are (samples, machines)."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from torch import Tensor

import torchsvm_ops as ops
from torchsvm.estimators.base.probabilities import as_logits
from torchsvm.runtime import CPU, require_memory, saved_as
from torchsvm.runtime.ragged import Ragged, entries_of, starts_of

_LARGEST_LOG_ODDS = 300
_BYTES_A_MACHINE = 300  # At the peak of a fit, as is the next.
_BYTES_A_VARIABLE = 120
_TOO_MANY_CLASSES = "If y holds the samples' ids, pass their labels instead. If it holds a quantity, use a regressor."
Sides = tuple[NDArray[np.int64], NDArray[np.float64]]  # A machine's samples, and +1 or -1 for each.


class Splits(NamedTuple):
    """Every machine's `Sides`, end to end."""

    members: NDArray[np.int64]
    signs: NDArray[np.float64]
    starts: NDArray[np.int64]  # (machines + 1,)

    def sides(self) -> Iterator[Sides]:
        return zip(Ragged(self.members, self.starts), Ragged(self.signs, self.starts), strict=True)

    def repeated(self, count: int) -> "Splits":
        sizes = np.tile(np.diff(self.starts), count)
        return Splits(np.tile(self.members, count), np.tile(self.signs, count), starts_of(sizes))


@dataclass(frozen=True)
class Scheme(ABC):
    """Which binary machines a classifier has, and how their scores decide between its classes."""

    n_classes: int

    @abstractmethod
    def splits(self, labels: NDArray[np.int64]) -> Iterator[Sides]:
        """For each machine, the positions of its samples and the sign of each."""

    def joined_splits(self, labels: NDArray[np.int64]) -> Splits:
        members, signs = zip(*self.splits(labels), strict=True)
        joined = Ragged.of(members)
        return Splits(joined.values, np.concatenate(signs), joined.starts)

    def require_room(self, n_samples: int, n_fits: int = 1) -> None:
        """Refuse at once, if the machines of so many fits would not fit in memory."""
        require_room_for_classes(self.n_classes, n_samples, n_fits * _BYTES_A_VARIABLE)

    @abstractmethod
    def class_scores(self, scores: Tensor) -> Tensor:
        """What `decision_function` returns."""

    @abstractmethod
    def winners(self, scores: Tensor) -> Tensor:
        """(samples,): each sample's predicted class, counted from 0."""

    @property
    def signs(self) -> NDArray[np.float64]:
        """(machines, classes): the side that each class is on, and 0 where it takes no part."""
        classes = np.arange(self.n_classes)
        return np.array([np.bincount(members, signs, self.n_classes) for members, signs in self.splits(classes)])

    def logits(self, log_odds: Tensor) -> Tensor:
        """Each class's log probability, up to a constant, from each machine's log-odds."""
        return as_logits(log_odds)

    def strata(self, labels: NDArray[np.int64]) -> NDArray[np.int64] | None:
        """The sets of samples that enter machines together, if that is not all of them."""
        return None

    def dual_coef(self, coefficients: sparse.csr_array, labels: NDArray[np.int64]) -> NDArray[np.float64]:
        """The machines' coefficients on support samples of these labels, laid out as scikit-learn does."""
        return coefficients.toarray()


@saved_as("TwoClasses")
class TwoClasses(Scheme):
    """One machine, positive for the second class."""

    def splits(self, labels: NDArray[np.int64]) -> Iterator[Sides]:
        yield np.arange(len(labels)), 2.0 * labels - 1

    def class_scores(self, scores: Tensor) -> Tensor:
        return scores[:, 0]

    def winners(self, scores: Tensor) -> Tensor:
        return (scores[:, 0] > 0).long()


@saved_as("OneVsRest")
class OneVsRest(Scheme):
    """A machine for each class, positive for that class."""

    def splits(self, labels: NDArray[np.int64]) -> Iterator[Sides]:
        for label in range(self.n_classes):
            yield np.arange(len(labels)), np.where(labels == label, 1.0, -1.0)

    def class_scores(self, scores: Tensor) -> Tensor:
        return scores

    def winners(self, scores: Tensor) -> Tensor:
        return scores.argmax(1)


@saved_as("OneVsOne")
class OneVsOne(Scheme):
    """A machine for each pair of classes, (0, 1), (0, 2) and so on, positive for the first."""

    @property
    def pairs(self) -> NDArray[np.int64]:
        """(2, machines): each machine's first and second class."""
        return _pairs(self.n_classes)

    def splits(self, labels: NDArray[np.int64]) -> Iterator[Sides]:
        return self.joined_splits(labels).sides()

    def joined_splits(self, labels: NDArray[np.int64]) -> Splits:
        class_sizes = np.bincount(labels, minlength=self.n_classes)
        by_class = np.argsort(labels, kind="stable")
        members = by_class[entries_of(starts_of(class_sizes), self.pairs.T.ravel())]
        sizes = class_sizes[self.pairs].sum(0)
        offsets = np.repeat(np.arange(len(sizes)) * len(labels), sizes)
        members = np.sort(members + offsets) - offsets  # Each machine's in ascending order.
        is_first = labels[members] == np.repeat(self.pairs[0], sizes)
        return Splits(members, np.where(is_first, 1.0, -1.0), starts_of(sizes))

    def require_room(self, n_samples: int, n_fits: int = 1) -> None:
        n_pairs = self.n_classes * (self.n_classes - 1) // 2
        n_variables = (self.n_classes - 1) * n_samples
        size = n_fits * (_BYTES_A_MACHINE * n_pairs + _BYTES_A_VARIABLE * n_variables)
        job = f"y has {self.n_classes:,} classes among {n_samples:,} samples. Fitting their {n_pairs:,} pairs"
        require_memory(size, CPU, job, _TOO_MANY_CLASSES)

    def class_scores(self, scores: Tensor) -> Tensor:
        """The votes, with the summed scores squeezed into (-1/3, 1/3) so that they only ever break ties."""
        votes, confidence = self._tallied(scores)
        return votes + confidence / (3 * (confidence.abs() + 1))

    def winners(self, scores: Tensor) -> Tensor:
        votes, _ = self._tallied(scores)
        return votes.argmax(1)

    def logits(self, log_odds: Tensor) -> Tensor:
        """1 / p_i is the sum over j of p_j / p_i, and each machine gives one such ratio."""
        odds = log_odds.clamp(-_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS).double().exp()
        return -self._by_class(1 / odds, odds).log1p().to(log_odds.dtype)

    def strata(self, labels: NDArray[np.int64]) -> NDArray[np.int64]:
        return labels

    def dual_coef(self, coefficients: sparse.csr_array, labels: NDArray[np.int64]) -> NDArray[np.float64]:
        """A column for each support sample, and in it a row for each of the other classes."""
        terms = coefficients.tocoo()
        sample_class = labels[terms.col]
        other_class = self.pairs.sum(0)[terms.row] - sample_class
        rows = other_class - (other_class > sample_class)  # A sample's own class has no row, so later ones move up.
        packed = np.zeros((self.n_classes - 1, len(labels)))
        packed[rows, terms.col] = terms.data
        return packed

    def _tallied(self, scores: Tensor) -> tuple[Tensor, Tensor]:
        """(samples, classes): each class's votes, and the sum of its machines' scores in its favour."""
        is_recorded = torch.is_grad_enabled() or torch.jit.is_tracing()  # As may be, in a user's module.
        if scores.is_cpu and scores.dtype == torch.float64 and not is_recorded:
            votes, sums = ops.tally_pairs(scores.T.contiguous(), self.n_classes)
            return votes.T, sums.T
        first_wins = (scores > 0).to(scores.dtype)
        return self._by_class(first_wins, 1 - first_wins), self._by_class(scores, -scores)

    def _by_class(self, for_first: Tensor, for_second: Tensor) -> Tensor:
        """(samples, classes): each class's total of what the machines give to their first and their second class."""
        first, second = torch.from_numpy(self.pairs).to(for_first.device)
        totals = for_first.new_zeros(self.n_classes, len(for_first))
        return totals.index_add(0, first, for_first.T).index_add(0, second, for_second.T).T


@lru_cache(maxsize=16)
def _pairs(n_classes: int) -> NDArray[np.int64]:
    return np.stack(np.triu_indices(n_classes, 1))


def require_room_for_classes(n_classes: int, n_samples: int, bytes_each: float) -> None:
    """Refuse at once a fit that takes so many bytes for each sample in each class, if fewer are free."""
    job = f"y has {n_classes:,} classes among {n_samples:,} samples. Fitting them"
    require_memory(bytes_each * n_classes * n_samples, CPU, job, _TOO_MANY_CLASSES)


def scheme_for(n_classes: int, multiclass: str) -> Scheme:
    if n_classes == 2:
        return TwoClasses(2)
    if multiclass == "ovo":
        return OneVsOne(n_classes)
    return OneVsRest(n_classes)
