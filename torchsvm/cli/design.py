"""What the commands say of a study's design."""

import warnings
from typing import Any

from torchsvm.cli.inputs import Study


def check_design(study: Study, *, compares_samples: bool = True) -> Any:
    """Warn of a column that gives the target away, and of replicates that the groups part. Returns the `Findings`."""
    import numpy as np

    from torchsvm.estimators.base.targets import is_numeric_target
    from torchsvm.evaluation.cohort import Cohort
    from torchsvm.evaluation.design import Findings

    data = study.data
    if study.target:
        has_classes = not is_numeric_target(study.y)
        cohort = Cohort.of(data, study.y, np.asarray(study.y), data.obs_names, has_classes=has_classes)
        annotations = data.obs
    else:
        cohort = Cohort(data, np.zeros(data.n_obs), data.obs_names, None)
        annotations = None
    if study.groups is not None:
        cohort = cohort.in_groups(study.groups)
    findings = Findings.of(cohort, annotations, compares_samples=compares_samples and not study.network)
    for confounder in findings.confounders:
        warnings.warn(str(confounder), stacklevel=2)
    if findings.replicates and not findings.replicates_are_within(cohort.groups):
        if cohort.groups is None:
            advice = "Cross-validation keeps each set in one fold."
        else:
            advice = "--groups parts them, which inflates scores."
        warnings.warn(f"{findings.replicates.described(data.obs_names)} {advice}", stacklevel=2)
    return findings
