"""Writes a fitted model as a file that LIBSVM's svm-predict takes."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import is_classifier, is_outlier_detector
from sklearn.utils.validation import check_is_fitted

from torchsvm.estimators.base.machine import KernelMachine
from torchsvm.estimators.base.multiclass import OneVsOne
from torchsvm.estimators.fisher import FisherDiscriminant
from torchsvm.estimators.linear.base import LinearModel
from torchsvm.features import Samples
from torchsvm.io.files import PathName, writing
from torchsvm.kernels import RBF, Kernel, Linear, Polynomial, Sigmoid

_KERNELS: dict[type, str] = {Linear: "linear", Polynomial: "polynomial", RBF: "rbf", Sigmoid: "sigmoid"}


class Machines(NamedTuple):
    """scores(z) = coefficients @ kernel(support, z) + biases."""

    kernel: Kernel
    support: Any
    coefficients: NDArray[np.float64]
    biases: NDArray[np.float64]
    classes: NDArray | None = None
    is_by_pair: bool = False
    is_one_class: bool = False

    @classmethod
    def of_weights(cls, weights: Any, biases: NDArray[np.float64], classes: NDArray | None) -> "Machines":
        return cls(Linear(), weights, np.eye(len(biases)), biases, classes)

    @classmethod
    def of(cls, model: Any) -> "Machines":
        check_is_fitted(model)
        if isinstance(model, FisherDiscriminant):
            variates = model._expansion
            slopes = model._slopes()
            if type(variates.kernel) in _KERNELS:
                terms = slopes @ variates.coefficients
                return cls(variates.kernel, variates.support.data, terms, model.intercept_, model.classes_)
        if isinstance(model, LinearModel):
            return cls.of_weights(*model._parameters(), getattr(model, "classes_", None))
        if not isinstance(model, KernelMachine) or type(model.kernel_) not in _KERNELS:
            raise ValueError("LIBSVM's files hold one model, with a linear, polynomial, RBF or sigmoid kernel.")
        expansion = model._expansion
        calibration = getattr(model, "_calibration", None)
        coefficients = expansion.coefficients.toarray()
        biases = expansion.biases
        if len(biases) > 1 and not is_classifier(model):
            raise ValueError("LIBSVM's files hold one target, and this model has several.")
        is_by_pair = isinstance(getattr(model, "_scheme", None), OneVsOne)
        if is_by_pair and (calibration or model.break_ties):
            raise ValueError("LIBSVM would count votes, which this model does not. Fit it with multiclass='ovr'.")
        if calibration:
            coefficients = calibration.slopes[:, None] * coefficients
            biases = calibration.slopes * biases + calibration.offsets
        classes = model.classes_ if is_classifier(model) else None
        return cls(
            expansion.kernel,
            expansion.support.data,
            coefficients,
            biases,
            classes,
            is_by_pair,
            is_outlier_detector(model),
        )


def libsvm_labels(classes: NDArray) -> list[int]:
    """LIBSVM's classes are whole numbers: the model's own if they are such, and otherwise their places from 0."""
    is_whole = classes.dtype.kind in "iuf" and np.all((classes == classes.round()) & (np.abs(classes) < 2**31))
    return (classes.astype(int) if is_whole else np.arange(len(classes))).tolist()


def write_libsvm(model: Any, path: PathName) -> None:
    """svm-predict then gives the model's predictions. Column j of X is its index j + 1."""
    if isinstance(model, Machines):
        machines = model
    else:
        machines = Machines.of(model)
    kernel = machines.kernel
    classes = machines.classes
    if classes is not None:
        kind = "c_svc"
    else:
        kind = "one_class" if machines.is_one_class else "epsilon_svr"
    header: dict[str, Any] = {"svm_type": kind, "kernel_type": _KERNELS[type(kernel)]}
    header |= {name: getattr(kernel, name) for name in ("degree", "gamma", "coef0") if hasattr(kernel, name)}
    if classes is None:
        blocks = [machines.coefficients]
        biases = machines.biases
    else:
        blocks, biases = _by_class(machines, len(classes))
    members = [np.flatnonzero(block.any(0)) for block in blocks]
    header |= {"nr_class": max(len(blocks), 2), "total_sv": sum(map(len, members)), "rho": _joined((-biases).tolist())}
    if classes is not None:
        header |= {"label": _joined(libsvm_labels(classes)), "nr_sv": _joined(list(map(len, members)))}
    with writing(path) as file:
        file.writelines(f"{key} {value}\n" for key, value in header.items())
        file.write("SV\n")
        for block, own in zip(blocks, members, strict=True):
            if len(own):
                support = Samples.of(machines.support, numeric=True).on_host().data[own]
                file.writelines(_lines(block[:, own].T, support))


def write_svmlight(X: Any, labels: Any, path: PathName) -> None:
    """Samples for svm-predict, with every digit."""
    with writing(path) as file:
        file.writelines(_lines(np.asarray(labels)[:, None], X))


def _by_class(machines: Machines, n_classes: int) -> tuple[list[NDArray], NDArray]:
    """LIBSVM votes by pairs, and lists under each class the terms (other classes, support) of that class's pairs.

    A model with a score for each class becomes the differences of those, of which the highest wins every vote.
    """
    coefficients = machines.coefficients
    biases = machines.biases
    pairs = list(combinations(range(n_classes), 2))
    blocks = [np.zeros((n_classes - 1, coefficients.shape[1])) for _ in range(n_classes)]
    if machines.is_by_pair:
        for (first, second), terms in zip(pairs, coefficients, strict=True):
            blocks[first][second - 1] = terms.clip(min=0)
            blocks[second][first] = terms.clip(max=0)
        return blocks, biases
    if len(biases) == 1:
        coefficients = np.stack([0 * coefficients[0], coefficients[0]])
        biases = np.r_[0, biases]
    for first, second in pairs:
        blocks[first][second - 1] = coefficients[first]
        blocks[second][first] = -coefficients[second]
    return blocks, np.array([biases[first] - biases[second] for first, second in pairs])


def _lines(leading: NDArray, X: Any) -> Iterator[str]:
    rows = sparse.csr_array(X).sorted_indices()
    for numbers, start, stop in zip(leading.tolist(), rows.indptr[:-1], rows.indptr[1:], strict=True):
        entries = map("{}:{!r}".format, (rows.indices[start:stop] + 1).tolist(), rows.data[start:stop].tolist())
        yield f"{_joined(numbers)} {' '.join(entries)}\n"


def _joined(numbers: list) -> str:
    return " ".join(map(repr, numbers))
