"""Many sparse cells, for a linear model. Their transform, gene selection and scaling are views of the counts."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from torchsvm.estimators.genes import rankings
from torchsvm.estimators.genes.scaling import gene_factors
from torchsvm.expression.centroids import ClassSums, class_labels
from torchsvm.features import Features, Samples, SparseFeatures, to_numpy
from torchsvm.features.pieces import Pieces
from torchsvm.features.scaled import ScaledRows
from torchsvm.features.sharded import ShardedFeatures, WithTeam
from torchsvm.runtime import CPU, own_settings
from torchsvm.runtime.team import Team, task
from torchsvm_ops.counts import class_sums


class Narrowing(NamedTuple):
    """What a candidate's gene selection and scaling come to."""

    columns: NDArray[np.int64]
    factors: NDArray[np.float64]  # One for each of those.

    def of(self, values: ScaledRows) -> ScaledRows:
        """The values must be those of cells whose sums were finite."""
        return replace(values.select(self.columns).scaled(self.factors), is_finite=True)


@dataclass(frozen=True)
class Cells:
    """Training cells. One pass over them gives all that the genes are chosen and scaled by."""

    values: ScaledRows
    target: NDArray  # Classes counted from 0, or numbers.
    has_classes: bool
    device: torch.device
    team: Team | None = None

    @classmethod
    def on(
        cls, device: torch.device, values: ScaledRows, target: NDArray, *, has_classes: bool, team: Team | None
    ) -> Self:
        """The counts go up to a GPU now, if they fit. In a team, each process sends up its own share instead."""
        if device != CPU and team is None and values.fits_on(device):
            values = values.held_on(device)
        return cls(values, target, has_classes, device, team)

    @cached_property
    def sums(self) -> ClassSums:
        labels = class_labels(self.target, has_classes=self.has_classes)
        sizes = np.bincount(labels).astype(float)
        with own_settings(self.device):
            features = self._features()
            arguments = (torch.from_numpy(labels).to(self.device), len(sizes))
            if isinstance(features, Pieces):
                sums = to_numpy(features.summed(_class_sums, *arguments))
            else:
                sums = to_numpy(_class_sums(features, slice(None), *arguments))
        return ClassSums(sums[:-1], sums[-1], sizes)

    def narrowing(self, n_genes: int | str, *, standardize: bool) -> Narrowing:
        """As `SelectGenes` and then `GeneScaler` would choose."""
        columns = np.arange(self.values.shape[1])
        with own_settings(CPU):
            if not isinstance(n_genes, str) and n_genes < len(columns):
                columns = np.sort(to_numpy(rankings.best_first(self._f_statistics, n_genes)[0]))
            means, variances = (torch.from_numpy(moment[columns]) for moment in self.sums.moments())
            return Narrowing(columns, gene_factors(means, variances, standardize=standardize).numpy())

    def shared(self, values: ScaledRows) -> Any:
        """A view of these cells as an estimator's X. In a team, every process makes the same view of its own file."""
        if self.team is None:
            return values
        settings = (values.depth, values.unit, values.is_counted, values.factors)
        columns = np.arange(values.source.shape[1])[values.kept_columns]
        self.team.given = self.team.make(_same_view, self.team.given, values.rows, columns, *settings)
        return WithTeam(values, self.team)

    def _features(self) -> Features:
        """They are not checked for NaN, which would take a pass of its own."""
        samples = Samples.of(self.values, numeric=True).to(self.device)
        if self.team is None:
            return samples.placed()
        return ShardedFeatures(replace(samples, team=self.shared(self.values).team))

    @cached_property
    def _f_statistics(self) -> Tensor:
        """(1, genes)."""
        sums, squares, sizes = self.sums
        of_mean = sums.sum(0) ** 2 / sizes.sum()
        if self.has_classes:
            explained = (sums**2 / np.maximum(sizes, 1)[:, None]).sum(0)
            n_contrasts = int(np.count_nonzero(sizes))
        else:
            centred = self.target - self.target.mean()
            with own_settings(self.device):
                products = self._features().transposed_times(torch.from_numpy(centred[:, None]).to(self.device))
            explained = of_mean + to_numpy(products)[:, 0] ** 2 / (centred @ centred)
            n_contrasts = 2
        terms = (squares[None], of_mean[None], explained[None], sizes.sum(), n_contrasts)
        return rankings.f_ratio(*(torch.tensor(term, dtype=torch.float64) for term in terms))


@task
def _class_sums(piece: Features, rows: slice, labels: Tensor, n_classes: int) -> Tensor:
    assert isinstance(piece, SparseFeatures)
    return class_sums(piece.starts, piece.columns, piece.values, labels[rows], n_classes, piece.shape[1])


@task
def _same_view(
    given: Samples,
    rows: NDArray[np.int64],
    columns: NDArray[np.int64],
    depth: float,
    unit: float,
    is_counted: NDArray[np.bool_],
    factors: NDArray[np.float64],
) -> Samples:
    view = ScaledRows(given.data.source, rows, columns, depth=depth, unit=unit, is_counted=is_counted, factors=factors)
    return Samples.of(view, numeric=True)
