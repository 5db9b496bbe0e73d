from pathlib import Path
from typing import Annotated

import typer

from torchsvm.cli import console, options
from torchsvm.cli.adjusting import Adjusting, read_for
from torchsvm.cli.inputs import load_model
from torchsvm.cli.reading import Reading


@options.spread
def export(
    model_file: options.ModelFile,
    output: Annotated[Path, typer.Option("-o", "--output", help="The file to write.")],
    reading: Reading,
    adjusting: Adjusting,
    format: Annotated[str, typer.Option(help="libsvm, or lsgkm for a gapped k-mer model.")] = "libsvm",
    data: Annotated[Path | None, typer.Option(help="Samples to write too, as OUT.data, ready for svm-predict.")] = None,
    as_json: options.AsJson = False,
) -> None:
    """Write a model for LIBSVM's svm-predict, or for LS-GKM.

    Example: torchsvm export subtype.tsvm --format libsvm --data new.gct -o subtype.libsvm
    """
    import numpy as np

    from torchsvm.expression.exporting import as_machines, inputs_for_libsvm
    from torchsvm.io.models import libsvm, lsgkm

    if format not in ("libsvm", "lsgkm") or (data and format != "libsvm"):
        raise ValueError(f"--format must be libsvm or lsgkm, and only the first takes --data. It is {format!r}.")
    if adjusting.adjust and not data:
        raise ValueError("--adjust needs the cohort to adjust to. Give it with --data.")
    data_output = None
    if data:
        data_output = output.with_name(output.name + ".data")
    for path in (output, data_output):
        console.check_output(path, model_file, data)
    model = load_model(model_file)
    notes: list[str] = []
    labels = None
    if format == "lsgkm":
        lsgkm.write_lsgkm(model, output)
    else:
        if data:
            with console.collecting_warnings():
                samples = read_for(model, data, reading)
                model = adjusting.model_for(model, samples)
                inputs = inputs_for_libsvm(model, samples)
        machines = as_machines(model, notes)
        if data_output:
            dummy_labels = np.zeros(inputs.shape[0], int)  # svm-predict needs one on each line.
            libsvm.write_svmlight(inputs, dummy_labels, data_output)
            notes.append(f"Wrote {data_output}, with a line for each sample, in order.")
        libsvm.write_libsvm(machines, output)
        if machines.classes is not None:
            labels = dict(zip(libsvm.libsvm_labels(machines.classes), machines.classes.tolist(), strict=True))
            meanings = ", ".join(f"{number} is {name!r}" for number, name in labels.items())
            notes.append(f"LIBSVM's labels: {meanings}.")
    console.say([*notes, f"Wrote {output}."])
    if as_json:
        data_name = str(data_output) if data_output else None
        console.print_json({"model": str(output), "data": data_name, "labels": labels})
