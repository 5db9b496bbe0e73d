"""What the commands say of a study's design."""

import warnings

from torchsvm.cli.inputs import Study


def warn_of_duplicates(study: Study, scale: str) -> None:
    from torchsvm.evaluation.samples import duplicates
    from torchsvm.expression.preparation import Preparation
    from torchsvm.features.names import listed

    if study.network:  # Its nodes tell samples apart.
        return
    pairs = duplicates(Preparation.fit(study.data, scale, [])[1])
    names = study.data.obs_names
    if apart := [
        f"{names[i]} = {names[j]}" for i, j in pairs if study.groups is None or study.groups[i] != study.groups[j]
    ]:
        warnings.warn(
            f"{len(apart):,} sample(s) are all but equal to another: {listed(apart)}. Replicates on both sides of a "
            "fold inflate every score. Name the column of patients with --groups, or remove them.",
            stacklevel=2,
        )
