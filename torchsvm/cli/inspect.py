from typing import Any

import typer

from torchsvm.cli import console, options
from torchsvm.cli.design import check_design
from torchsvm.cli.inputs import Study, read_study
from torchsvm.cli.reading import Data, Labelling, Reading


@options.spread
def inspect(data: Data, reading: Reading, labelling: Labelling, as_json: options.AsJson = False) -> None:
    """Show how a file is read: its samples, genes, values and labels, and what could inflate a score.

    Example: torchsvm inspect counts.tsv.gz --labels samples.csv --target subtype
    """
    with console.collecting_warnings() as warned:
        study = read_study(data, reading, labelling, needs_target=False)
        values = _described_values(study.data)
        findings = check_design(study)
    if not as_json:
        _print(study, values)
        return
    table = study.data
    summary = {"samples": table.n_obs, "genes": table.n_vars, **values, "columns": list(table.obs)}
    summary |= {"target": study.target, "classes": None, "replicates": [], "confounders": dict(findings.confounders)}
    if study.target:
        summary["classes"] = table.obs[study.target].value_counts().to_dict()
    if findings.replicates:
        summary["replicates"] = findings.replicates.named(table.obs_names)
    console.print_json(summary | {"notes": study.notes, "warnings": warned})


def _described_values(table: Any) -> dict[str, Any]:
    import numpy as np

    from torchsvm.expression.preparation import read_matrix
    from torchsvm.expression.scales import entries, recognise

    matrix = read_matrix(table)[0]
    stored = entries(matrix)
    known = stored[~np.isnan(stored)]
    n_unstored_zeros = table.n_obs * table.n_vars - stored.size
    extremes = [known.min(initial=np.inf), known.max(initial=-np.inf)]
    if n_unstored_zeros:
        extremes = [min(extremes[0], 0), max(extremes[1], 0)]
    return {
        "scale": recognise(matrix),
        "least": float(extremes[0]),
        "greatest": float(extremes[1]),
        "zeros": n_unstored_zeros + int(np.sum(known == 0)),
        "missing": stored.size - known.size,
    }


def _print(study: Study, values: dict[str, Any]) -> None:
    from torchsvm.features.names import listed

    table = study.data
    typer.echo(f"Samples:  {table.n_obs:,}: {listed(table.obs_names, 3)}")
    typer.echo(f"Genes:    {table.n_vars:,}: {listed(table.var_names, 3)}")
    line = "Values:   {scale}, from {least:g} to {greatest:g}; {zeros:,} zeros, {missing:,} missing"
    typer.echo(line.format(**values))
    for name, column in table.obs.items():
        role = "Target" if name == study.target else "Column"
        typer.echo(console.printable(f"{role}:   {name}: {listed(column.dropna().unique(), 4)}"))
