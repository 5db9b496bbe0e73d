from typing import Annotated

import typer

from torchsvm.cli import console, options
from torchsvm.cli.inputs import load_model, read_study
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
    check_scale: Annotated[bool, typer.Option(help="Refuse data that is on another scale than the model's.")] = True,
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
        study = read_study(data, reading, labelling)
        samples = study.data
        if isinstance(model, torchsvm.ExpressionClassifier):
            model.set_params(check_scale=check_scale)
        elif hasattr(model, "feature_names_in_"):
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
    scoring.present(results, context, title=f"{model_file.name} on {data.name}", notes=study.notes, warned=warned)
