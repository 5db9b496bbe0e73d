from pathlib import Path
from typing import Annotated

import typer

from torchsvm.cli import console, options
from torchsvm.cli.adjusting import Adjusting, read_for
from torchsvm.cli.inputs import load_model
from torchsvm.cli.reading import Reading


@options.spread
def explain(
    model_file: options.ModelFile,
    reading: Reading,
    adjusting: Adjusting,
    data: Annotated[Path | None, typer.Argument(metavar="[DATA]", help="Samples whose calls to explain.")] = None,
    top: Annotated[int, typer.Option(min=1, help="How many genes to list: in all, or for each sample.")] = 20,
    output: options.Output = None,
    device: options.Device = "auto",
    as_json: options.AsJson = False,
) -> None:
    """List the genes that a model relies on most or, given samples, those that decided each one.

    Example: torchsvm explain subtype.tsvm new.gct --top 5
    """
    from torchsvm import ExpressionClassifier
    from torchsvm.evaluation.genes import genes_of

    console.check_output(output, model_file, data)
    if adjusting.adjust and not data:
        raise ValueError("--adjust needs the cohort to adjust to. Give it as DATA.")
    model = load_model(model_file, device)
    if not isinstance(model, ExpressionClassifier):
        if data:
            raise ValueError("Only a model from `torchsvm train`, an ExpressionClassifier, can explain single samples.")
        table = genes_of(model).head(top).reset_index()
    elif data:
        with console.collecting_warnings():
            samples = read_for(model, data, reading)
            table = adjusting.model_for(model, samples).explain(samples, top)
    else:
        console.say(model.notes_)
        table = model.genes_.head(top).reset_index()
    console.print_or_write(table, output, as_json=as_json)
