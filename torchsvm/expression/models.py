"""The kinds of model that an expression study can end in, and the values to try of each one's main parameter."""

from typing import Any, NamedTuple

from torchsvm.estimators.fisher import FisherDiscriminant
from torchsvm.estimators.kernel_logistic import KernelLogisticRegression
from torchsvm.estimators.linear.logistic import LogisticRegression
from torchsvm.estimators.linear.svc import LinearSVC
from torchsvm.estimators.neighbours import KNeighborsClassifier
from torchsvm.estimators.svm.multiple_kernels import MultipleKernelSVC
from torchsvm.estimators.svm.svc import SVC
from torchsvm.estimators.svm.svr import SVR
from torchsvm.estimators.trees import DecisionTreeClassifier, RandomForestClassifier
from torchsvm.kernels import Diffusion
from torchsvm.kernels.graphs import Network

MODELS = ("svm", "logistic", "fisher", "tree", "forest", "knn")
_TALL, _LEAST_TALL, _MOST_GENES = 2, 1000, 2500  # Where weights for the genes are found sooner than for the samples.


class Model(NamedTuple):
    """Values come from the most preferred. C's are for data at a mean squared distance of 1 from its mean."""

    estimator: Any
    parameter: str
    values: list[Any]


def model_for(settings: Any, network: Network | None, shape: tuple[int, int], *, has_classes: bool) -> Model:
    """`settings` is an `ExpressionClassifier`. With a network, the last column of the input holds the nodes."""
    name = settings.model
    device = settings.device
    (n_samples, n_genes) = shape
    options = {key: getattr(settings, key) for key in ("kernel", "degree", "gamma", "coef0", "device")}
    is_linear = SVC(**options)._kernel_object().is_linear
    if not has_classes and name != "svm":
        raise ValueError(f"model={name!r} needs classes, but the target is numeric. Use model='svm'.")
    if name in ("tree", "forest") and (network or not is_linear):
        raise ValueError(f"model={name!r} takes neither a kernel nor a network.")
    if network:
        on_nodes = Diffusion(network.numbered(), settings.beta, normalize=True).normalized().on(-1)
        kernels = {"expression": SVC(**options)._kernel_object().on(slice(-1)), "network": on_nodes}
        options = {"kernel": kernels["expression"] + on_nodes, "device": device}

    match name:
        case "svm" if not has_classes:
            return Model(SVR(**options), "C", [10.0, 1.0, 0.1])
        case "svm" if network:
            return Model(MultipleKernelSVC(kernels, multiclass="ovr", device=device), "C", [10.0, 1.0, 0.3])
        case "svm" if is_linear and n_samples > max(_LEAST_TALL, _TALL * n_genes) and n_genes < _MOST_GENES:
            return Model(LinearSVC(device=device), "C", [100.0, 10.0, 1.0])
        case "svm":
            return Model(SVC(multiclass="ovr", **options), "C", [100.0, 10.0, 1.0])
        case "logistic":
            if is_linear and not network:
                estimator = LogisticRegression(device=device)
            else:
                estimator = KernelLogisticRegression(**options)
            return Model(estimator, "C", [1000.0, 100.0, 10.0])
        case "fisher":
            return Model(FisherDiscriminant(**options), "shrinkage", [0.5, 0.1, 0.9])
        case "knn":
            counts = [count for count in (5, 3, 10, 1) if count <= max(n_samples // 4, 1)]
            return Model(KNeighborsClassifier(weights="distance", **options), "n_neighbors", counts)
        case "tree":
            return Model(DecisionTreeClassifier(random_state=settings.random_state or 0), "max_depth", [3, 6, None])
    return Model(RandomForestClassifier(random_state=settings.random_state or 0), "n_estimators", [200])
