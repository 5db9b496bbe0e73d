from pathlib import Path
from typing import Annotated

import typer

from torchsvm.cli import console, options
from torchsvm.cli.inputs import load_model, network_of, read_data
from torchsvm.cli.reading import Data, Reading


@options.spread
def predict(
    model_file: options.ModelFile,
    data: Data,
    reading: Reading,
    output: options.Output = None,
    check_scale: Annotated[bool, typer.Option(help="Refuse data that is on another scale than the model's.")] = True,
    flag_unusual: Annotated[bool, typer.Option("--flag-unusual", help="Add a last column, `unusual`.")] = False,
    network: Annotated[Path | None, typer.Option(help="Check that the model holds this network.")] = None,
    device: options.Device = "auto",
    as_json: options.AsJson = False,
) -> None:
    """Write each sample's prediction, and a probability for each class. Genes are matched by name.

    Example: torchsvm predict subtype.tsvm new.gct -o predictions.tsv
    """
    from torchsvm.expression.predictions import prediction_table

    console.check_output(output, model_file, data, network)
    model = load_model(model_file, device)
    with console.collecting_warnings():
        samples = read_data(data, reading, model=model)
        if network and not network_of(samples, network, []).equals(getattr(model, "_network", None)):
            raise ValueError(f"{model_file} was not trained with {network}. A model holds its own network.")
        table = prediction_table(model, samples, check_scale=check_scale)
    if not (flag_unusual or as_json):
        table = table.drop(columns="unusual", errors="ignore")
    console.print_or_write(table.rename_axis("sample").reset_index(), output, as_json=as_json)
    console.say([f"Predicted {len(table):,} samples."])
