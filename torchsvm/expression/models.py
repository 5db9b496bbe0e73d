"""The kinds of model that an expression study can end in, and the values to try of each one's main parameter."""

from typing import Any, NamedTuple

from torchsvm.estimators.fisher import FisherDiscriminant
from torchsvm.estimators.kernel_logistic import KernelLogisticRegression
from torchsvm.estimators.linear.logistic import LogisticRegression
from torchsvm.estimators.linear.svc import LinearSVC
from torchsvm.estimators.linear.svr import LinearSVR
from torchsvm.estimators.neighbours import KNeighborsClassifier
from torchsvm.estimators.svm.multiple_kernels import MultipleKernelSVC
from torchsvm.estimators.svm.svc import SVC
from torchsvm.estimators.svm.svr import SVR
from torchsvm.estimators.trees import DecisionTreeClassifier, RandomForestClassifier
from torchsvm.expression import preparation
from torchsvm.kernels import Diffusion
from torchsvm.kernels.choosing import as_kernel
from torchsvm.kernels.graphs import Network

MODELS = ("svm", "logistic", "lasso", "fisher", "tree", "forest", "knn")

# Where weights for the genes are found sooner than for the samples.
_LEAST_TALL = 1000
_SAMPLES_A_GENE = 2

# Multiples of about the C at which a gene that parts two classes completely would be the first to get a weight.
_LASSO_STEPS = (2.5, 4, 8, 20)


class Model(NamedTuple):
    """Values come from the most preferred. C's are for data at a mean squared distance of 1 from its mean."""

    estimator: Any
    parameter: str
    values: list[Any]
    chooses_genes: bool = False  # Whether it needs no selection before it.
    scalings: tuple[bool | None, ...] = (False, True)  # Whether to standardise. None is no scaling at all.
    is_balanced: bool = False  # Whether it weighs all classes alike, and leaves their shares to the calibration.
    can_be_averaged: bool = False


def ends_in_weights(settings: Any) -> bool:
    """Whether an `ExpressionClassifier`'s model is a weight for each gene, which a linear solver finds."""
    is_linear = as_kernel(settings.kernel).is_linear and settings.network is None
    return is_linear and settings.model in ("svm", "logistic", "lasso")


def model_for(settings: Any, network: Network | None, shape: tuple[int, int], *, has_classes: bool) -> Model:
    """`settings` is an `ExpressionClassifier`. With a network, the last column of the input holds the nodes."""
    name = settings.model
    options = {key: getattr(settings, key) for key in ("kernel", "degree", "gamma", "coef0", "device")}
    kernel = SVC(**options)._kernel_object()
    is_linear = kernel.is_linear and not network
    if not has_classes and name != "svm":
        raise ValueError(f"model={name!r} needs classes, but the target is numeric. Use model='svm'.")
    if name in ("tree", "forest", "lasso") and not is_linear:
        raise ValueError(f"model={name!r} takes neither a kernel nor a network.")

    if network:
        on_nodes = Diffusion(network.numbered(), settings.beta, normalize=True).normalized().on(-1)
        kernels = {"expression": kernel.on(slice(-1)), "network": on_nodes}
        options = {"kernel": kernels["expression"] + on_nodes, "device": settings.device}

    if not has_classes and is_linear and shape[0] > preparation.MOST_SAMPLES:
        regression = LinearSVR(epsilon=0.1, loss="squared_epsilon_insensitive", device=settings.device)
        model = Model(regression, "C", [10.0, 1.0, 0.1])
    elif not has_classes:
        model = Model(SVR(**options), "C", [10.0, 1.0, 0.1])
    elif name == "svm" and network:
        model = Model(MultipleKernelSVC(kernels, multiclass="ovr", device=settings.device), "C", [10.0, 1.0, 0.3])
    elif name in ("svm", "logistic", "lasso") and is_linear:
        model = _linear_model(settings, options, shape)
    else:
        model = _other_model(name, options, shape[0], settings.random_state or 0)
    if model.parameter == "C" and settings.C is not None:
        return model._replace(values=[settings.C], is_balanced=False, can_be_averaged=False)
    return model


def _linear_model(settings: Any, options: dict[str, Any], shape: tuple[int, int]) -> Model:
    """A strong penalty suits noisy outcomes. It needs balanced classes, or a rare one would be given up altogether."""
    n_samples, n_genes = shape
    if settings.model == "lasso":
        if settings.n_genes not in (None, "all"):
            n_genes = min(n_genes, settings.n_genes)
        n_tuned = min(n_samples, preparation.MOST_SAMPLES)
        costs = [float(f"{2 * step * n_genes**0.5 / n_tuned:.2g}") for step in _LASSO_STEPS]
        lasso = LogisticRegression(l1_ratio=1, device=settings.device)
        return Model(lasso, "C", costs, chooses_genes=True, scalings=(True,), is_balanced=True)
    if settings.model == "logistic":
        estimator: Any = LogisticRegression(device=settings.device)
        return Model(estimator, "C", [100.0, 10.0, 1.0], is_balanced=True, can_be_averaged=True)
    if n_samples > min(max(_LEAST_TALL, _SAMPLES_A_GENE * n_genes), preparation.MOST_SAMPLES):
        estimator = LinearSVC(device=settings.device)
    else:
        estimator = SVC(multiclass="ovr", **options)
    return Model(estimator, "C", [3.0, 0.3], is_balanced=True, can_be_averaged=True)


def _other_model(name: str, options: dict[str, Any], n_samples: int, seed: int) -> Model:
    match name:
        case "svm":
            return Model(SVC(multiclass="ovr", **options), "C", [100.0, 10.0, 1.0])
        case "logistic":
            return Model(KernelLogisticRegression(**options), "C", [1000.0, 100.0, 10.0])
        case "fisher":
            return Model(FisherDiscriminant(**options), "shrinkage", [0.5, 0.1, 0.9])
        case "knn":
            counts = [count for count in (5, 3, 10, 1) if count <= max(n_samples // 4, 1)]
            return Model(KNeighborsClassifier(weights="distance", **options), "n_neighbors", counts)
        case "tree":
            tree = DecisionTreeClassifier(random_state=seed)
            return Model(tree, "max_depth", [3, 6, None], chooses_genes=True, scalings=(None,))
    forest = RandomForestClassifier(random_state=seed)
    return Model(forest, "n_estimators", [200], chooses_genes=True, scalings=(None,))
