"""What in a study's design could inflate its scores: replicates, and columns that give the target away."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from torchsvm.evaluation.cohort import Cohort
from torchsvm.evaluation.confounders import Confounder, confounders
from torchsvm.evaluation.replicates import Replicates


@dataclass(frozen=True)
class Findings:
    replicates: Replicates | None = None
    confounders: list[Confounder] = field(default_factory=list)

    @classmethod
    def of(cls, cohort: Cohort, annotations: pd.DataFrame | None, *, compares_samples: bool = True) -> Self:
        """A column that the cohort is already grouped by is no fault."""
        has_classes = cohort.classes is not None
        findings = cls()
        if compares_samples:
            findings = cls(Replicates.among(cohort.X, cohort.codes if has_classes else None))
        if annotations is None:
            return findings
        if len(annotations) != len(cohort.ids):
            raise ValueError(f"annotations must have a row for each of the {len(cohort.ids)} samples.")
        found = confounders(annotations, cohort.y, has_classes=has_classes)
        ungrouped = [suspect for suspect in found if not _is_within(annotations[suspect.column], cohort.groups)]
        return replace(findings, confounders=ungrouped)

    def replicates_are_within(self, groups: NDArray[np.int64] | None) -> bool:
        """Whether these groups keep every set of replicates together."""
        return self.replicates is None or _is_within(self.replicates.groups, groups)


def _is_within(levels: Any, groups: NDArray[np.int64] | None) -> bool:
    """Whether the samples of each level are all in one group."""
    if groups is None:
        return False
    return bool(pd.Series(groups).groupby(np.asarray(levels)).nunique().max() == 1)
