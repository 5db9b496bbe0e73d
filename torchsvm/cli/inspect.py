from typing import Any

import typer

from torchsvm.cli import console, options
from torchsvm.cli.design import warn_of_duplicates
from torchsvm.cli.inputs import read_study
from torchsvm.cli.reading import Data, Labelling, Reading


@options.spread
def inspect(data: Data, reading: Reading, labelling: Labelling, as_json: options.AsJson = False) -> None:
    """Show how a file is read: its samples, genes, values and labels.

    Example: torchsvm inspect counts.tsv.gz --labels samples.csv --target subtype
    """
    import numpy as np

    from torchsvm.expression.preparation import read_matrix
    from torchsvm.expression.scales import entries, recognise
    from torchsvm.features.names import listed

    with console.collecting_warnings() as warned:
        study = read_study(data, reading, labelling, needs_target=False)
        table = study.data
        values = read_matrix(study.data)[0]
        warn_of_duplicates(study, scale := recognise(values))
    stored = entries(values)[~np.isnan(entries(values))]
    n_zeros = table.n_obs * table.n_vars - entries(values).size
    found: dict[str, Any] = {
        "samples": table.n_obs,
        "genes": table.n_vars,
        "scale": scale,
        "least": float(stored.min(initial=0 if n_zeros else np.inf)),
        "greatest": float(stored.max(initial=0 if n_zeros else -np.inf)),
        "zeros": n_zeros + int(np.sum(stored == 0)),
        "missing": entries(values).size - stored.size,
        "columns": list(table.obs),
        "target": study.target,
    }
    if as_json:
        if study.target:
            classes = table.obs[study.target].value_counts().to_dict()
        else:
            classes = None
        console.print_json(found | {"classes": classes, "notes": study.notes, "warnings": warned})
        return
    typer.echo(f"Samples:  {table.n_obs:,}: {listed(table.obs_names, 3)}")
    typer.echo(f"Genes:    {table.n_vars:,}: {listed(table.var_names, 3)}")
    typer.echo(
        "Values:   {scale}, from {least:g} to {greatest:g}; {zeros:,} zeros, {missing:,} missing".format(**found)
    )
    for name, column in table.obs.items():
        values = column.dropna().unique()
        typer.echo(
            console.printable(f"{'Target' if name == study.target else 'Column'}:   {name}: {listed(values, 4)}")
        )
