"""The arguments and options that several commands take. Those that come in a set are a dataclass."""

import inspect
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer


def option(panel: str, text: str, *names: str, **limits: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel=panel, **limits)


ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A file that `train` or `torchsvm.save` wrote.")]
Output = Annotated[Path | None, typer.Option("-o", "--output", help="The table to write. By default it is printed.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Device = Annotated[str, typer.Option("--device", help="cpu, cuda, cuda:N, or auto: a GPU for large jobs.")]
Seed = Annotated[int, typer.Option("--seed", min=0, max=2**31 - 1, help="The seed of the folds and permutations.")]


def spread(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer needs it, with each dataclass among its parameters replaced by that one's fields."""
    option_sets = {}
    flat: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        annotation: Any = parameter.annotation
        if is_dataclass(parameter.annotation):
            option_sets[name] = annotation
            flat += inspect.signature(annotation).parameters.values()
        else:
            flat.append(parameter)

    @wraps(command)
    def run(**values: Any) -> None:
        gathered = {}
        for name, option_set in option_sets.items():
            gathered[name] = option_set(**{field.name: values.pop(field.name) for field in fields(option_set)})
        command(**gathered, **values)

    keywords = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in flat]
    run.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return run
