"""The arguments and options that several commands take. Those that come in a set are a dataclass."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer


def option(panel: str, text: str, *names: str, **limits: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel=panel, **limits)


_DATA = "An expression matrix: a table, GCT, RES, GEO series matrix, h5ad, svmlight, or a 10x or counts folder."
_NETWORK = "Edges between the samples, such as proteins: a list, STRING or BioGRID. DATA may then hold only labels."
_KERNEL = (
    "linear, rbf, poly, sigmoid, exponential or any other vector kernel. All but the first save samples. "
    "Further parameters go after a colon, as in rbf:sigma=2."
)
MODELS = "svm, logistic, fisher, tree, forest or knn"
Data = Annotated[Path, typer.Argument(metavar="DATA", help=_DATA)]
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A file that `train` or `torchsvm.save` wrote.")]
Output = Annotated[Path | None, typer.Option("-o", "--output", help="The table to write. By default it is printed.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Device = Annotated[str, typer.Option("--device", help="auto, cpu, cuda or cuda:N.")]
Seed = Annotated[int, typer.Option("--seed", min=0, max=2**31 - 1, help="The seed of the folds and permutations.")]


@dataclass(frozen=True)
class Reading:
    samples: Annotated[str | None, option("Reading", "rows or columns, where a table could be either way round.")] = (
        None
    )
    decimal: Annotated[str | None, option("Reading", "The decimal mark, where 1,234 could be either.")] = None
    sheet: Annotated[str | None, option("Reading", "Which sheet of a spreadsheet.")] = None
    layer: Annotated[str | None, option("Reading", "Which layer of an h5ad file, or raw.")] = None
    strand: Annotated[str | None, option("Reading", "Which of STAR's counts: unstranded, forward or reverse.")] = None
    ignore: Annotated[
        list[str] | None, option("Reading", "A row or column of numbers that is no gene. Repeatable.")
    ] = None


@dataclass(frozen=True)
class Labelling:
    labels: Annotated[Path | None, option("Labels", "A table of the samples, joined by id, or a CLS file.")] = None
    target: Annotated[str | None, option("Labels", "The column to predict, there or in DATA.")] = None
    groups: Annotated[str | None, option("Labels", "A column, such as the patient, that folds must not split.")] = None
    where: Annotated[list[str] | None, option("Labels", "COLUMN=VALUE: use only these samples. Repeatable.")] = None
    network: Annotated[Path | None, option("Labels", _NETWORK)] = None


@dataclass(frozen=True)
class Modelling:
    scale: Annotated[str, option("Model", "counts, intensities or log. auto recognises which.")] = "auto"
    task: Annotated[str, option("Model", "classification or regression. auto goes by the target's values.")] = "auto"
    genes: Annotated[str | None, option("Model", "How many genes to keep, or all. By default, folds choose.")] = None
    standardize: Annotated[
        bool | None, option("Model", "Give each gene the same variance. By default, folds choose.")
    ] = None
    cost: Annotated[
        float | None, option("Model", "The cost of a mistake. By default, folds choose.", "-C", "--cost")
    ] = None
    kernel: Annotated[str, option("Model", _KERNEL)] = "linear"
    gamma: Annotated[str, option("Model", "The kernel's gamma: a number, scale or auto.")] = "scale"
    degree: Annotated[int, option("Model", "The degree of poly.")] = 3
    coef0: Annotated[float, option("Model", "The constant of poly and sigmoid.")] = 0.0
    beta: Annotated[float, option("Model", "How far to diffuse in the network.")] = 3.0
    device: Device = "auto"
    seed: Seed = 0

    def build(self, model: str) -> Any:
        from torchsvm import ExpressionClassifier
        from torchsvm.runtime import choose_device

        choose_device(self.device, work=0)
        shared = {
            name: getattr(self, name) for name in ("scale", "task", "standardize", "degree", "coef0", "beta", "device")
        }
        given = {"n_genes": _number_if_one(self.genes, int), "gamma": _number_if_one(self.gamma, float), "C": self.cost}
        built = ExpressionClassifier(model=model, kernel=self._kernel(), random_state=self.seed, **shared, **given)
        built._validate_params()
        return built

    def _kernel(self) -> Any:
        """Its name or, if parameters follow that, an object."""
        from torchsvm.kernels.choosing import as_kernel

        name, _, settings = self.kernel.partition(":")
        name = name.strip().lower()
        if not settings:
            return name
        pairs = (setting.partition("=")[::2] for setting in settings.split(","))
        parameters = {key.strip(): _number_if_one(value.strip(), _whole_or_float) for key, value in pairs}
        kernel = as_kernel(name, degree=self.degree, gamma=_number_if_one(self.gamma, float), coef0=self.coef0)
        return kernel.set_params(**parameters)


def spread(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer needs it, with each dataclass among its parameters replaced by that one's fields."""
    own = inspect.signature(command).parameters
    sets: dict[str, Any] = {name: each.annotation for name, each in own.items() if is_dataclass(each.annotation)}
    fields = {name: inspect.signature(kind).parameters for name, kind in sets.items()}
    flat = [each for name, parameter in own.items() for each in fields.get(name, {name: parameter}).values()]

    @wraps(command)
    def run(**values: Any) -> None:
        command(
            **{name: kind(**{each: values.pop(each) for each in fields[name]}) for name, kind in sets.items()}, **values
        )

    run.__signature__ = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in flat])  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in flat}
    return run


def _whole_or_float(text: str) -> float:
    if text.lstrip("+-").isdecimal():
        return int(text)
    return float(text)


def _number_if_one(text: str | None, kind: Callable[[str], float]) -> Any:
    try:
        return text and kind(text)
    except ValueError:
        return text
