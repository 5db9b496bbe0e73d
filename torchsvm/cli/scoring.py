"""The options and the output that `evaluate` and `validate` share."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from torchsvm.cli import console
from torchsvm.cli.options import AsJson, option

_POSITIVE = "Which of two classes is positive. By default the second, unless it has a name such as control."


@dataclass(frozen=True)
class Scoring:
    permutations: Annotated[int, option("Results", "Shuffles of the labels, for a p-value. Try 999.", min=0)] = 0
    positive: Annotated[str | None, option("Results", _POSITIVE)] = None
    report: Annotated[Path | None, option("Results", "An HTML report to write.")] = None
    output: Annotated[Path | None, option("Results", "A table of the predictions to write.", "-o", "--output")] = None
    as_json: AsJson = False

    def check_outputs(self, *inputs: Path | None) -> None:
        for path in (self.report, self.output):
            console.check_output(path, *inputs)

    def present(
        self,
        results: Any,
        context: typer.Context,
        *,
        title: str,
        notes: list[str],
        warned: list[str],
        measure: str | None = None,
    ) -> None:
        """Print and write a `Comparison` of one model or more. `notes` and `warned` have been said already."""
        import pandas as pd

        from torchsvm import write_report
        from torchsvm.io.output import write_table

        is_single = len(results) == 1
        console.say(results.notes)
        console.say(f"Warning: {caution}" for caution in results.cautions)
        if self.output:
            tables = pd.concat({name: result.table for name, result in results.items()}, names=["model"])
            write_table(tables.reset_index(0, drop=is_single), self.output)
        if self.report:
            write_report(results, self.report, title=title, notes=notes, warnings=warned, command=as_typed(context))
            console.say([f"Wrote {self.report}."])
        if self.as_json:
            said = {"notes": notes + results.notes, "warnings": warned + results.cautions}
            console.print_json(_summary(results) | said)
        elif is_single:
            [result] = results.values()
            typer.echo(console.printable(result._summary()))
        else:
            parts = [f"{name}: {result._summary()}" for name, result in results.items()]
            typer.echo(console.printable("\n\n".join([*parts, results._summary(measure)])))


def as_typed(context: typer.Context) -> str:
    """The command that is running, with the arguments and options that it was given, quoted for a shell."""
    words = ["torchsvm", str(context.info_name)]
    for parameter in context.command.params:
        name = str(parameter.name)
        source = context.get_parameter_source(name)
        if source is None or source.name != "COMMANDLINE":
            continue
        value = context.params[name]
        if parameter.param_type_name == "argument":
            words.append(str(value))
        elif value is True:
            words.append(parameter.opts[-1])
        elif value is False:
            words.append(parameter.secondary_opts[-1])
        else:
            for item in value if isinstance(value, list | tuple) else [value]:
                words += [parameter.opts[-1], str(item)]
    return shlex.join(words)


def _summary(results: Any) -> dict[str, Any]:
    first, *others = results
    if not others:
        return results[first].to_dict()
    differences = {
        name: {measure: list(results.difference(name, first, measure)) for measure in results.measures}
        for name in others
    }
    return {"models": {name: result.to_dict() for name, result in results.items()}, "differences": differences}
