from pathlib import Path
from typing import Annotated

import typer

from torchsvm.cli import console, options
from torchsvm.cli.design import warn_of_duplicates
from torchsvm.cli.inputs import read_study
from torchsvm.cli.modelling import MODELS, Modelling
from torchsvm.cli.reading import Data, Labelling, Reading


@options.spread
def evaluate(
    data: Data,
    reading: Reading,
    labelling: Labelling,
    modelling: Modelling,
    model: Annotated[str, typer.Option(help=f"{MODELS}, or several as svm,knn.", rich_help_panel="Model")] = "svm",
    folds: Annotated[int, typer.Option(min=2, help="The number of folds.")] = 5,
    repeats: Annotated[int, typer.Option(min=1, help="How many times to draw them.")] = 1,
    permutations: Annotated[int, typer.Option(min=0, help="Shuffles of the labels, for a p-value. Try 999.")] = 0,
    report: Annotated[Path | None, typer.Option(help="An HTML report to write.")] = None,
    output: Annotated[Path | None, typer.Option("-o", "--output", help="A table of the held-out predictions.")] = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, help="Processes to spread the folds and permutations over.")
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Estimate how well `train`'s model will do on new samples, by nested cross-validation.

    Example: torchsvm evaluate counts.tsv.gz --labels samples.csv --groups patient --permutations 999 --report out.html
    """
    import pandas as pd

    import torchsvm
    from torchsvm.expression.preparation import Preparation
    from torchsvm.io.output import write_table

    for path in (report, output):
        console.check_output(path, data, labelling.labels, labelling.network)
    models = {name.strip(): modelling.build(name.strip()) for name in model.split(",")}
    with console.collecting_warnings() as warned:
        study = read_study(data, reading, labelling)
        notes = list[str]()
        scale = Preparation.fit(study.data, modelling.scale, notes)[0].scale.kind
        console.say(notes)
        for own in models.values():
            own.set_params(network=study.network)
        warn_of_duplicates(study, scale)
        plan: dict = {"cv": folds, "repeats": repeats, "permutations": permutations, "random_state": modelling.seed}
        results = torchsvm.evaluate(
            models, study.data, study.y, groups=study.groups, n_jobs=jobs, verbose=console.is_watched(), **plan
        )
    cautions = [f"{name}: " * (len(results) > 1) + each for name, own in results.items() for each in own.cautions]
    console.say(f"Warning: {each}" for each in cautions)

    if output:
        tables = pd.concat({name: own.table for name, own in results.items()}, names=["model"])
        write_table(tables.reset_index(0, drop=len(results) == 1), output)
    if report:
        torchsvm.write_report(
            results, report, title=f"{study.target} in {data.name}", notes=study.notes + notes, warnings=warned
        )
        console.say([f"Wrote {report}."])
    if as_json:
        summaries = {name: own.to_dict() for name, own in results.items()}
        if len(results) == 1:
            first = next(iter(summaries.values()))
        else:
            first = {"models": summaries}
        console.print_json(first | {"notes": study.notes + notes, "warnings": warned + cautions})
    else:
        parts = [f"{name}: " * (len(results) > 1) + str(own) for name, own in results.items()]
        typer.echo(console.printable("\n\n".join(parts + [str(results)] * (len(results) > 1))))
