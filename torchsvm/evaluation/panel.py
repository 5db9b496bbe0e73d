"""The samples of an evaluation with their table of targets, checked and in one order."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils import indexable

from torchsvm.estimators.multi_output.table import Target, TargetTable
from torchsvm.evaluation.cohort import Cohort
from torchsvm.evaluation.permutations import label_donors
from torchsvm.evaluation.samples import in_order, sample_names
from torchsvm.features import is_anndata, to_numpy, unmasked
from torchsvm.search.trial import n_rows, rows_of


@dataclass(frozen=True)
class Panel:
    everyone: Cohort  # All the samples, with their ids and groups. Its own target means nothing.
    table: TargetTable
    annotations: pd.DataFrame | None

    @classmethod
    def read(cls, X: Any, y: Any, groups: Any, annotations: pd.DataFrame | None) -> Self:
        [X] = indexable(unmasked(X))
        ids = sample_names(X, n_rows(X))
        table = TargetTable.read(in_order(y, "y", X, ids), len(ids))
        everyone = Cohort(X, np.zeros(len(ids)), ids, None)
        if groups is not None:
            everyone = everyone.in_groups(np.asarray(to_numpy(in_order(groups, "groups", X, ids))))
        if annotations is None and is_anndata(X):
            annotations = X.obs
        annotations = in_order(annotations, "annotations", X, ids)
        if annotations is not None:
            if len(annotations) != len(ids):
                raise ValueError(f"annotations must have a row for each of the {len(ids)} samples.")
            if table.names is not None:  # That one target goes with another is no fault of the design.
                annotations = annotations.drop(columns=table.names, errors="ignore")
        return cls(everyone, table, annotations)

    def cohort_of(self, target: Target, *, has_classes: bool) -> Cohort:
        """The samples that have a value for this target, without their X."""
        everyone = self.everyone
        with target.named_in_errors():
            cohort = Cohort.of(None, target.values, target.values, everyone.ids[target.rows], has_classes=has_classes)
        if everyone.groups is None:
            return cohort
        present, groups = np.unique(everyone.groups[target.rows], return_inverse=True)
        return replace(cohort, groups=groups, group_names=rows_of(everyone.group_names, present))

    @cached_property
    def strata(self) -> NDArray[np.int64]:
        """(samples,): a number for the rarest class that each sample has in any target, counted from 0.

        Folds that are stratified by it spread every rare class, which is where an uneven split would do harm.
        """
        strata = np.full(self.table.n_samples, -1)
        rarest_size = np.full(self.table.n_samples, np.inf)
        n_classes_so_far = 0
        for target in self.table:
            _, codes, sizes = np.unique(target.values, return_inverse=True, return_counts=True)
            is_rarer = sizes[codes] < rarest_size[target.rows]
            rows = target.rows[is_rarer]
            strata[rows] = n_classes_so_far + codes[is_rarer]
            rarest_size[rows] = sizes[codes[is_rarer]]
            n_classes_so_far += len(sizes)
        return np.unique_inverse(strata).inverse_indices

    def permuted(self, random: np.random.Generator) -> Self:
        """A copy in which each target's values are shuffled among the samples that have one."""
        targets = []
        for target in self.table:
            groups = self.everyone.groups
            if groups is not None:
                groups = np.unique_inverse(groups[target.rows]).inverse_indices
            donors = label_donors(target.values, groups, random)
            targets.append(replace(target, values=target.values[donors]))
        return replace(self, table=replace(self.table, targets=targets))

    def y_to_fit(self, targets: list[Target]) -> Any:
        """Those targets as a table for `fit`."""
        n_samples = self.table.n_samples
        is_plain = all(len(target.rows) == n_samples and target.values.dtype.kind in "biuf" for target in targets)
        if is_plain and self.table.names is None and len(targets) == len(self.table):
            return np.column_stack([target.values for target in targets])
        columns = {target.name: pd.Series(target.values, target.rows) for target in targets}
        return pd.DataFrame(columns, pd.RangeIndex(n_samples))
