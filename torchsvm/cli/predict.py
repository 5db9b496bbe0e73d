from pathlib import Path
from typing import Annotated, Any

import typer

from torchsvm.cli import console, options
from torchsvm.cli.adjusting import Adjusting, read_for
from torchsvm.cli.inputs import load_model, network_of
from torchsvm.cli.reading import Data, Reading

_OUTPUT = "The table to write or, as OUT.h5ad, a copy of the data with the calls in .obs. By default it is printed."
_MIN_PROBABILITY = "Call a sample Unassigned if no class has at least this probability."
_FLAG_UNUSUAL = "Add the columns `novelty` and `unusual`. About 5% of ordinary samples are flagged too."


@options.spread
def predict(
    model_file: options.ModelFile,
    data: Data,
    reading: Reading,
    adjusting: Adjusting,
    output: Annotated[Path | None, typer.Option("-o", "--output", help=_OUTPUT)] = None,
    min_probability: Annotated[float | None, typer.Option(min=0, max=1, help=_MIN_PROBABILITY)] = None,
    flag_unusual: Annotated[bool, typer.Option("--flag-unusual", help=_FLAG_UNUSUAL)] = False,
    network: Annotated[Path | None, typer.Option(help="Check that the model holds this network.")] = None,
    device: options.Device = "auto",
    as_json: options.AsJson = False,
) -> None:
    """Write each sample's prediction, and a probability for each class. Genes are matched by name.

    Example: torchsvm predict subtype.tsvm new.gct -o predictions.tsv
    """
    from torchsvm.expression.predictions import UNASSIGNED, prediction_table, with_unassigned

    console.check_output(output, model_file, data, network)
    if output and ".h5ad" in (suffix.lower() for suffix in output.suffixes[-2:-1]):
        raise ValueError(f"{output} would be neither an h5ad file nor a table. End its name in .h5ad.")
    model = load_model(model_file, device)
    with console.collecting_warnings():
        samples = read_for(model, data, reading)
        if network and not network_of(samples, network, []).equals(getattr(model, "_network", None)):
            raise ValueError(f"{model_file} was not trained with {network}. A model holds its own network.")
        table = prediction_table(adjusting.model_for(model, samples), samples, check_scale=adjusting.check_scale)
    summary = f"Predicted {len(table):,} samples."
    if min_probability is not None:
        table = with_unassigned(table, min_probability)
        n_unassigned = (table["prediction"] == UNASSIGNED).sum()
        summary += f" {n_unassigned:,} are {UNASSIGNED}: no class has a probability of {min_probability:g} or more."
    if not (flag_unusual or as_json):
        for name in {"novelty", "unusual"} & set(table):
            del table[name]  # In place, as an atlas's table is too large to copy.

    is_annotating = output is not None and output.suffix.lower() == ".h5ad"
    if output and is_annotating:
        _write_copy(data, samples, table, output)
    table.insert(0, "sample", table.index)
    if not is_annotating:
        console.print_or_write(table, output, as_json=as_json)
    elif as_json:
        console.print_or_write(table, None, as_json=True)
    console.say([summary])


def _write_copy(source: Path, samples: Any, table: Any, output: Path) -> None:
    from torchsvm.expression.predictions import write_annotated
    from torchsvm.features.names import listed

    replaced = write_annotated(source, samples, table, output)
    if replaced:
        console.say([f"The data had columns {listed(replaced)} already. The copy has the new ones in their place."])
