from pathlib import Path
from typing import Annotated

import typer

from torchsvm.cli import console, options
from torchsvm.cli.adjusting import read_labelled
from torchsvm.cli.design import check_design
from torchsvm.cli.modelling import MODELS, Modelling
from torchsvm.cli.reading import Data, Labelling, Reading


@options.spread
def train(
    data: Data,
    output: Annotated[Path, typer.Option("-o", "--output", help="The model file to write.")],
    reading: Reading,
    labelling: Labelling,
    modelling: Modelling,
    model: Annotated[str, typer.Option(help=f"{MODELS}.", rich_help_panel="Model")] = "svm",
    as_json: options.AsJson = False,
) -> None:
    """Fit a classifier, or a regression for a numeric target, and save it.

    Under `torchrun`, the processes share the cells of a large h5ad file, and the first writes the model.

    Example: torchsvm train counts.tsv.gz --labels samples.csv --target subtype -o subtype.tsvm
    """
    from torchsvm import save
    from torchsvm.distributed.fit import fit_together, is_leader, is_under_torchrun

    console.check_output(output, data, labelling.labels, labelling.network, modelling.gene_file)
    fitted = modelling.build(model).set_params(verbose=console.is_watched())
    with console.silenced(not is_leader()), console.collecting_warnings() as warned:
        study = read_labelled(data, reading, labelling, uncentred=modelling.scale != "log")
        groups = study.groups
        # Looking for replicates would have every process read every row.
        replicates = check_design(study, compares_samples=not is_under_torchrun()).replicates
        if replicates and groups is None:
            groups = replicates.groups
        fit_together(fitted.set_params(network=study.network), study.data, study.y, groups)
    if not is_leader():
        return
    fitted.set_params(verbose=False)
    if modelling.gene_file:  # The model file has no use for the names that matched nothing, which may be of samples.
        fitted.set_params(genes=fitted.feature_names_in_)
    save(fitted, output)
    if model in ("tree", "forest"):
        holds = "thresholds and averages, and no whole sample"
    elif fitted._fitted.machine is None:
        holds = "weights and averages, and no sample"
    else:
        holds = "training samples"
    console.say([*fitted.notes_, f"Wrote {output}, which holds {holds}. `torchsvm evaluate` tells how good it is."])
    if as_json:
        summary = {
            "model": str(output),
            "samples": study.data.n_obs,
            "genes": fitted.n_features_in_,
            "target": study.target,
        }
        summary |= {"task": fitted.task_, "classes": getattr(fitted, "classes_", None), "scale": fitted.scale_}
        summary |= {"parameters": fitted.best_params_, "device": fitted.device_}
        console.print_json(summary | {"notes": study.notes + fitted.notes_, "warnings": warned})
