import typer

from torchsvm.cli import console, options
from torchsvm.cli.adjusting import Adjusting, read_labelled, takes_backed_rows, wants_uncentred
from torchsvm.cli.inputs import load_model
from torchsvm.cli.reading import Data, Labelling, Reading
from torchsvm.cli.scoring import Scoring


@options.spread
def validate(
    context: typer.Context,
    model_file: options.ModelFile,
    data: Data,
    reading: Reading,
    labelling: Labelling,
    scoring: Scoring,
    adjusting: Adjusting,
    device: options.Device = "auto",
    seed: options.Seed = 0,
) -> None:
    """Score a saved model on another cohort whose labels are known, with `evaluate`'s intervals and report.

    Example: torchsvm validate subtype.tsvm cohort.gct --labels cohort.csv --target subtype --report out.html
    """
    import torchsvm
    from torchsvm.expression.predictions import in_models_order

    scoring.check_outputs(model_file, data, labelling.labels, labelling.network)
    model = load_model(model_file, device)
    with console.collecting_warnings() as warned:
        study = read_labelled(
            data, reading, labelling, uncentred=wants_uncentred(model), backed=takes_backed_rows(model)
        )
        samples = study.data
        notes = list(study.notes)
        model = adjusting.model_for(model, samples)
        if adjusting.adjust:
            notes.append(model.notes_[-1])
        if hasattr(model, "feature_names_in_") and not isinstance(model, torchsvm.ExpressionClassifier):
            samples = in_models_order(model, samples)
        results = torchsvm.evaluate(
            {model_file.name: model},
            samples,
            study.y,
            groups=study.groups,
            cv="prefit",
            permutations=scoring.permutations,
            positive=scoring.positive,
            annotations=study.data.obs,
            random_state=seed,
        )
    scoring.present(results, context, title=f"{model_file.name} on {data.name}", notes=notes, warned=warned)
