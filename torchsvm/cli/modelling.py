"""The options that say which expression model to fit."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

from torchsvm.cli.options import Device, Seed, option

_KERNEL = (
    "linear, rbf, poly, sigmoid, exponential or any other vector kernel. All but the first save samples. "
    "Further parameters go after a colon, as in rbf:sigma=2."
)
MODELS = "svm, logistic, fisher, tree, forest or knn"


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


def _whole_or_float(text: str) -> float:
    if text.lstrip("+-").isdecimal():
        return int(text)
    return float(text)


def _number_if_one(text: str | None, kind: Callable[[str], float]) -> Any:
    try:
        return text and kind(text)
    except ValueError:
        return text
