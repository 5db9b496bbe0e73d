from typing import Annotated

import typer

from torchsvm.cli import console, options
from torchsvm.cli.adjusting import read_labelled
from torchsvm.cli.modelling import MODELS, Modelling
from torchsvm.cli.options import option
from torchsvm.cli.reading import Data, Labelling, Reading
from torchsvm.cli.scoring import Scoring

_MEASURE = "The score that several models are compared by, such as roc_auc. By default accuracy, or mae."


@options.spread
def evaluate(
    context: typer.Context,
    data: Data,
    reading: Reading,
    labelling: Labelling,
    modelling: Modelling,
    scoring: Scoring,
    model: Annotated[str, option("Model", f"{MODELS}, or several as svm,knn.")] = "svm",
    measure: Annotated[str | None, option("Results", _MEASURE)] = None,
    folds: Annotated[int, typer.Option(min=2, help="The number of folds.")] = 5,
    repeats: Annotated[int, typer.Option(min=1, help="How many times to draw them.")] = 1,
    jobs: Annotated[int | None, typer.Option(min=1, help="Processes for the folds and permutations.")] = None,
) -> None:
    """Estimate how well `train`'s model will do on new samples, by nested cross-validation.

    Example: torchsvm evaluate counts.tsv.gz --labels samples.csv --groups patient --permutations 999 --report out.html
    """
    import torchsvm
    from torchsvm.evaluation.measures import TITLES
    from torchsvm.expression.preparation import training_scale, training_table

    if measure is not None and measure not in TITLES:
        raise ValueError(f"--measure {measure!r} must be one of {', '.join(TITLES)}.")
    scoring.check_outputs(data, labelling.labels, labelling.network, modelling.gene_file)
    models = {name.strip(): modelling.build(name.strip()) for name in model.split(",")}
    with console.collecting_warnings() as warned:
        study = read_labelled(data, reading, labelling, uncentred=modelling.scale != "log")
        notes = list[str]()
        genes = next(iter(models.values())).genes
        training_scale(training_table(study.data, modelling.scale, genes, notes, streams=True), modelling.scale, notes)
        console.say(notes)
        for built in models.values():
            built.set_params(network=study.network)
        results = torchsvm.evaluate(
            models,
            study.data,
            study.y,
            groups=study.groups,
            cv=folds,
            repeats=repeats,
            permutations=scoring.permutations,
            positive=scoring.positive,
            random_state=modelling.seed,
            n_jobs=jobs,
            verbose=console.is_watched(),
        )
    if measure is not None and measure not in results.measures:
        console.say([f"Warning: these models have no {measure}, so they are compared by the usual score."])
        measure = None
    title = f"{study.target} in {data.name}"
    scoring.present(results, context, title=title, notes=study.notes + notes, warned=warned, measure=measure)
