"""The options that say which expression model to fit."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from torchsvm.cli.options import Device, Seed, option

_KERNEL = (
    "linear, rbf, poly, sigmoid, exponential or any other vector kernel. All but the first save samples. "
    "Further parameters go after a colon, as in rbf:sigma=2."
)
_SCALE = "counts, intensities or log; auto recognises which. ranks carries single samples across platforms."
_GENES = (
    "How many genes to keep, or all; by default, folds choose. Or a FILE with the only genes to train on: a list, "
    "or a data set whose genes are taken."
)
_BALANCED = "Give all classes the same total weight, so that a rare one is predicted as readily as a common one."
MODELS = "svm, logistic, lasso, fisher, tree, forest or knn"


@dataclass(frozen=True)
class Modelling:
    scale: Annotated[str, option("Model", _SCALE)] = "auto"
    task: Annotated[str, option("Model", "classification or regression. auto goes by the target's values.")] = "auto"
    genes: Annotated[str | None, option("Model", _GENES)] = None
    balanced: Annotated[bool, option("Model", _BALANCED, "--balanced")] = False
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

    @property
    def gene_file(self) -> Path | None:
        """What `genes` names, unless it is a count."""
        if self.genes in (None, "all") or not isinstance(_number_if_one(self.genes, float), str):
            return None
        return Path(self.genes)

    def build(self, model: str) -> Any:
        from torchsvm import ExpressionClassifier
        from torchsvm.expression.gene_lists import read_gene_list
        from torchsvm.runtime import choose_device

        choose_device(self.device, work=0)
        shared = {
            name: getattr(self, name) for name in ("scale", "task", "standardize", "degree", "coef0", "beta", "device")
        }
        given = {"gamma": _number_if_one(self.gamma, float), "C": self.cost}
        if self.gene_file is None:
            given["n_genes"] = _number_if_one(self.genes, int)
        else:
            given["genes"] = read_gene_list(self.gene_file)
        if self.balanced:
            given["class_weight"] = "balanced"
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


def _whole_or_float(text: str) -> float:
    if text.lstrip("+-").isdecimal():
        return int(text)
    return float(text)


def _number_if_one(text: str | None, kind: Callable[[str], float]) -> Any:
    try:
        return text and kind(text)
    except ValueError:
        return text
